package waitgraph

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

// An objectIndex has, by address, the goroutines that memory ties to each lock, channel, group or pool.
type objectIndex struct {
	holders map[uint64][]Link
	users   map[uint64][]Link
	waiters map[uint64][]*Wait
	inReach map[uint64]bool
}

var noFacts stackdump.Facts

func (w *Wait) facts() *stackdump.Facts { return cmp.Or(w.G.Facts, &noFacts) }

// Awaits is what w is parked on, where memory shows it.
func (w *Wait) Awaits() []stackdump.Object { return w.facts().Awaits }

// fromGoroutine reports whether it takes another goroutine to end a wait on an object.
func fromGoroutine(o stackdump.Object) bool {
	return !o.ContextDone && o.Timer == nil && !o.StoppedTimer && o.Addr != 0
}

func (g *Graph) objectIndex() *objectIndex {
	if g.objects != nil {
		return g.objects
	}
	x := &objectIndex{holders: map[uint64][]Link{}, users: map[uint64][]Link{}, waiters: map[uint64][]*Wait{}, inReach: map[uint64]bool{}}
	g.objects = x
	for i := range g.Waits {
		w := &g.Waits[i]
		facts := w.facts()
		for j := range facts.Holds {
			held := &facts.Holds[j]
			x.holders[held.Addr] = append(x.holders[held.Addr], Link{To: w, Via: diagnose.ViaLock, Basis: Holds, Lock: held})
		}
		for _, ref := range facts.Reaches {
			x.users[ref.Addr] = append(x.users[ref.Addr], Link{To: w, Basis: Uses, Use: ref.Use})
			x.inReach[ref.Addr] = x.inReach[ref.Addr] || ref.Use == stackdump.InReach
		}
		for _, o := range facts.Awaits {
			if fromGoroutine(o) {
				x.waiters[o.Addr] = append(x.waiters[o.Addr], w)
			}
		}
	}
	return x
}

// covered reports whether the goroutines were searched for an object, so that there is nothing left to infer.
func (g *Graph) covered(o stackdump.Object) bool {
	return g.Dump.Searched && !g.Dump.Excerpt && !o.Unsearched
}

// searched reports whether, besides, no goroutine was lost, so that something follows from nobody having the object.
func (g *Graph) searched(o stackdump.Object) bool { return g.covered(o) && g.Whole() }

// caller is the goroutine that w, if it is a library's own, works for.
func (w *Wait) caller() *Wait {
	if w.Background && w.helps != nil {
		return w.helps
	}
	return w
}

// Sends reports whether w waits to send on a channel, alone or in a select.
func (w *Wait) Sends() bool {
	return slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.Kind == stackdump.Channel && o.Exclusive })
}

func (w *Wait) sendsOn(channel uint64) bool {
	return slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.Addr == channel && o.Exclusive })
}

// AwaitsContext reports whether w waits on the Done channel of some context.
func (w *Wait) AwaitsContext() bool {
	return slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.ContextDone })
}
