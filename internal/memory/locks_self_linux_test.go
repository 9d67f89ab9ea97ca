package memory

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

// nextLine is for the line after its call.
func nextLine() int {
	_, _, line, _ := runtime.Caller(1)
	return line + 1
}

// awaitHolds reads this process until the goroutines with Holds have these, leaving addresses and files aside.
func awaitHolds(t *testing.T, waiter Goroutine, want ...stackdump.HeldLock) {
	t.Helper()
	var got []stackdump.HeldLock
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		err := ReadSelf(t.Context(), []Goroutine{waiter}, CausesAndDependents, func(dump *stackdump.Dump) bool {
			got = nil
			for _, g := range dump.Goroutines {
				for _, h := range cmp.Or(g.Facts, new(stackdump.Facts)).Holds {
					got = append(got, stackdump.HeldLock{Shared: h.Shared, Pending: h.Pending, At: stackdump.Frame{Line: h.At.Line}})
				}
			}
			return false
		})
		if err != nil {
			t.Fatal(err)
		}
		if slices.SortFunc(got, func(a, b stackdump.HeldLock) int { return a.At.Line - b.At.Line }); slices.Equal(got, want) {
			return
		}
	}
	t.Errorf("found %+v, want %+v", got, want)
}

func TestSelfFindsEveryReaderAndTheWriterBetween(t *testing.T) {
	if err := CheckSelf(); err != nil {
		t.Skip(err)
	}
	var mu sync.RWMutex
	var all sync.WaitGroup
	defer all.Wait()
	lines, writer, release := make(chan int, 2), make(chan Goroutine), make(chan struct{})
	defer close(release)
	for range 2 {
		all.Go(func() {
			line := nextLine()
			mu.RLock()
			defer mu.RUnlock()
			mu.RLock()
			defer mu.RUnlock()
			lines <- line
			<-release
		})
	}
	read, _ := <-lines, <-lines
	all.Go(func() {
		writer <- Current()
		lines <- nextLine()
		mu.Lock()
		defer mu.Unlock()
	})
	first, second := stackdump.HeldLock{Shared: true, At: stackdump.Frame{Line: read}}, stackdump.HeldLock{Shared: true, At: stackdump.Frame{Line: read + 2}}
	awaitHolds(t, <-writer, first, first, second, second, stackdump.HeldLock{Pending: true, At: stackdump.Frame{Line: <-lines}})
}

func TestSelfFindsAHolderThatSpins(t *testing.T) {
	if err := CheckSelf(); err != nil {
		t.Skip(err)
	}
	var mu sync.Mutex
	var all sync.WaitGroup
	var stop atomic.Bool
	defer all.Wait()
	defer stop.Store(true)
	lines, waiter := make(chan int), make(chan Goroutine)
	all.Go(func() {
		line := nextLine()
		mu.Lock()
		defer mu.Unlock()
		for lines <- line; !stop.Load(); {
			line++
		}
	})
	line := <-lines
	all.Go(func() { waiter <- Current(); mu.Lock(); defer mu.Unlock() })
	awaitHolds(t, <-waiter, stackdump.HeldLock{At: stackdump.Frame{Line: line}})
}
