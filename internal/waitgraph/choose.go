package waitgraph

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// blockers are the ways in which a chain may hold up those behind it, from the surest. One that fits
// none of them may only be waiting for work.
var blockers = []func(Chain) bool{
	endsIn(func(w *Wait) bool { return w.Phase.Bounded() && w.Phase.Network() }),
	endsIn(func(w *Wait) bool { return w.Phase.Bounded() || w.neverWakes() && w.Park != rules.OnNever }),
	endsIn(func(w *Wait) bool { return w.Phase.Network() }),
	endsIn(func(w *Wait) bool {
		return !w.Phase.Signalled() && w.Phase.Kind != diagnose.Unknown && w.Phase.Kind != diagnose.WaitGroup
	}),
	inCycle, // which any of the waiter's other links may yet break
}

func endsIn(is func(*Wait) bool) func(Chain) bool {
	return func(c Chain) bool { return !c.Cycle && is(c.End) }
}

func inCycle(c Chain) bool { return c.Cycle }

// choose puts first the link that most surely holds the wait up. Of several such, it is one that no
// cancel or timeout will end, and then the one that has waited longest.
func (g *Graph) choose(c *Cause) {
	if len(c.Links) < 2 || c.chosen {
		return
	}
	c.choosing, c.chosen = true, true
	all := make([]Chain, len(c.Links))
	for i, l := range c.Links {
		all[i] = g.follow(l.To)
	}
	someLackCancel, someLackTimeout := slices.ContainsFunc(all, noCancel), slices.ContainsFunc(all, noTimeout)
	preferred := blockers
	if c.each {
		deadlocked := func(chain Chain) bool { return g.deadlocked(chain.Start) }
		preferred = append([]func(Chain) bool{deadlocked, inCycle}, blockers...)
	}
	surest := prefer(all, preferred...)
	c.divided = slices.ContainsFunc(surest, func(chain Chain) bool { return chain.End.peerAddress() != surest[0].End.peerAddress() })
	best := slices.MaxFunc(prefer(prefer(surest, noCancel), noTimeout), func(a, b Chain) int { return cmp.Compare(a.Start.G.Wait, b.Start.G.Wait) })
	c.uneven = c.each && (someLackCancel && !noCancel(best) || someLackTimeout && !noTimeout(best))
	at := slices.IndexFunc(c.Links, func(l Link) bool { return l.To == best.Start })
	c.Links[0], c.Links[at], c.choosing = c.Links[at], c.Links[0], false
}

// prefer keeps, in place, the chains that pass the first test that any passes, or else all of them.
func prefer(chains []Chain, tests ...func(Chain) bool) []Chain {
	for _, test := range tests {
		if slices.ContainsFunc(chains, test) {
			return slices.DeleteFunc(chains, func(c Chain) bool { return !test(c) })
		}
	}
	return chains
}

func noCancel(c Chain) bool {
	ctx := c.End.facts().Context
	return ctx == nil || len(ctx.Runs) == 0
}

func noTimeout(c Chain) bool {
	t := c.End.facts().Timeout
	return t == nil || t.Source == stackdump.NoTimeout
}

// atWork leaves out the goroutines that may only be waiting for work.
func (g *Graph) atWork(waits []*Wait) []*Wait {
	return filter(waits, func(w *Wait) bool {
		chain := g.follow(w)
		return slices.ContainsFunc(blockers, func(blocks func(Chain) bool) bool { return blocks(chain) })
	})
}

func filter(waits []*Wait, keep func(*Wait) bool) (kept []*Wait) {
	for _, w := range waits {
		if keep(w) {
			kept = append(kept, w)
		}
	}
	return kept
}
