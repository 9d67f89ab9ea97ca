package sourceline

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/dumpops"
)

const maxLineBytes = 200

// checkedLine returns the site's line of source, if it is inside the site's function and makes its
// wait. Strings are left out of it: they may be queries, addresses or keys.
func checkedLine(source []byte, f *diagnose.Finding) string {
	if len(source) == 0 {
		return "" // ParseFile would open a file itself.
	}
	files := token.NewFileSet()
	tree, err := parser.ParseFile(files, "", source, parser.SkipObjectResolution)
	if err != nil {
		return ""
	}
	file := files.File(tree.Pos())
	if f.Site.Line < 1 || f.Site.Line >= file.LineCount() {
		return ""
	}
	start, end := file.LineStart(f.Site.Line), file.LineStart(f.Site.Line+1)
	var line strings.Builder
	inFunction := true
	copied := start
	ast.Inspect(tree, func(n ast.Node) bool {
		if n == nil || n.End() <= start || n.Pos() >= end {
			return false
		}
		if fn, ok := n.(*ast.FuncDecl); ok {
			inFunction = slices.Contains(strings.Split(strings.ReplaceAll(f.Site.Func, "[...]", ""), "."), fn.Name.Name)
		}
		if text, ok := n.(*ast.BasicLit); ok && text.Kind == token.STRING && len(text.Value) > len(`""`) {
			line.Write(source[file.Offset(copied):file.Offset(max(text.Pos(), copied))])
			line.WriteString(`"…"`)
			copied = min(text.End(), end)
		}
		return true
	})
	line.Write(source[file.Offset(copied):file.Offset(end)])
	code, pattern := strings.Join(strings.Fields(line.String()), " "), waitPattern(f)
	statement, _, _ := strings.Cut(code, "//")
	if waits, _ := regexp.MatchString(pattern, statement); waits && pattern != "" && inFunction && len(code) <= maxLineBytes {
		return code
	}
	return ""
}

// waitPattern matches, in code as gofmt writes it, the call or the operation that the site waits in.
func waitPattern(f *diagnose.Finding) string {
	site := slices.IndexFunc(f.Stack, func(frame diagnose.Frame) bool { return describe.SameLine(frame.Frame, f.Site) })
	if site > 0 && !dumpops.InRuntime(describe.Package(f.Stack[site-1].Frame)) {
		called := strings.TrimSuffix(f.Stack[site-1].Func, "[...]")
		return `\b` + regexp.QuoteMeta(called[strings.LastIndexByte(called, '.')+1:]) + `[(\[]`
	}
	return map[diagnose.Kind]string{diagnose.ChanReceive: `<-\S|\brange\b`, diagnose.ChanSend: `\S <- `, diagnose.Select: `\bselect\b`}[f.Kind]
}
