package waitgraph

import (
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A severity is how surely a chain's end blocks those behind it, least first.
type severity uint8

const (
	// idle may only be waiting for work.
	idle severity = iota
	// inLoop leads back to the waiter, which any of the other links may yet free.
	inLoop
	working
	onStream
	inOperation
	inRequest
	// inCycle leads back to a waiter that needs every link.
	inCycle
	forEver
)

func severityOf(c Chain) severity {
	switch phase := c.End.Phase; {
	case c.Cycle:
		return inLoop
	case c.End.hopeless() && c.End.Park != rules.OnNever:
		return inOperation
	case phase.Bounded() && phase.Network():
		return inRequest
	case phase.Bounded():
		return inOperation
	case phase.Network():
		return onStream
	case !phase.Signalled() && phase.Kind != diagnose.Unknown && phase.Kind != diagnose.WaitGroup:
		return working
	}
	return idle
}

// rank puts first the link that leads to the most severe end, and of those the least limited and longest wait.
func (g *Graph) rank(c *Cause) {
	if len(c.Links) < 2 || c.ranked {
		return
	}
	c.ranking, c.ranked = true, true
	best, worst, peer := 0, idle, ""
	// Of the limits, bestLimits are those of the best link's end, and common those that every end has.
	bestLimits, common := limits(0), byTimeout|byCancel
	for i, l := range c.Links {
		chain := g.follow(l.To)
		own := chain.End.limits()
		common &= own
		h := severityOf(chain)
		if c.each && g.deadlocked(l.To) {
			h = forEver
		} else if c.each && h == inLoop {
			h = inCycle
		}
		switch {
		case i == 0 || h > worst:
			best, bestLimits, worst, peer, c.divided = i, own, h, chain.End.peer(), false
		case h == worst:
			c.divided = c.divided || chain.End.peer() != peer
			if own < bestLimits || own == bestLimits && l.To.G.Wait > c.Links[best].To.G.Wait {
				best, bestLimits = i, own
			}
		}
	}
	c.uneven = c.each && bestLimits != common
	c.Links[0], c.Links[best], c.ranking = c.Links[best], c.Links[0], false
}

// limits are what can end a call.
type limits uint8

const (
	byTimeout limits = 1 << iota
	byCancel
)

func (w *Wait) limits() (l limits) {
	if ctx := w.facts().Context; ctx != nil && len(ctx.Runs) > 0 {
		l |= byCancel
	}
	if t := w.facts().Timeout; t != nil && t.Source != stackdump.NoTimeout {
		l |= byTimeout
	}
	return l
}

// atWork leaves out the goroutines that may only be waiting for work.
func (g *Graph) atWork(waits []*Wait) []*Wait {
	return filter(waits, func(w *Wait) bool { return severityOf(g.follow(w)) > idle })
}

func filter(waits []*Wait, keep func(*Wait) bool) (kept []*Wait) {
	for _, w := range waits {
		if keep(w) {
			kept = append(kept, w)
		}
	}
	return kept
}
