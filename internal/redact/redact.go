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

const (
	// inQuotes is the inside of a string that %q has quoted.
	inQuotes = `(?:[^"\\\n]|\\.)*`
	// restOfQuery runs to the end of the word, and on to any later word with an & in it.
	restOfQuery = `\S*(?:(?: +[^\s&]+)* +[^\s&]*&\w\S*)*`
	secretKey   = `\w*(?:password|passwd|pwd|secret|token|signature|(?:api|access|account)[_-]?key)\s*=`
	wordStart   = `(^|[\s"'(=\x60])`
	// userAndPassword ends with the password's first character.
	userAndPassword = wordStart + `[\pL_][^\s:"'(=]*:(?:[^\s/]|/[^/])`
	// closers may follow an address in a sentence.
	closers = ":;,.)'\"`"
)

var (
	// A quoted query may have spaces in it. A fragment counts only after a path.
	quotedQuery = pattern(`("[^\s"?#]*[\w/])[?#]` + inQuotes + `"([\s:,;.)}\]]|$)`)
	bareQuery   = pattern(`(?:\?|(/[^\s?#]*)#)[^\s\pL\pN]*[\pL\pN]` + restOfQuery)

	// These are the logins of addresses with no scheme. A password may have spaces in it if MySQL's
	// network, a port or a path follows. Oracle puts a slash before it.
	mysqlLogin  = pattern(userAndPassword + `.*@((?:tcp[46]?|unix)\()`)
	spacedLogin = pattern(userAndPassword + `.*[^…]@(/|[\w.-]+(?::\d|/))`)
	bareLogin   = pattern(wordStart + `[^\s:"'(=/]+(?::(?:[^\s/]\S*|/[^/]\S*)@|/[^\s/]+@([\w.-]+:\d))`)

	// Settings are separated by semicolons, as in ODBC, or by spaces, as in libpq.
	quotedSetting    = pattern(`(?i)(` + secretKey + `)\s*(?:'(?:[^'\\]|\\.|'')*'|"` + inQuotes + `"|\{(?:[^}]|\}\})*\})`)
	semicolonSetting = pattern(`(?i)(;\s*` + secretKey + `)[^;\n]*|(` + secretKey + `)[^;=\n]*(;)`)
	spacedSetting    = pattern(`(?i)(` + secretKey + `)\s*(?:\\.|[^\s…])(?:\\.|\S)*`)

	// Package url quotes as much as it read of an address that it refuses, and then the part of the
	// password that it took for something else.
	unparsedURL = pattern(`(parse "(?:` + scheme + `)?)(?:[^"\\:]|\\.)*:(?:/?[^/"\\]|/?\\.)` + inQuotes)
	quotedPart  = pattern(`(invalid (?:port|URL escape|character)|ParseAddr)(?: "` + inQuotes + `"|\(.*)`)
)

// Error is the text of err without the credentials, query or fragment of any address in it, and
// without the password of any connection string.
func Error(err error) string {
	text := fmt.Sprint(err) // unlike Error, this survives a nil pointer in an interface
	_ = panics.Catch(func() {
		eachAddress(err, func(address string) {
			if safe := redactAddress(address); safe != address {
				text = strings.NewReplacer(strconv.Quote(address), strconv.Quote(safe), address, safe).Replace(text)
			}
		})
	})
	text = strings.ReplaceAll(text, `\/`, "/") // as some JSON has it
	text = unparsedURL().ReplaceAllString(text, "$1…")
	text = quotedPart().ReplaceAllString(text, "$1")
	text = quotedSetting().ReplaceAllString(text, "$1…")
	text = mysqlLogin().ReplaceAllString(text, "$1$2")
	text = redactURLs(text)
	text = spacedLogin().ReplaceAllString(text, "$1$2")
	text = bareLogin().ReplaceAllString(text, "$1$2")
	text = quotedQuery().ReplaceAllString(text, `$1"$2`)
	text = bareQuery().ReplaceAllStringFunc(text, func(query string) string {
		return query[:strings.IndexAny(query, "?#")] + query[len(strings.TrimRight(query, closers)):]
	})
	text = semicolonSetting().ReplaceAllString(text, "$1$2…$3")
	return spacedSetting().ReplaceAllString(text, "$1…")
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
