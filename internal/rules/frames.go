package rules

import (
	"slices"
	"strings"
)

// Frames names functions. An entry is a symbol, which also stands for its closures, or a prefix
// that ends in "*". It is spelled as Canonical spells it.
type Frames []string

// Match reports whether f names a function.
func (f Frames) Match(name string) bool {
	for _, pattern := range f {
		if prefix, open := strings.CutSuffix(pattern, "*"); open {
			if strings.HasPrefix(name, prefix) {
				return true
			}
		} else if rest, ok := strings.CutPrefix(name, pattern); ok && (rest == "" || rest[0] == '.' || rest[0] == '-') {
			return true
		}
	}
	return false
}

// Index returns the position of the innermost function that f names, or -1.
func (f Frames) Index(names []string) int { return slices.IndexFunc(names, f.Match) }

// Among reports whether f names one of the functions.
func (f Frames) Among(names []string) bool { return f.Index(names) >= 0 }

// HTTP2Package is the name of every copy of HTTP/2.
const HTTP2Package = "golang.org/x/net/http2"

// Canonical spells a symbol the same in every build: without vendor directories, major versions
// and type arguments, and with net/http's copies of HTTP/2 named as the original.
func Canonical(name string) string {
	if i := strings.LastIndex(name, "vendor/"); i == 0 || i > 0 && name[i-1] == '/' {
		name = name[i+len("vendor/"):]
	}
	name = strings.Replace(name, "[...]", "", 1)
	for _, bundled := range [...][2]string{
		{"net/http.(*http2", HTTP2Package + ".(*"},
		{"net/http.http2", HTTP2Package + "."},
		{"net/http/internal/http2.", HTTP2Package + "."},
	} {
		if rest, ok := strings.CutPrefix(name, bundled[0]); ok {
			return bundled[1] + rest
		}
	}
	for from := 0; ; {
		i := strings.Index(name[from:], "/v")
		if i < 0 {
			return name
		}
		i += from
		rest := strings.TrimLeft(name[i+2:], "0123456789")
		if len(rest) < len(name)-i-2 && (rest == "" || rest[0] == '/' || rest[0] == '.') {
			name, from = name[:i]+rest, i
		} else {
			from = i + 2
		}
	}
}
