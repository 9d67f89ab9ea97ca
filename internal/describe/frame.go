package describe

import (
	"cmp"
	"strings"

	"github.com/stuckdump/stuckdump/internal/funcname"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Package returns a frame's import path, which JSON and alerts do not carry.
func Package(f stackdump.Frame) string {
	if f.Package != "" {
		return f.Package
	}
	_, importPath := funcname.Parse(f.Func)
	return cmp.Or(importPath, f.Func)
}

// Location is a frame's file:line, or empty if it has no file.
func Location(f stackdump.Frame) string { return words.FileLine(f.File, f.Line) }

// ShortLocation is Location with only the file's own directory.
func ShortLocation(f stackdump.Frame) string { return words.ShortPath(Location(f)) }

// SameLine reports whether two frames are one line of one function.
func SameLine(a, b stackdump.Frame) bool { return a.Func == b.Func && a.Line == b.Line }

// ShortName drops the directories of its package from a function, outside the standard library. A major
// version is no name, so the directory before it stays.
func ShortName(f stackdump.Frame) string {
	pkg, symbol := Package(f), f.Func
	host, _, _ := strings.Cut(pkg, "/")
	dir := strings.LastIndexByte(pkg, '/')
	if dir < 0 || !strings.Contains(host, ".") {
		return symbol
	}
	if strings.TrimRight(pkg[dir:], "0123456789") == "/v" {
		dir = strings.LastIndexByte(pkg[:dir], '/')
	}
	return strings.TrimPrefix(symbol, pkg[:dir+1])
}
