package locks

import (
	"encoding/binary"
	"iter"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/internal/memory/machine"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/symtab"
	"github.com/stuckdump/stuckdump/stackdump"
)

const garbageSize = 1024

// garbage is a program whose every function is the same bytes, under a name that goes by its address.
type garbage struct{ code []byte }

var garbageNames = append(slices.Sorted(maps.Keys(methods)),
	"runtime.deferproc", "runtime.deferprocStack", "runtime.deferreturn", "runtime.newobject", "runtime.gopanic", "runtime.gcWriteBarrier2")

func garbageName(n uint64) string {
	if n%2 == 0 {
		return "main.f"
	}
	return garbageNames[n/2%uint64(len(garbageNames))]
}

func (g garbage) Function(pc uint64) (flow.Function, bool) {
	entry := pc &^ (garbageSize - 1)
	return flow.Function{Name: garbageName(entry / garbageSize), Entry: entry, End: entry + uint64(len(g.code)), ArgSize: pc % 64}, pc != 0
}

func (g garbage) Frames(pc uint64) []stackdump.Frame {
	return []stackdump.Frame{dumpops.NewFrame(garbageName(pc), "a.go", 1), dumpops.NewFrame("main.f", "f.go", int(pc%8))}[:pc%3]
}

func (g garbage) Bytes(addr, size uint64) []byte {
	b := make([]byte, size)
	copy(b, g.code[min(addr%garbageSize, uint64(len(g.code))):])
	return b
}

func (g garbage) word(addr uint64) uint64 { return binary.LittleEndian.Uint64(g.Bytes(addr, wordSize)) }

func lockEach(locks []*sync.RWMutex, l sync.Locker, f func()) {
	for _, mu := range locks {
		if mu.TryRLock() {
			defer mu.RUnlock()
		}
		l.Lock()
		go l.Unlock()
	}
	f()
}

func ownCode(function any) []byte {
	entry := reflect.ValueOf(function).UnsafePointer()
	size := 0
	for f := runtime.FuncForPC(uintptr(entry)); size < garbageSize && runtime.FuncForPC(uintptr(entry)+uintptr(size)).Entry() == f.Entry(); {
		size++
	}
	return slices.Clone(unsafe.Slice((*byte)(entry), size))
}

func FuzzGarbageIsBounded(f *testing.F) {
	for _, function := range []any{lockEach, (*sync.RWMutex).Lock, (*sync.Cond).Wait, (*sync.Once).Do, (*sync.Map).Store} {
		f.Add(ownCode(function), runtime.GOARCH == "arm64")
	}
	f.Add([]byte("\xeb\xfe"), false)                                                        // a jump to itself
	f.Add([]byte("\xe8\xfb\x07\x00\x00\xe8\xf6\x0f\x00\x00\xc3"), false)                    // calls without end
	f.Add([]byte("\x1b\xfc\x5f\x88\x00\x02\x00\x94\xc0\xff\xff\xb5\xc0\x03\x5f\xd6"), true) // a loop round an atomic and a call
	f.Fuzz(func(t *testing.T, code []byte, isARM bool) {
		g, arch := garbage{code[:min(len(code), garbageSize)]}, machine.AMD64
		if isARM {
			arch = machine.ARM64
		}
		const entry, work = 0x400000, 100_000
		goroutine := &proc.Goroutine{Stack: g.code, Trace: &proc.Trace{Whole: true}}
		goroutine.SP = 0xc000
		for _, o := range arch.Decode(g.code, entry) {
			if frames := &goroutine.Trace.Frames; o.Kind == machine.Call || o.Kind == machine.Atomic {
				*frames = append(*frames, proc.Frame{Place: &symtab.Place{PC: o.PC + 1, Interrupted: o.Kind == machine.Atomic}, SP: uint64(len(*frames)) * 16})
			}
		}
		defers := func(*proc.Goroutine) iter.Seq[proc.Deferred] {
			return slices.Values([]proc.Deferred{{Closure: entry, SP: goroutine.SP}})
		}
		reader := flow.NewReader(flow.Program{Text: g, Arch: arch, DeferFunc: 3 * wordSize}, work)
		s := newCache().newSearch(reader, g.word, defers, func(uint64) bool { return true })
		s.learn(goroutine, 1)
		if held := s.holds(goroutine); len(held) > maxHeld || reader.Exhausted() && held != nil {
			t.Errorf("%d locks are held, with %d of its work left", len(held), reader.Work)
		}
		if reader.Work < -10*work {
			t.Errorf("it did %d units of work, with a limit of %d", work-reader.Work, work)
		}
	})
}
