package redact_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/internal/redact"
)

func TestSecretsAreTakenOutOfText(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://api.test/v1?key=SECRET": EOF`:                 `Get "https://api.test/v1": EOF`,
		`Get "https://api.test/v1?q=a b\"c&key=SECRET": EOF`:        `Get "https://api.test/v1": EOF`,
		`Get "https://api.test?to=a@b.test&SECRET#SECRET": EOF`:     `Get "https://api.test": EOF`,
		`get https://api.test/v1?q=a b c&k=SECRET: EOF`:             `get https://api.test/v1: EOF`,
		`get https://api.test/v1?q="SECRET": EOF`:                   `get https://api.test/v1": EOF`,
		`dial postgres://me:SECRET@db:5432/app?password=SECRET: x`:  `dial postgres://db:5432/app: x`,
		`parse "amqp://me:SEC/RET@mq/": invalid`:                    `parse "amqp://…": invalid`,
		`redis://:SECRET@a:1, then (https://SECRET@b/p).`:           `redis://a:1, then (https://b/p).`,
		`parse "pg://me:SECRET#x@db": invalid port ":SECRET" after`: `parse "pg://…": invalid port after`,
		`parse "pg://me:%SECRET@db": invalid URL escape "%SE"`:      `parse "pg://…": invalid URL escape`,
		`nats://u:SECRET@a:1,nats://u:SECRET@b:1 is down`:           `nats://…@b:1 is down`,
		`redis://:/SECRET@a:1 and amqp://me:12/SECRET@mq`:           `redis://…@a:1 and amqp://…@mq`,
		`https://proxy/https://SECRET@b/`:                           `https://…@b/`,
		`pg://first.last:12/SECRET@db/app`:                          `pg://…@db/app`,
		`tried http://a/p,me:SECRET@tcp(db)/app`:                    `tried http://…@tcp(db)/app`,
		`get //me:SECRET@a/p: EOF`:                                  `get //a/p: EOF`,
		`url=//SECRET@a failed`:                                     `url=//a failed`,
		`Get "//me:SECRET@a/p": EOF`:                                `Get "//a/p": EOF`,
		`{"url":"https:\/\/me:SECRET@a\/p","status":500}`:           `{"url":"https://a/p","status":500}`,
		`dial pg://me:my SECRET@db/app: refused`:                    `dial pg://…@db/app: refused`,
		`dial pg://me:SECRET"SECRET@db/app: refused`:                `dial pg://…@db/app: refused`,
		"dial pg://me:SECRET\n@db":                                  "dial pg://…\n@db",

		`GET /v1/rows?token=SECRET gave 500`:      `GET /v1/rows gave 500`,
		`GET api.test/hook?SECRET: 500`:           `GET api.test/hook: 500`,
		`GET "api.test/hook?a SECRET": 500`:       `GET "api.test/hook": 500`,
		`GET api.test/in#SECRET failed`:           `GET api.test/in failed`,
		`GET a.test/?to=https://b.test&k=SECRET.`: `GET a.test/.`,

		`open me:SECRET@tcp(db:3306)/app`:                  `open …@tcp(db:3306)/app`,
		`open: me:my SECRET@tcp(db:3306)/app?tls=SECRET`:   `open: …@tcp(db:3306)/app`,
		`open "me:SECRET@/app"`:                            `open "…@/app"`,
		`dial me:SECRET@db: no`:                            `dial …@db: no`,
		`dial me:my SECRET@db:5432: no`:                    `dial …@db:5432: no`,
		`dial me:SECRET"SECRET@db: no`:                     `dial …@db: no`,
		`pg://me:12 SECRET@db:5432 is down`:                `pg://…@db:5432 is down`,
		`connect me/SECRET@db:1521/app`:                    `connect …@db:1521/app`,
		`host=db password=SECRET user=me`:                  `host=db password=… user=me`,
		`host=db password = 'it\'s SECRET' user=me`:        `host=db password =… user=me`,
		`Server=db;Pwd={a;SECRET};Uid=me`:                  `Server=db;Pwd=…;Uid=me`,
		`Password=my SECRET;Server=db;AccountKey=a SECRET`: `Password=…;Server=db;AccountKey=…`,
		`jdbc:sqlserver://db:1433;password=SECRET;user=me`: `jdbc:sqlserver://db:1433;password=…;user=me`,
	} {
		if got := redact.Error(errors.New(text)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestTextWithNoSecretIsKept(t *testing.T) {
	for _, text := range []string{
		`https://a:1/@scope/name and https://a/to/me@b.test`,
		`https://npm.test:4873/@scope/name`,
		`is it there? no: a=b`,
		`INSERT INTO t VALUES (?, ?) failed, see #12`,
		`Post "http://10.0.0.1:8080/send": no mailbox bob@example.com`,
		`mongodb://a:1,b:2/app: read tcp [::1]:5->[::1]:6: i/o timeout`,
		`example.com/lib@v1.2.0/client.go:12: invalid character 'x' in literal`,
		`password authentication failed for user "me"`,
		`POST http://billing:8080/v1/send returned 422: invalid recipient bob@example.com`,
		`connect postgres://db:5432/app: duplicate key (email)=(bob@example.com)`,
		`dial tcp redis:6379: refused; ssh deploy@bastion:22 failed`,
		`tenant:acme failed at /go/pkg/mod/example.com/lib@v1.10.9/conn.go:12`,
		`pull ghcr.io/acme/app:v1@sha256:0123abcd: not found`,
		`status 404: {"at":"2026-01-01T10:00:00Z","email":"bob@example.com","error":"gone?","code":12}`,
		`status 503: <?xml version="1.0"?><Error><Code>SlowDown</Code></Error>`,
		`INSERT INTO t VALUES (?,?,1) failed`,
		`parsing time "10:30" as "2006": cannot parse "10:30" as "2006"`,
		`ParseAddr("10.0.0"): IPv4 address too short`,
		`open /tmp/a#1.txt: no such file, see acme/app#123`,
	} {
		if got := redact.Error(errors.New(text)); got != text {
			t.Errorf("got  %s\nwant %s", got, text)
		}
	}
}

func TestALongTextIsCutBetweenWords(t *testing.T) {
	for padding := range 20 {
		text := strings.Repeat("x", padding) + strings.Repeat(" me:SECRET@db", 1<<16)
		if got := redact.Error(errors.New(text)); len(got) > 16<<10 || strings.Contains(got, "me:") || !strings.HasSuffix(got, "@db …") {
			t.Fatalf("got %d bytes, ending in %q", len(got), got[len(got)-30:])
		}
	}
}

func TestANilPointerIsAnError(t *testing.T) {
	if got := redact.Error((*url.Error)(nil)); got != "<nil>" {
		t.Errorf("got %q", got)
	}
}

// The capitals of these passwords appear nowhere else in the errors.
func TestNoPartOfAnyPasswordIsKept(t *testing.T) {
	const capitals, others = "QXZ", `019 "'@:/?#%&=;\(),`
	rng := rand.New(rand.NewPCG(1, 2))
	pick := func(from string) string { return string(from[rng.IntN(len(from))]) }
	for range 2000 {
		password := pick(capitals + "019")
		for range rng.IntN(10) {
			password += pick([]string{capitals, others}[rng.IntN(2)])
		}
		address := "postgres://me:" + password + "@db:5432/app"
		_, parseErr := url.Parse(address)
		_, _, splitErr := net.SplitHostPort("me:" + password + "@db:5432")
		_, sendErr := (&http.Client{Transport: &http.Transport{}}).Get("/hook?" + url.PathEscape(password)) //nolint:bodyclose // with no host, it sends nothing
		for _, err := range []error{
			fmt.Errorf("opening %s: refused", address),
			fmt.Errorf("opening %q: refused", address),
			fmt.Errorf("opening me:%s@tcp(db:3306)/app: refused", password),
			fmt.Errorf("opening host=db password='%s': refused", strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(password)),
			errors.Join(parseErr, splitErr, sendErr),
			fmt.Errorf("opening %s: %w", address, parseErr),
		} {
			if got := redact.Error(err); strings.ContainsAny(got, capitals) {
				t.Fatalf("%v\nbecame\n%s", err, got)
			}
		}
	}
}
