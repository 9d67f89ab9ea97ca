//go:build amd64 || arm64

package flow

import (
	"cmp"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
	"github.com/stuckdump/stuckdump/stackdump"
)

// ownText is the code of this test.
type ownText struct{}

func (ownText) Function(pc uint64) (Function, bool) {
	f := runtime.FuncForPC(uintptr(pc))
	if f == nil {
		return Function{}, false
	}
	end := f.Entry()
	for next := f; next != nil && next.Entry() == f.Entry(); next = runtime.FuncForPC(end) {
		end += 4
	}
	return Function{Name: runtime.FuncForPC(f.Entry()).Name(), Entry: uint64(f.Entry()), End: uint64(end)}, true
}

func (ownText) Frames(uint64) []stackdump.Frame { return nil }

//go:nocheckptr
func (ownText) Bytes(addr, size uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, addr)), size)
}

func ownReader(work int) *Reader {
	return NewReader(Program{Text: ownText{}, Arch: machine.Archs[runtime.GOARCH]}, work)
}

func entryOf(function any) uint64 { return uint64(reflect.ValueOf(function).Pointer()) }

// intoCallees are rules that follow every call of this package's functions.
type intoCallees struct{ *Walk }

func (w intoCallees) Step(p *Path[int]) []*Path[int] {
	if w.Op().Kind != machine.Call || !strings.Contains(w.Callee(w.Operand(p.State)).Name, "/flow.") {
		w.Walk.Step(p.State)
		return nil
	}
	inner, entry := w.Enter(p.State, w.Callee(w.Operand(p.State)))
	exits, _ := Solve(inner, entry, intoCallees{inner})
	w.Walk.Step(p.State)
	inner.Return(p.State, exits[0].State)
	return nil
}

func (intoCallees) Repeat([]int, func(Value) bool) []int { return nil }

type node struct {
	next, other *node
	array       [8][3]int
	slice       [][5]int
}

var list = &node{next: &node{next: &node{slice: make([][5]int, 7)}}, other: new(node), slice: make([][5]int, 7)}

//go:noinline
func second(n *node) *node { return n.next }

func TestSolveFindsTheResultOrNothing(t *testing.T) {
	for name, c := range map[string]struct {
		code  func(n *node, k int) *int
		known bool
	}{
		"field":     {func(n *node, _ int) *int { return &n.next.array[2][1] }, true},
		"index":     {func(n *node, k int) *int { return &n.array[k&7][2] }, true},
		"remainder": {func(n *node, k int) *int { return &n.slice[uint(k)%uint(len(n.slice))][4] }, true},
		"global":    {func(*node, int) *int { return &list.other.array[0][1] }, true},
		"callees":   {func(n *node, k int) *int { return &second(second(n)).slice[k-8][1] }, true},
		"kept round a loop": {func(n *node, k int) *int {
			for ; k > 0; k-- {
				runtime.Gosched()
			}
			return &n.other.array[1][1]
		}, true},
		"changed by a loop": {func(n *node, _ int) *int {
			for n.next != nil {
				n = n.next
			}
			return &n.array[0][0]
		}, false},
		"changed on one path": {func(n *node, k int) *int {
			if k > 3 {
				n = second(n)
			}
			return &n.array[0][0]
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			const k = 11
			r := ownReader(1 << 20)
			w, entry := r.Start(entryOf(c.code))
			exits, ok := Solve(w, entry, intoCallees{w})
			if !ok || len(exits) != 1 {
				t.Fatalf("it returns in %d ways", len(exits))
			}
			var in Inputs
			in[r.Arch.Arguments[0]], in[r.Arch.Arguments[1]] = uint64(uintptr(unsafe.Pointer(list))), k
			stack := Stack{Arch: r.Arch, Memory: r.staticWord}
			got, known := stack.Before(&in).Resolve(exits[0].Registers[r.Arch.Arguments[0]])
			if want := uint64(uintptr(unsafe.Pointer(c.code(list, k)))); known != c.known || known && got != want {
				t.Errorf("got %#x, %v; want %#x, %v", got, known, want, c.known)
			}
		})
	}
}

func relay(c chan int, wanted *bool) {
	for range 3 {
		<-c
	}
	if *wanted {
		c <- 1
	}
	close(c)
}

func TestExploreVisitsEachCallOnceWithItsGuard(t *testing.T) {
	w, entry := ownReader(1 << 20).Start(entryOf(relay))
	var calls []string
	w.Explore(entry, func(s *State, guard Guard) {
		if w.Op().Kind != machine.Call {
			return
		}
		if name := w.Callee(w.Operand(s)).Name; strings.Contains(name, "chan") {
			if variable, ok := guard.Tested.Source(); ok && variable.Is(Input) && !guard.IsZero {
				name += " if wanted"
			}
			if calls = append(calls, name); !w.Argument(s, 0).Is(Input) {
				t.Errorf("%s is not given the channel", name)
			}
		}
	})
	want := []string{"runtime.chanrecv1", "runtime.chansend1 if wanted", "runtime.closechan"}
	if slices.Sort(calls); !slices.Equal(calls, want) {
		t.Errorf("got %q, want %q", calls, want)
	}
}

func TestNothingIsReadOnceTheWorkHasRunOut(t *testing.T) {
	r := ownReader(lookupCost)
	if w, _ := r.Start(entryOf(relay)); w != nil || !r.Exhausted() {
		t.Errorf("a walk began with %d of the work left", r.Work)
	}
}

// repeated is a program whose every function is the same bytes.
type repeated struct {
	ownText
	code []byte
}

func (r repeated) Function(pc uint64) (Function, bool) {
	return Function{Name: "main.f", Entry: pc &^ 0xfff, End: pc&^0xfff + uint64(len(r.code))}, true
}

func (r repeated) Bytes(addr, size uint64) []byte {
	b := make([]byte, size)
	copy(b, r.code[min(addr&0xfff, uint64(len(r.code))):])
	return b
}

func FuzzExploringGarbageIsBounded(f *testing.F) {
	own := ownReader(1 << 20)
	f.Add(own.code(own.FunctionAt(entryOf(relay))), runtime.GOARCH, uint8(0))
	f.Add([]byte("\xe8\xfb\x0f\x00\x00\xe8\xf6\x0f\x00\x00\xeb\xf4"), "amd64", uint8(5)) // calls without end, in a loop
	f.Fuzz(func(t *testing.T, code []byte, goarch string, start uint8) {
		const work = 10_000
		r := NewReader(Program{Text: repeated{code: code[:min(len(code), 0xfff)]}, Arch: cmp.Or(machine.Archs[goarch], machine.ARM64)}, work)
		var explore func(*Walk, *State)
		explore = func(w *Walk, s *State) {
			if w == nil {
				return
			}
			w.Explore(s, func(s *State, _ Guard) {
				if w.Op().Kind == machine.Call {
					explore(w.Enter(s, w.Callee(w.Operand(s))))
				}
			})
		}
		if explore(r.Start(0x400000 + uint64(start))); r.Work < -100*work {
			t.Errorf("it did %d units of work, with a limit of %d", work-r.Work, work)
		}
	})
}
