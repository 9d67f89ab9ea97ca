package symtab

import (
	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/machine"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

const (
	maxModules = 1 << 10
	maxPlaces  = 1 << 16
)

// A Table is the functions of a program and of its plugins. Its View is for what never changes: code, types and tables.
type Table struct {
	*space.View
	Arch Arch
	// Modules has the program's own first.
	Modules []*Module
	// text spans the code of all the modules.
	text   space.Range
	places map[uint64]*Place
}

// Open returns nil unless addr is that of runtime.firstmoduledata.
func Open(v *space.View, l *layout.Layout, arch Arch, addr uint64) *Table {
	first := readModule(v, l, arch, addr)
	if first == nil {
		return nil
	}
	return &Table{View: v, Arch: arch, Modules: []*Module{first}, text: first.Text, places: map[uint64]*Place{}}
}

// AddPlugins adds the modules that the program has loaded since the last call.
func (t *Table) AddPlugins(mem space.Space) {
	for len(t.Modules) < maxModules {
		last := t.Modules[len(t.Modules)-1]
		var next [space.WordSize]byte
		if !space.Read(mem, last.Addr+last.Layout.Module.Next, next[:]) || space.Word(next[:], 0) == 0 {
			return
		}
		t.Release() // its pages may have been cached as unreadable
		m := readModule(t.View, last.Layout, t.Arch, space.Word(next[:], 0))
		if m == nil {
			return
		}
		t.Modules = append(t.Modules, m)
		t.text = space.Range{Start: min(t.text.Start, m.Text.Start), End: max(t.text.End, m.Text.End)}
	}
}

// FuncAt returns the function that holds pc.
func (t *Table) FuncAt(pc uint64) (Func, bool) {
	for _, m := range t.Modules {
		if f, ok := m.funcAt(pc); ok {
			return f, true
		}
	}
	return Func{}, false
}

// References lists the addresses that the named function's instructions refer to, among some other numbers.
func (m *Module) References(name string) []uint64 {
	const maxCode = 64 << 10
	f, ok := m.funcNamed(name)
	if !ok {
		return nil
	}
	return machine.Addresses(machine.Archs[string(m.Arch)].Decode(f.Code(maxCode), f.Entry))
}
