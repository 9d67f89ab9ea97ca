package funcname

import (
	"strings"

	"github.com/maruel/panicparse/v2/stack"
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
	// panicparse unescapes the whole symbol as a URL query, and assumes that only the import path
	// has escapes. So it is shown the symbol up to the end of that path, with "+" protected.
	var parsed stack.Func
	if parsed.Init(strings.ReplaceAll(escaped, "+", "%2b")+".") != nil {
		return name, ""
	}
	return parsed.ImportPath + name[len(escaped):], parsed.ImportPath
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
