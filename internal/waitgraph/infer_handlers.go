package waitgraph

import (
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
)

// inferHandlers finds the requests that a server is waiting for as it shuts down.
func (g *Graph) inferHandlers(w *Wait) *Cause {
	return g.once(causeKey{phase: w.Phase}, func() *Cause {
		var handlers []*Wait
		for _, k := range g.Buckets {
			if k.Serving && k.Rule.Span != rules.Plumbing && w.Phase.HeldBy.Among(k.Names) {
				handlers = append(handlers, filter(k.Members, func(handler *Wait) bool { return !g.startedByAcceptLoop(handler) })...)
			}
		}
		return linkAll(handlers, diagnose.ViaHandler, InHandler)
	})
}

// startedByAcceptLoop reports whether w's server is still accepting, which one that shuts down is not.
func (g *Graph) startedByAcceptLoop(w *Wait) bool {
	for range helperDepth {
		if w = g.Goroutine(w.G.Parent); w == nil || !w.Background {
			return false
		}
		if w.Park == rules.OnAccept {
			return true
		}
	}
	return false
}
