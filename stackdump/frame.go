package stackdump

import (
	"strings"

	"github.com/stuckdump/stuckdump/internal/funcname"
	"github.com/stuckdump/stuckdump/internal/lex"
)

func newFrame(symbol, file string, line int) Frame {
	name, importPath := funcname.Parse(withAsterisks(symbol))
	return Frame{Func: name, Package: importPath, File: strings.ReplaceAll(file, `\`, "/"), Line: max(line, 0)}
}

// markedUpReceiver matches a receiver whose asterisk Markdown has escaped, turned into an underscore or dropped.
var markedUpReceiver = lex.Regexp(`\.\((?:\\\*|_)?(\w+(?:\[\.\.\.\])?\)\.)`)

// withAsterisks mends the symbol of a dump that was pasted outside a code block. Only a pointer
// receiver has parentheses, but for the method values of old Go.
func withAsterisks(symbol string) string {
	open := strings.IndexByte(symbol, '(')
	if open < 0 || strings.HasPrefix(symbol[open:], "(*") || strings.HasSuffix(symbol, "fm") {
		return symbol
	}
	return markedUpReceiver().ReplaceAllString(symbol, ".(*$1")
}
