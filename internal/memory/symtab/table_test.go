package symtab

import (
	"encoding/binary"
	"testing"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/memorytest"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

func FuzzFunctionTable(f *testing.F) {
	seed, _ := binary.Append(nil, binary.LittleEndian, []uint64{0, 64, 0x1_00000000, 0x28_00000000, 0x28_00000028, 0x7f02, 0, 0})
	f.Add(seed, uint8(8))
	f.Fuzz(func(t *testing.T, data []byte, pc uint8) {
		// These cover each format of the table.
		for _, version := range []string{"go1.13", "go1.17", "go1.19", "go1.26"} {
			facts, _ := layout.Known(version)
			l, err := layout.New(facts)
			if err != nil {
				t.Fatal(err)
			}
			for _, arch := range []Arch{AMD64, ARM64} {
				v := space.NewView(memorytest.Flat(data))
				v.Allow(1 << 20)
				m := &Module{View: v, Layout: l, Arch: arch, Text: space.Range{End: 256}, count: 2}
				table := &Table{View: v, Arch: arch, Modules: []*Module{m}, text: m.Text, places: map[uint64]*Place{}}
				if p := table.At(uint64(pc), false); p != nil && (len(p.Calls) == 0 || len(p.Calls) > maxInlineDepth+1 || p.Arg.Size > space.WordSize) {
					t.Fatalf("malformed: %+v", p)
				}
			}
		}
	})
}
