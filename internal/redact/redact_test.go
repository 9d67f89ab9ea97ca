package redact

import (
	"errors"
	"net/url"
	"testing"
)

func TestErrorTextKeepsNoSecretOfAURL(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://api.test/v1?key=SECRET": EOF`:                 `Get "https://api.test/v1": EOF`,
		`Get "https://api.test/v1?q=a b\"c&key=SECRET": EOF`:        `Get "https://api.test/v1": EOF`,
		`Get "https://api.test?to=a@b.test&SECRET#SECRET": EOF`:     `Get "https://api.test": EOF`,
		`dial postgres://me:SECRET@db:5432/app?password=SECRET: x`:  `dial postgres://db:5432/app: x`,
		`parse "amqp://me:SEC/RET@mq/": invalid`:                    `parse "amqp://…": invalid`,
		`redis://:SECRET@a:1, then (https://SECRET@b/p).`:           `redis://a:1, then (https://b/p).`,
		`GET /v1/rows?token=SECRET gave 500`:                        `GET /v1/rows gave 500`,
		`open me:SECRET@tcp(db:3306)/app`:                           `open tcp(db:3306)/app`,
		`parse "pg://me:SECRET#x@db": invalid port ":SECRET" after`: `parse "pg://…": invalid port after`,
		`nats://u:SECRET@a:1,nats://u:SECRET@b:1 is down`:           `nats://… is down`,
		`redis://:/SECRET@a:1 and amqp://me:12/SECRET@mq`:           `redis://… and amqp://…`,
		`https://proxy/https://SECRET@b/`:                           `https://…`,
		`Get "//me:SECRET@a/p": EOF`:                                `Get "//a/p": EOF`,
		`{"url":"https:\/\/me:SECRET@a\/p"}`:                        `{"url":"https://a/p"}`,
		`https://a:1/@scope/name and https://a/to/me@b.test`:        `https://a:1/@scope/name and https://a/to/me@b.test`,
		`is it there? no: a=b`:                                      `is it there? no: a=b`,
	} {
		if got := Error(errors.New(text)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if got := Error((*url.Error)(nil)); got != "<nil>" {
		t.Errorf("a nil pointer gave %q", got)
	}
}
