package proc

import (
	"fmt"
	"maps"
	"math"
	"runtime"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/symtab"
	"github.com/stuckdump/stuckdump/internal/memory/values"
)

// OtherWays is the remedy when a process's memory is beyond us.
const OtherWays = "give the address of its pprof endpoint or a saved dump instead"

// A Program is what does not change while a Go process runs: where its tables and variables are.
// It is for one goroutine at a time.
type Program struct {
	// Version is as runtime.Version spells it.
	Version, MainModule string
	// Release is the N of Go 1.N. A development build counts as newer than any release.
	Release int
	Mem     space.Space
	// Heap is for memory that changes. It is forgotten before each batch of goroutines is visited.
	Heap   *space.View
	Table  *symtab.Table
	Layout *layout.Layout
	Types  *values.Types
	// Globals is where the variables that have pointers are.
	Globals space.Range
	// Now is the process's runtime.nanotime as given to Begin.
	Now time.Duration
	// MaxStack is the deepest stack that is read whole.
	MaxStack uint64
	// CopiesAhead lets a second goroutine read Mem during a Visit.
	CopiesAhead bool
	// WorthWaiting reports whether some milliseconds of CPU may go on making sure of a running goroutine's frames.
	// It is nil for none, and holds until End.
	WorthWaiting func(addr uint64) bool
	// Remap, if set, is called before memory that could not be read is tried again. It may be newly mapped.
	Remap func()
	// AllGs is the address of runtime.allgs.
	AllGs uint64
	// These are the addresses of runtime.gStatusStrings and waitReasonStrings.
	statusNames, reasonNames uint64
	states                   map[stateKey]string
	clock                    Clock
	unwinder                 unwinder
	copier                   copier
	labels                   *labelReader
}

// Find finds the Go runtime among a process's images. It calls debugInfo only for a version
// whose layout has not been recorded.
func Find(mem space.Space, clock Clock, images []*Image, debugInfo func(*Image) (layout.Facts, error)) (*Program, error) {
	img, build, err := findGoImage(mem, images)
	if err != nil {
		return nil, err
	}
	facts, known := layout.Known(build.version)
	if !known {
		if facts, err = debugInfo(img); err != nil {
			return nil, fmt.Errorf("it was built with %.40q, which this stuckdump does not know, and %w: use a newer stuckdump, or %s",
				build.version, err, OtherWays)
		}
	}
	unexpected := func(what string) error {
		return fmt.Errorf("its runtime is not laid out as expected of %.40q (%s): %s", build.version, what, OtherWays)
	}
	p := &Program{Version: build.version, MainModule: build.mainModule, Release: math.MaxInt,
		MaxStack: defaultMaxStack, clock: clock,
		Mem: mem, Heap: space.NewView(mem),
	}
	if p.Layout, err = layout.New(facts); err != nil {
		return nil, unexpected(err.Error())
	}
	if p.Table = findTable(mem, p.Layout, symtab.Arch(runtime.GOARCH), img); p.Table == nil {
		return nil, fmt.Errorf("its function table is missing or in an unknown format, as in an obfuscated program: %s", OtherWays)
	}
	main := p.Table.Modules[0]
	_, _ = fmt.Sscanf(layout.Release(p.Version), "go1.%d", &p.Release)
	p.Types = values.NewTypes(mem, p.Table.View, p.Heap, main.Section(p.Layout.Types), p.Release)
	p.Globals = main.Section(p.Layout.Data)
	maps.Copy(facts, describeG(main, p.Types))
	if p.Layout, err = layout.New(facts); err != nil {
		return nil, unexpected(err.Error())
	}
	var found bool
	if p.AllGs, found = findGoroutineList(main, p.Layout); !found {
		return nil, unexpected("no list of goroutines")
	}
	if p.statusNames, found = findStateNames(main, "runnable"); !found {
		return nil, unexpected("no names of states")
	}
	if p.reasonNames, found = findStateNames(main, "GC assist marking"); !found {
		return nil, unexpected("no names of wait reasons")
	}
	p.resetCaches()
	return p, nil
}

// Clone returns a Program for another goroutine to visit stacks with, through mem. It has no Types.
func (p *Program) Clone(mem space.Space) *Program {
	clone := *p
	clone.Mem, clone.Heap, clone.Types = mem, space.NewView(mem), nil
	clone.Table = symtab.Open(space.NewView(mem), p.Layout, p.Table.Arch, p.Table.Modules[0].Addr)
	clone.resetCaches()
	return &clone
}

func (p *Program) resetCaches() {
	p.unwinder, p.labels = newUnwinder(p.Table), newLabelReader(p.Heap, p.Layout)
	p.copier, p.states = copier{}, map[stateKey]string{}
}

// findTable searches the image's data for runtime.firstmoduledata, which no symbol need name.
func findTable(mem space.Space, l *layout.Layout, arch symtab.Arch, img *Image) *symtab.Table {
	v := space.NewView(mem)
	for addr, piece := range img.scan(mem) {
		for i := uint64(0); i < uint64(len(piece)); i += space.WordSize {
			table := space.Word(piece, i)
			// The function table follows the code, and its own address comes first.
			if !img.Extent.Contains(table) || table%space.WordSize != 0 {
				continue
			}
			if minPC := v.U64(addr + i + l.Module.MinPC); !img.Extent.Contains(minPC) || minPC > table {
				continue
			}
			if t := symtab.Open(v, l, arch, addr+i); t != nil {
				return t
			}
		}
	}
	return nil
}

// Begin starts a reading of the process, whose monotonic clock reads now.
func (p *Program) Begin(now time.Duration) {
	p.Now = now
	p.Table.Allow(space.MaxViewBytes)
	p.Table.AddPlugins(p.Mem)
}
