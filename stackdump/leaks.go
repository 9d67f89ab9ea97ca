package stackdump

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/lex"
)

const (
	leakProfile = "goroutineleak"
	noLeaks     = "a goroutineleak profile that found no leak, and does not look at waits on the network"
)

// markAllLeaked makes d the dump of a goroutineleak profile.
func (d *Dump) markAllLeaked() {
	d.Excerpt = true
	for i := range d.Goroutines {
		d.Goroutines[i].Leaked = true
	}
}

// leakProfilesFirst orders a process's dumps so that the last has all its goroutines, if any does.
func leakProfilesFirst(dumps []*Dump) []*Dump {
	rank := func(d *Dump) int { return lex.CountOf(d.Format == Traceback || !d.Goroutines[0].Leaked) }
	slices.SortStableFunc(dumps, func(a, b *Dump) int { return rank(a) - rank(b) })
	return dumps
}
