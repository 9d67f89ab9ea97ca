package dumpops

import (
	"strconv"
	"strings"

	"github.com/stuckdump/stuckdump/internal/funcname"
	"github.com/stuckdump/stuckdump/stackdump"
)

// NewFrame makes the Frame that [stackdump.Parse] would, from a symbol of the runtime's or of a binary's line table.
func NewFrame(symbol, file string, line int) stackdump.Frame {
	name, importPath := funcname.Parse(symbol)
	return stackdump.Frame{Func: name, Package: importPath, File: file, Line: max(line, 0)}
}

// InRuntime reports whether a package is the runtime's own, whose frames some formats hide.
func InRuntime(importPath string) bool {
	return importPath == "runtime" || strings.HasPrefix(importPath, "internal/runtime/")
}

// stackKeys keeps each stack's portableKey.
type stackKeys map[*stackdump.Stack]string

func (keys stackKeys) of(s *stackdump.Stack) string {
	if _, known := keys[s]; !known {
		keys[s] = portableKey(s)
	}
	return keys[s]
}

// portableKey identifies a stack by the frames that every format keeps.
func portableKey(s *stackdump.Stack) string {
	const kept = 40 // a traceback has the innermost 50, a few of which may be the runtime's
	var key []byte
	n := 0
	for i := 0; i < len(s.Frames) && n < kept; i++ {
		if f := &s.Frames[i]; !InRuntime(f.Package) {
			key = append(key, f.Func...)
			key = append(key, ':')
			key = strconv.AppendInt(key, int64(f.Line), 10)
			key = append(key, '\n')
			n++
		}
	}
	return string(key)
}
