package proc

import (
	"encoding/binary"
	"testing"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/memorytest"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

func words(values ...uint64) (b []byte) {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, v)
	}
	return b
}

// fuzzLayouts cover each format of function table and of label set.
func fuzzLayouts() (layouts []*layout.Layout) {
	for _, version := range []string{"go1.13", "go1.17", "go1.19", "go1.26"} {
		facts, _ := layout.Known(version)
		l, err := layout.New(facts)
		if err != nil {
			panic(err)
		}
		layouts = append(layouts, l)
	}
	return layouts
}

func FuzzLabels(f *testing.F) {
	f.Add(words(0, 32, 1, 1, 64, 1, 65, 1, 'k'|'v'<<8))
	f.Add(words(0, 16, 1, 0, 48, 0, 5, 0, 1))
	layouts := fuzzLayouts()
	f.Fuzz(func(t *testing.T, heap []byte) {
		for _, l := range layouts {
			labels, ok := newLabelReader(space.NewView(memorytest.Flat(heap)), l).read(space.WordSize)
			if len(labels) > maxLabels || !ok && labels != nil {
				t.Fatalf("%d labels, ok %v", len(labels), ok)
			}
		}
	})
}
