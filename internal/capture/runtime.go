package capture

import (
	"bytes"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

// MainModule returns the path of this program's module, if it is known.
var MainModule = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Path
	}
	return ""
})

// Profile takes this process's labelled goroutine profile.
// That stops the world for microseconds, however many goroutines there are.
func Profile() (*stackdump.Dump, error) {
	// Not debug=1, which hides the runtime frames that tell a channel wait from a spin.
	var zipped bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&zipped, 0); err != nil {
		return nil, fmt.Errorf("taking the goroutine profile: %w", err)
	}
	dump, err := stackdump.Parse(&zipped)
	if err != nil {
		return nil, fmt.Errorf("reading this process's goroutine profile: %w", err)
	}
	dump.MainModule = MainModule()
	stacks := []metrics.Sample{{Name: "/memory/classes/heap/stacks:bytes"}}
	if metrics.Read(stacks); stacks[0].Value.Kind() == metrics.KindUint64 {
		dump.StackBytes = int64(stacks[0].Value.Uint64())
	}
	return dump, nil
}

// Traceback takes a traceback of this process, given a profile of it from just now.
// It stops the world once, and only if that is estimated to fit the budget.
// When it has no traceback to give, it returns a copy of the profile with HeldBack set.
func Traceback(profile *stackdump.Dump, budget time.Duration) (*stackdump.Dump, error) {
	if budget < 0 {
		return heldBack(profile, "the pause budget allows only the profile"), nil
	}
	if estimate := EstimatePause(profile); estimate > budget {
		return heldBack(profile, fmt.Sprintf("a full dump of %d goroutines would stop the process for about %v, and the pause budget is %v",
			profile.Len(), estimate.Round(10*time.Microsecond), budget)), nil
	}
	text := make([]byte, tracebackSize(profile))
	if hasOutgrown(profile) {
		return heldBack(profile, "goroutines are starting too fast to estimate the pause of a full dump"), nil
	}
	// Page faults are cheaper now than while the world is stopped.
	for i := 0; i < len(text)/2; i += 4096 {
		text[i] = '\n'
	}
	start := time.Now()
	n := runtime.Stack(text, true)
	pause := time.Since(start)
	if n == len(text) {
		dump := heldBack(profile, "the full dump outgrew its buffer, and a second try would stop the process again")
		dump.Pause = pause
		return dump, nil
	}
	dump, err := stackdump.Parse(bytes.NewReader(text[:n]))
	if err != nil {
		return nil, fmt.Errorf("reading this process's traceback: %w", err)
	}
	dump.Time, dump.Pause, dump.MainModule = start, pause, profile.MainModule
	dumpops.AdoptLabels(dump, profile)
	return dump, nil
}

// hasOutgrown reports whether the process has many more goroutines than when it was profiled. It asks
// more than once, because dead goroutines count as live while the collector is freeing their stacks.
func hasOutgrown(profile *stackdump.Dump) bool {
	for pause := time.Millisecond; runtime.NumGoroutine() > profile.Len()+profile.Len()/2+spareGoroutines; pause *= 2 {
		if pause > 16*time.Millisecond {
			return true
		}
		time.Sleep(pause)
	}
	return false
}

func heldBack(profile *stackdump.Dump, why string) *stackdump.Dump {
	dump := *profile
	dump.HeldBack = why
	return &dump
}

// spareGoroutines may start between the profile and the traceback even in a small process.
const spareGoroutines = 500

// tracebackSize is about twice the text that a traceback of the profiled process needs.
func tracebackSize(profile *stackdump.Dump) int {
	const (
		headerAndCreator = 400
		argsAndOffsets   = 100
		typicalGoroutine = 2000
	)
	size := 0
	sizes := map[*stackdump.Stack]int{}
	for i := range profile.Goroutines {
		g := &profile.Goroutines[i]
		each, known := sizes[g.Stack]
		if !known {
			each = headerAndCreator
			for _, f := range g.Stack.Frames {
				each += len(f.Func) + len(f.File) + argsAndOffsets
			}
			sizes[g.Stack] = each
		}
		size += (each + labelBytes(g)) * g.Count
	}
	return 2*size + spareGoroutines*typicalGoroutine
}
