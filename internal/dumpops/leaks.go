package dumpops

import (
	"maps"
	"slices"

	"github.com/stuckdump/stuckdump/stackdump"
)

// AdoptLeaks marks the goroutines of d that a goroutineleak profile of the same process lists. Only stacks
// link the two, so in a traceback none is marked where only some with that stack have leaked. It reports
// whether there was no such doubt.
func AdoptLeaks(d, leaks *stackdump.Dump) (exact bool) {
	keys := stackKeys{}
	listed := map[string][]stackdump.Goroutine{}
	unlisted := map[string]int{}
	for _, g := range leaks.Goroutines {
		if key := keys.of(g.Stack); g.Leaked {
			listed[key] = append(listed[key], g)
			unlisted[key] -= g.Count
		}
	}
	for _, g := range d.Goroutines {
		unlisted[keys.of(g.Stack)] += g.Count
	}
	exact = true
	for i := range len(d.Goroutines) {
		g := &d.Goroutines[i]
		key := keys.of(g.Stack)
		switch {
		case g.Leaked || listed[key] == nil:
		case unlisted[key] <= 0:
			g.Leaked = true
		case d.Format == stackdump.Traceback:
			exact = false
		default:
			splitLeaked(d, i, listed[key])
		}
	}
	return exact
}

// splitLeaked marks as many of a profile's entry as are listed with its labels, and counts the others apart.
func splitLeaked(d *stackdump.Dump, i int, listed []stackdump.Goroutine) {
	g := &d.Goroutines[i]
	same := slices.IndexFunc(listed, func(l stackdump.Goroutine) bool { return l.Count > 0 && maps.Equal(l.Labels, g.Labels) })
	if same < 0 {
		return
	}
	others := *g
	g.Leaked, g.Count = true, min(g.Count, listed[same].Count)
	listed[same].Count -= g.Count
	if others.Count -= g.Count; others.Count > 0 {
		d.Goroutines = append(d.Goroutines, others)
	}
}

// WithLeaksAdopted folds the goroutineleak profiles, which [stackdump.ParseAll] puts first among a
// process's samples, into the last of the others.
func WithLeaksAdopted(samples []*stackdump.Dump) []*stackdump.Dump {
	n := slices.IndexFunc(samples, func(d *stackdump.Dump) bool { return d.Format == stackdump.Traceback || !d.Goroutines[0].Leaked })
	if n <= 0 {
		return samples
	}
	AdoptLeaks(samples[len(samples)-1], samples[n-1])
	return samples[n:]
}
