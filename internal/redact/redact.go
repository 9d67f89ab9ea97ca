package redact

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/stuckdump/stuckdump/internal/panics"
)

// pattern is compiled on first use, which in most processes is never.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// maxBytes is more than an alert has room for. An error may quote a whole response, and its job waits for this work.
const maxBytes = 16 << 10

const (
	// inQuotes is the inside of a string that %q has quoted.
	inQuotes = `(?:[^"\\\n]|\\.)*`
	// restOfQuery runs to the end of the word, and on to a word soon after it with a further parameter in it.
	restOfQuery = `\S*(?:(?: +[^\s&]+){0,12} +[^\s&]*&[^\s=]+=\S*)*`
	secretKey   = `\w*(?:password|passwd|pwd|secret|token|signature|(?:api|access|account)[_-]?key)\s*=`
	wordStart   = `(^|[\s"'(=\x60])`
	// userAndPassword ends with the password's first character.
	userAndPassword = wordStart + `[\pL_][^\s:"'(=]*:(?:[^\s/]|/[^/])`
	// passwordChar is no space, and no quote that ends a JSON value.
	passwordChar = `(?:[^\s"]|"[^\s,}\]])`
	// hostAndMore is a host that a port or a path follows, as none follows an email address.
	hostAndMore = `(?:/|[\w.-]+(?::\d|/))`
	// closers may follow an address in a sentence.
	closers = ":;,.)'\"`"
)

var (
	// A quoted query may have spaces in it.
	quotedQuery = pattern(`("[^\s"?#]*[\w/])[?#](?:[^"\\\n]|\\.)` + inQuotes + `"([\s:,;.)}\]]|$)`)
	// This spares XML's <? and ?>, SQL's ?, and a number after a #. A fragment counts only after a path.
	bareQuery = pattern(`(?:(?:^|[^<])\?[^\s\pL\pN,<>]*[\pL\pN]|\?\w+=|/[^\s?#]*#[^\s\pL\pN]*\pN*\pL)` + restOfQuery)

	// These are the logins of addresses with no scheme. A password may have spaces in it if MySQL's
	// network, a port or a path follows; in the last two cases, not the ": " between wrapped errors.
	// Oracle puts a slash before it.
	mysqlLogin  = pattern(userAndPassword + `.*@(?:tcp[46]?|unix)\(`)
	spacedLogin = pattern(userAndPassword + `(?:[^:\n…]|:\S)*@` + hostAndMore)
	bareLogin   = pattern(wordStart + `[^\s:"'(=/]+(?::(?:[^\s/]|/[^/])` + passwordChar + `*@[\w.]*|/[^\s/]+@[\w.-]+:\d)`)
	// version is what follows the @ of a Go module or a container image.
	version = pattern(`^@(?:v\d+\.\d+\.\d|sha256)`)

	// Settings are separated by semicolons, as in ODBC, or by spaces, as in libpq.
	quotedSetting    = pattern(`(?i)(` + secretKey + `)\s*(?:'(?:[^'\\]|\\.|'')*'|"` + inQuotes + `"|\{(?:[^}]|\}\})*\})`)
	semicolonSetting = pattern(`(?i)(;\s*` + secretKey + `)[^;\n]*|(` + secretKey + `)[^;=\n]*(;)`)
	spacedSetting    = pattern(`(?i)(` + secretKey + `)\s*(?:\\.|[^\s…])(?:\\.|\S)*`)

	// Package url quotes as much as it read of an address that it refuses, and then the part of the
	// password that it took for something else.
	unparsedURL = pattern(`(parse "(?:` + scheme + `)?)(?:[^"\\:]|\\.)*:(?:/?[^/"\\]|/?\\.)` + inQuotes + `":`)
	quotedPart  = pattern(`(invalid (?:port|URL escape|character)|host: ParseAddr)(?: "` + inQuotes + `"|\(.*)`)
)

// Error is the text of err without the credentials, query or fragment of any address in it, and
// without the password of any connection string. A very long text is cut.
func Error(err error) string {
	text := fmt.Sprint(err) // unlike Error, this survives a nil pointer in an interface
	_ = panics.Catch(func() {
		eachAddress(err, func(address string) {
			if safe := redactAddress(address); safe != address {
				text = strings.NewReplacer(strconv.Quote(address), strconv.Quote(safe), address, safe).Replace(text)
			}
		})
	})
	if len(text) > maxBytes {
		// The start of a word may be a password that has lost its @.
		text = text[:strings.LastIndexAny(text[:maxBytes], " \n\"")+1] + "…"
	}
	text = strings.ReplaceAll(text, `\/`, "/") // as some JSON has it
	text = unparsedURL().ReplaceAllString(text, `$1…":`)
	text = quotedPart().ReplaceAllString(text, "$1")
	text = quotedSetting().ReplaceAllString(text, "$1…")
	text = withoutLogins(text, mysqlLogin())
	text = redactURLs(text)
	text = withoutLogins(text, spacedLogin())
	text = withoutLogins(text, bareLogin())
	text = quotedQuery().ReplaceAllString(text, `$1"$2`)
	text = bareQuery().ReplaceAllStringFunc(text, func(query string) string {
		return query[:strings.IndexAny(query, "?#")] + query[len(strings.TrimRight(query, closers)):]
	})
	text = semicolonSetting().ReplaceAllString(text, "$1$2…$3")
	return spacedSetting().ReplaceAllString(text, "$1…")
}

// withoutLogins replaces what comes before the last @ of each match. It leaves a mark, since that may
// have been no login, and the rest would then read as something that was never said.
func withoutLogins(text string, login *regexp.Regexp) string {
	return login.ReplaceAllStringFunc(text, func(match string) string {
		address := match[strings.LastIndex(match, "@"):]
		if version().MatchString(address) {
			return match
		}
		return login.FindStringSubmatch(match)[1] + "…" + address
	})
}

// eachAddress calls f with the addresses that err and the errors in it keep in fields, where there
// is no doubt of their extent.
func eachAddress(err error, f func(string)) {
	switch err := err.(type) { //nolint:errorlint // each error in the tree is visited
	case *url.Error:
		if err.Op != "parse" { // which has only the part before a #
			f(err.URL)
		}
	case *net.AddrError:
		f(err.Addr)
	case *net.DNSError:
		f(err.Name)
	}
	switch err := err.(type) { //nolint:errorlint // as above
	case interface{ Unwrap() error }:
		eachAddress(err.Unwrap(), f)
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			eachAddress(inner, f)
		}
	}
}
