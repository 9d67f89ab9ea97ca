package capture

import (
	"context"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

//go:noinline
func parkDeep(depth int, ready *sync.WaitGroup, release <-chan struct{}) {
	if depth > 0 {
		parkDeep(depth-1, ready, release)
		return
	}
	ready.Done()
	<-release
}

// parkMore blocks goroutines until the test ends.
func parkMore(t *testing.T, goroutines, depth int) {
	var ready, done sync.WaitGroup
	ready.Add(goroutines)
	release := t.Context().Done()
	for range goroutines {
		done.Go(func() {
			pprof.Do(context.Background(), pprof.Labels("job", "parked"), func(context.Context) { parkDeep(depth, &ready, release) })
		})
	}
	t.Cleanup(done.Wait)
	ready.Wait()
}

// park is parkMore, and returns a profile in which they are all blocked.
func park(t *testing.T, goroutines, depth int) *stackdump.Dump {
	parkMore(t, goroutines, depth)
	for {
		profile, err := Profile()
		if err != nil {
			t.Fatal(err)
		}
		if g := firstParked(profile); g.Count == goroutines && g.Stack.Frames[0].Func == "runtime.gopark" {
			return profile
		}
		time.Sleep(time.Millisecond)
	}
}

// worldStops counts the times that the world has been stopped, other than by the garbage collector.
func worldStops() (n uint64) {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(sample)
	for _, count := range sample[0].Value.Float64Histogram().Counts {
		n += count
	}
	return n
}

func captureFull(t *testing.T, profile *stackdump.Dump, budget time.Duration) (d *stackdump.Dump, stops uint64) {
	before := worldStops()
	d, err := Traceback(profile, budget)
	if err != nil {
		t.Fatal(err)
	}
	return d, worldStops() - before
}

func TestCaptureFullStopsTheWorldOnceAndHasLabels(t *testing.T) {
	for _, depth := range []int{0, 70, 300} {
		t.Run("", func(t *testing.T) {
			profile := park(t, 300, depth)
			d, stops := captureFull(t, profile, time.Hour)
			if stops != 1 || d.Format != stackdump.Traceback || d.Partial() || d.Pause <= 0 || d.MainModule != "github.com/stuckdump/stuckdump" {
				t.Fatalf("%d stops gave a %s of module %q, held back for %q, losses %q", stops, d.Format, d.MainModule, d.HeldBack, d.Losses)
			}
			parked := 0
			for _, g := range d.Goroutines {
				if g.Labels["job"] == "parked" && g.State == "chan receive" && g.Parent != 0 && g.Stack.Elided == (depth > 100) {
					parked++
				}
			}
			if parked != 300 || firstParked(profile).Stack.Elided != (depth > 128) {
				t.Errorf("at depth %d, found %d of 300", depth, parked)
			}
		})
	}
}

func TestCaptureFullHoldsBackWithoutStoppingTheWorld(t *testing.T) {
	profile := park(t, 300, 10)
	for _, budget := range []time.Duration{-1, EstimatePause(profile) - 1} {
		d, stops := captureFull(t, profile, budget)
		if stops != 0 || d.Format != stackdump.Profile || !strings.Contains(d.HeldBack, "budget") || EstimatePause(profile) <= budget || profile.HeldBack != "" {
			t.Errorf("a budget of %v gave %d stops and a %s, held back for %q", budget, stops, d.Format, d.HeldBack)
		}
	}
}

func TestCaptureFullDistrustsAStaleProfile(t *testing.T) {
	stale := park(t, 1, 0)
	t.Run("more goroutines", func(t *testing.T) {
		parkMore(t, 2*spareGoroutines+stale.Len(), 0)
		if d, stops := captureFull(t, stale, time.Hour); stops != 0 || d.HeldBack == "" {
			t.Errorf("%d stops gave a %s", stops, d.Format)
		}
	})
	t.Run("deeper stacks", func(t *testing.T) {
		parkMore(t, spareGoroutines/2, 100)
		if d, stops := captureFull(t, stale, time.Hour); stops != 1 || !strings.Contains(d.HeldBack, "buffer") || d.Pause <= 0 {
			t.Errorf("%d stops gave a %s, held back for %q", stops, d.Format, d.HeldBack)
		}
	})
}

func TestTheEstimateSeesPastTheProfilesDepth(t *testing.T) {
	const depth = 300_000
	// Once its stack is gone, a collection puts the size of new ones back to normal.
	t.Cleanup(runtime.GC)
	if got, atLeast := EstimatePause(park(t, 1, depth)), depth*pausePerElided; got < atLeast {
		t.Errorf("estimated %v, want at least %v", got, atLeast)
	}
}

func TestLongLabelsHoldBackAFullDump(t *testing.T) {
	const budget = 50 * time.Millisecond
	profile := park(t, 1000, 0)
	if EstimatePause(profile) > budget {
		t.Fatalf("with short labels the estimate is %v", EstimatePause(profile))
	}
	firstParked(profile).Labels = map[string]string{"query": strings.Repeat("x", 8000)}
	if d, stops := captureFull(t, profile, budget); stops != 0 || d.HeldBack == "" {
		t.Errorf("%d stops gave a %s", stops, d.Format)
	}
}

// firstParked returns the first goroutine that is in parkDeep, or nil.
func firstParked(d *stackdump.Dump) *stackdump.Goroutine {
	for i, g := range d.Goroutines {
		if slices.ContainsFunc(g.Stack.Frames, func(f stackdump.Frame) bool { return strings.HasSuffix(f.Func, ".parkDeep") }) {
			return &d.Goroutines[i]
		}
	}
	return nil
}
