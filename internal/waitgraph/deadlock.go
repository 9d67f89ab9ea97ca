package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// NeverEnds reports whether that is proven of w's wait: it is on a nil channel, the runtime says so,
// or all that could end it wait for such a goroutine or for each other.
func (g *Graph) NeverEnds(w *Wait) bool {
	// An empty select is how a program says that it means to wait for ever.
	if w.neverWakes() {
		return w.Park != rules.OnNever || w.G.Leaked
	}
	if c := g.cause(w); len(c.Links) == 0 || !c.Links[0].Proven() || !g.deadlocked(w) {
		return false
	}
	// Goroutines that only receive from each other are idle, until some newcomer sends.
	chain := g.follow(w)
	return chain.Cycle || chain.End.neverWakes() || len(chain.Links) == maxChain && slices.ContainsFunc(chain.Links, Link.blocks)
}

// neverWakes reports whether w's wait never ends, whatever the other goroutines do.
func (w *Wait) neverWakes() bool { return w.Park&rules.OnNothing != 0 || w.G.Leaked }

// onlyLinksWake reports whether nothing but the goroutines that w is linked to can end its wait.
func (g *Graph) onlyLinksWake(w *Wait) bool {
	c := g.cause(w)
	if len(c.Links) == 0 || !c.Links[0].Proven() || w.G.State == "runnable" || w.G.State == "running" {
		return false
	}
	if c.each || len(w.Awaits()) != 1 {
		return c.each
	}
	// A pool's places may be held by nobody, and be given back by a timer or a finalizer.
	o := w.Awaits()[0]
	return o.Kind != stackdump.Semaphore && o.Kind != stackdump.Pool && !c.Cut && g.searched(o) && !g.withinReach(o)
}

// An outcome is whether the goroutines behind a cause can ever end the wait for them.
type outcome uint8

const (
	undecided outcome = iota
	never
	possibly
)

// deadlocked takes every cause that can be reached from w to be stuck for good, and then frees those
// that a goroutine which can move would free. What is left waits only for itself.
func (g *Graph) deadlocked(w *Wait) bool {
	if w.neverWakes() || !g.onlyLinksWake(w) {
		return w.neverWakes()
	}
	if w.cause.outcome != undecided {
		return w.cause.outcome == never
	}
	var (
		open   = []*Cause{w.cause}
		freed  []*Cause
		behind = map[*Cause][]*Cause{}
		// needs counts the links that have yet to be freed for a cause to be.
		needs = map[*Cause]int{}
	)
	release := func(c *Cause) {
		if needs[c]--; needs[c] == 0 {
			c.outcome, freed = possibly, append(freed, c)
		}
	}
	w.cause.outcome = never
	for i := 0; i < len(open); i++ {
		c := open[i]
		if needs[c] = 1; c.each {
			needs[c] = len(c.Links)
		}
		for _, l := range c.Links {
			switch {
			case l.To.neverWakes():
			case !g.onlyLinksWake(l.To) || l.To.cause.outcome == possibly:
				release(c)
			default:
				next := l.To.cause
				behind[next] = append(behind[next], c)
				if next.outcome == undecided {
					next.outcome, open = never, append(open, next)
				}
			}
		}
	}
	for ; len(freed) > 0; freed = freed[1:] {
		for _, c := range behind[freed[0]] {
			release(c)
		}
	}
	return w.cause.outcome == never
}
