package capture

import (
	"time"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

// What runtime.Stack spends with the world stopped. BenchmarkPauseEstimate compares them with real pauses.
const (
	pauseToStop       = 100 * time.Microsecond
	pausePerGoroutine = 1500 * time.Nanosecond
	pausePerPrinted   = 1200 * time.Nanosecond
	pausePerHidden    = 300 * time.Nanosecond
	pausePerElided    = 100 * time.Nanosecond
	// Go 1.27 prints labels, and 1.26 may, a character at a time.
	pausePerLabelByte = 20 * time.Nanosecond
)

const (
	printedDepth = 100 // a traceback walks every frame, but prints no more than these
	profileDepth = 128 // a profile keeps no more than these
	assumedDepth = 1000
	smallFrame   = 32   // bytes
	smallStack   = 2048 // bytes
)

// EstimatePause estimates how long one full dump would stop the process that gave the profile.
// A profile cuts deep stacks short. For those it goes by the stack memory in use, which
// Profile records, and otherwise assumes 1,000 frames.
func EstimatePause(profile *stackdump.Dump) time.Duration {
	pause := pauseToStop
	var whole, cut int64
	costs := map[*stackdump.Stack]time.Duration{}
	for i := range profile.Goroutines {
		g := &profile.Goroutines[i]
		if costs[g.Stack] == 0 {
			costs[g.Stack] = printingPause(g.Stack)
		}
		pause += time.Duration(g.Count) * (costs[g.Stack] + time.Duration(labelBytes(g))*pausePerLabelByte)
		if g.Stack.Elided {
			cut += int64(g.Count)
		} else {
			whole += int64(g.Count)
		}
	}
	unseen := cut * (assumedDepth - profileDepth)
	if cut > 0 && profile.StackBytes > 0 {
		unseen = max(0, (profile.StackBytes-whole*smallStack)/smallFrame-cut*profileDepth)
	}
	return pause + time.Duration(unseen)*pausePerElided
}

func labelBytes(g *stackdump.Goroutine) (size int) {
	for key, value := range g.Labels {
		size += len(key) + len(value)
	}
	return size
}

func printingPause(s *stackdump.Stack) time.Duration {
	pause := pausePerGoroutine
	for i := range s.Frames {
		if i >= printedDepth || dumpops.InRuntime(s.Frames[i].Package) {
			pause += pausePerHidden
		} else {
			pause += pausePerPrinted
		}
	}
	return pause
}
