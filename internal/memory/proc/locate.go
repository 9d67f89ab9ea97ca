package proc

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/symtab"
	"github.com/stuckdump/stuckdump/internal/memory/values"
)

// A stripped binary does not name its variables, but it still names its functions. So this file
// finds each variable among the addresses that a function known to use it refers to.

const maxStateName = 64

// findGoroutineList returns the address of runtime.allgs: a slice that allgadd appends to, whose
// first element is a g. A g points to itself, which also checks the layout.
func findGoroutineList(m *symtab.Module, l *layout.Layout) (uint64, bool) {
	used := m.References("runtime.allgadd")
	for _, slice := range used {
		if !slices.Contains(used, slice+space.WordSize) || !slices.Contains(used, slice+2*space.WordSize) {
			continue
		}
		if g := m.U64(m.U64(slice)); g != 0 && m.U64(g+l.G.Sched+l.Sched.G) == g {
			return slice, true
		}
	}
	return 0, false
}

// findStateNames returns the address of one of the runtime's arrays of names, told by its second.
// Taking the names from the program keeps them right whatever a patch release has added.
func findStateNames(m *symtab.Module, second string) (uint64, bool) {
	for _, user := range []string{"runtime.goroutineheader", "runtime.waitReason.String"} {
		for _, array := range m.References(user) {
			if stateName(m, array, 1) == second {
				return array, true
			}
		}
	}
	return 0, false
}

func stateName(m *symtab.Module, array, index uint64) string {
	name, _ := m.GoString(array+index*2*space.WordSize, maxStateName)
	return name
}

// describeG returns the size and fields of runtime.g from the type descriptor that malg allocates
// it with, or nil. A patch release, an experiment or a vendor's build may have added fields.
func describeG(m *symtab.Module, types *values.Types) layout.Facts {
	for _, descriptor := range m.References("runtime.malg") {
		if g := types.At(descriptor); g != nil && g.Name == "runtime.g" {
			facts := layout.Facts{"sizeof.g": int64(g.Size)}
			for _, f := range g.Fields() {
				facts["g."+strings.ToLower(f.Name)] = int64(f.Offset)
			}
			return facts
		}
	}
	return nil
}
