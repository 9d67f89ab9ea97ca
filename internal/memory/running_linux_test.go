package memory

import (
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stuckdump/stuckdump/stackdump"
)

func TestRunningGoroutineOfAnotherProcess(t *testing.T) {
	p := must(Open(start(t, strippedBinary(), "spin").PID))
	defer p.Close()
	eventually(t, "the spinner is caught on a CPU", func() bool {
		return slices.ContainsFunc(goroutinesIn(must(p.Read(t.Context())), "main.spin"), func(g stackdump.Goroutine) bool {
			if len(g.Stack.Frames) != 1 || len(g.Facts.Calls) != 1 || g.Stack.CreatedBy.Func != "main.serve" {
				t.Fatalf("got %+v with %+v", g.Stack, g.Facts)
			}
			return g.State == "running"
		})
	})
}

// A spinner is the state of a goroutine that uses the CPU until it is stopped.
type spinner struct {
	stop  atomic.Bool
	turns atomic.Uint64
}

//go:noinline
func (s *spinner) withoutCalls() {
	for !s.stop.Load() {
		s.turns.Add(1)
	}
}

//go:noinline
func (s *spinner) withCalls() {
	for !s.stop.Load() {
		s.turns.Add(uint64(len(strconv.Itoa(int(s.turns.Load())))))
	}
}

// decoy leaves frames far down the stack, where a spinner does not overwrite them.
//
//go:noinline
func decoy(depth int) byte {
	var large [4096]byte
	if depth > 0 {
		large[depth] = decoy(depth - 1)
	}
	return large[depth*7%len(large)]
}

//go:noinline
func spinAfterDecoy(spin func()) {
	decoy(3)
	spin()
}

//go:noinline
func (s *spinner) throughItems() {
	for item := 0; !s.stop.Load(); item++ {
		s.oneItem(item)
	}
}

//go:noinline
func (s *spinner) oneItem(item int) {
	for i := range 1_000_000 {
		sink = i ^ item
	}
	s.turns.Add(1)
}

var sink int

func startSpinner(t *testing.T, loop func(*spinner)) (*spinner, Goroutine) {
	s := new(spinner)
	return s, startOwn(t, func() { s.stop.Store(true) }, func() { spinAfterDecoy(func() { loop(s) }) })
}

// caughtIn reads a spinner, after it has made more turns, until it is seen in a function. It returns that call's digest.
func caughtIn(t *testing.T, s *spinner, id Goroutine, function string) (digest uint32) {
	t.Helper()
	turns := s.turns.Load()
	eventually(t, "it spins", func() bool { return s.turns.Load() > turns+2 })
	eventually(t, "it is seen in "+function, func() bool {
		g := goroutineOf(t, readSelf(t, id), id)
		if depthOf(g, here+"decoy") >= 0 && depthOf(g, here+function) >= 0 {
			t.Fatalf("frames of two moments: %+v", g.Stack.Frames)
		}
		depth := depthOf(g, here+function)
		if depth >= 0 && len(g.Facts.Calls) > 0 {
			digest = g.Facts.Calls[depth]
		}
		return depth >= 0 && len(g.Facts.Calls) > 0
	})
	return digest
}

func TestSelfSpinnerStaysInOneCall(t *testing.T) {
	for name, loop := range map[string]func(*spinner){"withoutCalls": (*spinner).withoutCalls, "withCalls": (*spinner).withCalls} {
		t.Run(name, func(t *testing.T) {
			s, id := startSpinner(t, loop)
			// A collection may shrink the stack once or twice, and leaves dead words as they were.
			eventually(t, "two reads show the same call", func() bool {
				first := caughtIn(t, s, id, "(*spinner)."+name)
				return first == caughtIn(t, s, id, "(*spinner)."+name)
			})
			var seen int
			const reads = 20
			for range reads {
				g := goroutineOf(t, readSelf(t, id), id)
				if depthOf(g, here+"decoy") >= 0 {
					t.Fatalf("a call that has returned: %+v", g.Stack.Frames)
				}
				if depthOf(g, here+"(*spinner)."+name) >= 0 {
					seen++
				}
			}
			t.Logf("seen in %d of %d reads", seen, reads)
		})
	}
}

func TestSelfBusyWorkerMovesFromCallToCall(t *testing.T) {
	s, id := startSpinner(t, (*spinner).throughItems)
	for range 3 {
		if first := caughtIn(t, s, id, "(*spinner).oneItem"); first == caughtIn(t, s, id, "(*spinner).oneItem") {
			t.Fatal("two items look like one call")
		}
	}
}
