package redact

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var (
	// A quoted URL may have spaces in it, and may lack its scheme.
	urlInText = regexp.MustCompile(`"(?:[a-zA-Z][\w+.-]*:)?//(?:[^"\\]|\\.)*|[a-zA-Z][\w+.-]*://[^\s"]*`)
	// These have no scheme: the query of a request's path, and the front of a MySQL address.
	bareQuery       = regexp.MustCompile(`\?[^\s"=?]+=[^\s"]*`)
	bareCredentials = regexp.MustCompile(`[^\s"/:]+:[^\s"]+@(tcp|unix)\(`)
	// Package url takes the front of a password with a slash in it for a port, and quotes that.
	quotedPort = regexp.MustCompile(`invalid port "(?:[^"\\]|\\.)*"`)
	// An @ after the host ends such a password, or that of a further URL, unless it begins a part of the path.
	laterCredentials = regexp.MustCompile(`:.*[^/]@|//.*@`)
)

// Error is the text of err without the credentials, query or fragment of any URL in it.
func Error(err error) string {
	text := fmt.Sprint(err)                    // unlike Error, this survives a nil pointer in an interface
	text = strings.ReplaceAll(text, `\/`, "/") // as some JSON has it
	text = bareQuery.ReplaceAllString(urlInText.ReplaceAllStringFunc(text, redactURL), "")
	return quotedPort.ReplaceAllString(bareCredentials.ReplaceAllString(text, "$1("), "invalid port")
}

func redactURL(match string) string {
	if quoted, ok := strings.CutPrefix(match, `"`); ok {
		return `"` + redactURL(quoted)
	}
	address := strings.TrimRight(match, ":;,.)'")
	scheme, _, _ := strings.Cut(address, "//")
	u, err := url.Parse(address)
	if err != nil || laterCredentials.MatchString(u.Host+u.Path) {
		return scheme + "//…" + match[len(address):] // There is no telling where its secrets end.
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String() + match[len(address):]
}
