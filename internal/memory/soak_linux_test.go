package memory

import (
	"flag"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

var soak = flag.Duration("soak", 500*time.Millisecond, "how long this process reads itself under churn")

// A workload has goroutines that start, grow their stacks, block in every way, and end.
type workload struct {
	mu      sync.Mutex
	work    chan []byte
	garbage atomic.Pointer[[]*int]
}

//go:noinline
func (w *workload) descend(depth uint64) uint64 {
	if depth > 0 {
		return w.descend(depth-1) + depth
	}
	switch rand.N(4) {
	case 0:
		w.mu.Lock()
		time.Sleep(rand.N(time.Millisecond))
		w.mu.Unlock()
	case 1:
		select {
		case w.work <- make([]byte, 1<<rand.N(16)):
		case <-w.work:
		case <-time.After(5 * time.Millisecond):
		}
	case 2:
		r, feed, _ := os.Pipe()
		_ = r.SetDeadline(time.Now().Add(rand.N(5 * time.Millisecond)))
		_, _ = r.Read(make([]byte, 1))
		r.Close()
		feed.Close()
	default:
		w.garbage.Store(new(make([]*int, 1<<rand.N(18))))
	}
	return 0
}

// startWorkload returns the goroutines that start the others.
func startWorkload(t *testing.T) (parents []Goroutine) {
	w := &workload{work: make(chan []byte)}
	repeat := func(f func()) {
		parents = append(parents, startOwn(t, func() {}, func() {
			for t.Context().Err() == nil {
				f()
			}
		}))
	}
	repeat(func() { runtime.GC(); time.Sleep(10 * time.Millisecond) })
	for range 8 {
		repeat(func() {
			var children sync.WaitGroup
			for range 3 {
				// The second, shallow wait lets a collection shrink the stack.
				children.Go(func() { w.descend(1 << rand.N(12)); w.descend(3); time.Sleep(10 * time.Millisecond) })
			}
			children.Wait()
		})
	}
	return parents
}

// checkDescent holds a goroutine's frames against what the workload can do.
func checkDescent(t *testing.T, g stackdump.Goroutine) {
	const descend = here + "(*workload).descend"
	first, frames := depthOf(g, descend), g.Stack.Frames
	last := first
	for frames[last+1].Func == descend {
		last++
	}
	if !strings.HasPrefix(frames[last+1].Func, here+"startWorkload.") || slices.ContainsFunc(frames[last+1:], func(f stackdump.Frame) bool { return f.Func == descend }) {
		t.Fatalf("impossible: %+v with %+v", g, g.Stack)
	}
}

func TestSelfUnderChurn(t *testing.T) {
	if !inChild(t) {
		return
	}
	blocked, peer := startReading(t)
	wanted := append(startWorkload(t), blocked)
	var reads, stacks int
	for _, others := range []int{0, smallProcess} {
		addBystanders(t, others)
		for end, before := time.Now().Add(*soak/2), stacks; time.Now().Before(end) || stacks == before; reads++ {
			began := time.Now()
			dump := readSelfFully(t, wanted...)
			if dump.Partial() {
				t.Fatal(dump.Losses)
			}
			if g := goroutineOf(t, dump, blocked); g.State != "IO wait" || peerOf(dump, g) != peer {
				t.Fatalf("the blocked goroutine is %+v, among %+v", g, dump.Sockets)
			}
			for _, g := range goroutinesIn(dump, here+"(*workload).descend") {
				checkDescent(t, g)
				stacks++
			}
			time.Sleep(4 * time.Since(began))
		}
	}
	var used runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&used)
	if t.Logf("%d reads, %d stacks checked, %d MiB of heap", reads, stacks, used.HeapAlloc>>20); used.HeapAlloc > 128<<20 {
		t.Error("memory was not released")
	}
}
