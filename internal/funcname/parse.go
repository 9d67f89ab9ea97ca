package funcname

import (
	"net/url"
	"strings"
)

// Parse returns a function's name and the import path that starts it. A traceback, a profile and a
// binary's line table each spell the symbol in their own way, and all three give the same name.
func Parse(symbol string) (name, importPath string) {
	if name = withoutTypeArguments(symbol); name == "panic" {
		return "runtime.gopanic", "runtime"
	}
	outer, _, _ := strings.Cut(name, "(")
	outer, _, _ = strings.Cut(outer, "[")
	lastElement := strings.LastIndexByte(outer, '/') + 1
	dot := strings.IndexByte(outer[lastElement:], '.')
	if dot <= 0 {
		return name, ""
	}
	escaped := name[:lastElement+dot]
	if !strings.Contains(escaped, "%") {
		return name, escaped
	}
	importPath, err := url.PathUnescape(escaped)
	if err != nil {
		return name, ""
	}
	return importPath + name[len(escaped):], importPath
}

// withoutTypeArguments abbreviates a generic function's shape as tracebacks do.
func withoutTypeArguments(symbol string) string {
	open := strings.IndexByte(symbol, '[')
	if open < 0 {
		return symbol
	}
	end := strings.LastIndexByte(symbol, ']')
	if end < open {
		return symbol
	}
	return symbol[:open] + "[...]" + symbol[end+1:]
}
