package symtab

import (
	"sort"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

const (
	maxFunctions = 1 << 24
	// maxName is generous because a generic function's name spells out its types.
	maxName = 64 << 10
)

// tableFormats are the first bytes of the function tables of Go 1.2, 1.16, 1.18 and 1.20.
var tableFormats = map[uint64]bool{0xfffffffb: true, 0xfffffffa: true, 0xfffffff0: true, 0xfffffff1: true}

// A Module is the function table of the program or of one of its plugins. debug/gosym reads the
// same table, but not its frame sizes, inlined calls or arguments.
type Module struct {
	*space.View
	Layout *layout.Layout
	Arch   Arch
	// Addr is that of the runtime's moduledata.
	Addr uint64
	// Text is where its code is.
	Text  space.Range
	count uint64
	// These are the addresses of its parts.
	textBase, index, funcs, names, units, files, pcTables, funcData uint64
}

// readModule returns nil unless addr is that of a moduledata.
func readModule(v *space.View, l *layout.Layout, arch Arch, addr uint64) *Module {
	const quantumAt, pointerSizeAt = 6, 7
	table := v.U64(addr)
	// Before Go 1.16 the parts that are absent were all one table.
	field := func(offset uint64) uint64 {
		if offset == layout.Absent {
			return table
		}
		return v.U64(addr + offset)
	}
	m := &Module{
		View: v, Layout: l, Arch: arch, Addr: addr,
		Text:     space.Range{Start: field(l.Module.MinPC), End: field(l.Module.MaxPC)},
		count:    v.U64(table + space.WordSize),
		textBase: field(l.Module.Text), index: field(l.Module.Index), funcs: field(l.Module.Funcs),
		names: field(l.Module.Names), units: field(l.Module.Units), files: field(l.Module.Files),
		pcTables: field(l.Module.PCTables), funcData: field(l.Module.FuncData),
	}
	if !tableFormats[v.U32(table)] || v.U8(table+quantumAt) != arch.quantum() || v.U8(table+pointerSizeAt) != space.WordSize ||
		m.count > maxFunctions || field(l.Module.Index+space.WordSize) != m.count+1 || m.function(0).Entry != m.Text.Start {
		return nil
	}
	return m
}

// Section returns where a part of the module is.
func (m *Module) Section(s layout.Section) space.Range {
	return space.Range{Start: m.U64(m.Addr + s.Start), End: m.U64(m.Addr + s.End)}
}

func (m *Module) function(i uint64) Func {
	if m.Layout.Func.EntryOffset == layout.Absent {
		row := m.index + i*16
		return Func{m, m.U64(row), m.U64(row + 16), m.funcs + m.U64(row+8)}
	}
	row := m.index + i*8
	return Func{m, m.textBase + m.U32(row), m.textBase + m.U32(row+8), m.funcs + m.U32(row+4)}
}

func (m *Module) funcAt(pc uint64) (Func, bool) {
	if !m.Text.Contains(pc) {
		return Func{}, false
	}
	f := m.function(uint64(sort.Search(int(m.count), func(i int) bool { return m.function(uint64(i)).End > pc })))
	return f, f.Entry <= pc && pc < f.End
}

// funcNamed finds a function by a search of the whole table.
func (m *Module) funcNamed(name string) (Func, bool) {
	terminated := name + "\x00"
	// The table may be tens of megabytes, which should not stay in the cache.
	const forgetEvery = 2048
	scan := *m
	scan.View = m.Fresh()
	for i := range m.count {
		if i%forgetEvery == 0 {
			scan.Forget()
		}
		if string(scan.Bytes(m.names+scan.function(i).field(m.Layout.Func.Name), uint64(len(terminated)))) == terminated {
			return m.function(i), true
		}
	}
	return Func{}, false
}

func (m *Module) nameAt(offset uint64) string { return m.CString(m.names+offset, maxName) }
