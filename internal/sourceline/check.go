package sourceline

import (
	"go/ast"
	"go/parser"
	"go/token"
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
	var waits bool
	copied := start
	ast.Inspect(tree, func(n ast.Node) bool {
		if n == nil || n.End() <= start || n.Pos() >= end {
			return false
		}
		if fn, ok := n.(*ast.FuncDecl); ok {
			return slices.Contains(strings.Split(f.Site.Func, "."), fn.Name.Name) || strings.Contains(f.Site.Func, "."+fn.Name.Name+"[")
		}
		if at := waitAt(n, f); start <= at && at < end {
			waits = true
		}
		if text, ok := n.(*ast.BasicLit); ok && text.Kind == token.STRING && len(text.Value) > len(`""`) {
			line.Write(source[file.Offset(copied):file.Offset(max(text.Pos(), copied))])
			line.WriteString(`"…"`)
			copied = min(text.End(), end)
		}
		return true
	})
	line.Write(source[file.Offset(copied):file.Offset(end)])
	if code := strings.Join(strings.Fields(line.String()), " "); waits && len(code) <= maxLineBytes {
		return code
	}
	return ""
}

// waitAt returns where n makes the finding's wait, if it can: the compiler gives a wait that line.
func waitAt(n ast.Node, f *diagnose.Finding) token.Pos {
	name := callee(f)
	switch n := n.(type) {
	case *ast.CallExpr:
		if name != "" && calledName(n.Fun) == name {
			return n.Lparen
		}
	case *ast.UnaryExpr:
		if name == "" && n.Op == token.ARROW && f.Kind == diagnose.ChanReceive {
			return n.Pos()
		}
	case *ast.RangeStmt:
		if name == "" && f.Kind == diagnose.ChanReceive {
			return n.Pos()
		}
	case *ast.SendStmt:
		if name == "" && f.Kind == diagnose.ChanSend {
			return n.Arrow
		}
	case *ast.SelectStmt:
		if name == "" && f.Kind == diagnose.Select {
			return n.Pos()
		}
	}
	return token.NoPos
}

// callee is the bare name of the function that the site calls, or empty if it calls only the runtime.
func callee(f *diagnose.Finding) string {
	site := slices.IndexFunc(f.Stack, func(frame diagnose.Frame) bool { return describe.SameLine(frame.Frame, f.Site) })
	if site < 1 {
		return ""
	}
	called := f.Stack[site-1].Frame
	if dumpops.InRuntime(describe.Package(called)) {
		return ""
	}
	name := strings.TrimSuffix(called.Func, "[...]")
	return name[strings.LastIndexByte(name, '.')+1:]
}

func calledName(fun ast.Expr) string {
	switch fun := fun.(type) {
	case *ast.Ident:
		return fun.Name
	case *ast.SelectorExpr:
		return fun.Sel.Name
	case *ast.IndexExpr:
		return calledName(fun.X)
	case *ast.IndexListExpr:
		return calledName(fun.X)
	}
	return ""
}
