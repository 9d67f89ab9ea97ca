package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// workers are a run's goroutine, and those that are proven to work for that run alone while it waits for them.
type workers struct {
	members []*Wait
	// waiter has the member that waits for each. It is nil if there is only the first.
	waiter map[*Wait]*Wait
}

func (ws workers) has(w *Wait) bool { return w == ws.members[0] || ws.waiter[w] != nil }

func (g *Graph) workersOf(w *Wait, run *Run) workers {
	ws := workers{members: []*Wait{w}}
	for i := 0; i < len(ws.members); i++ {
		c := g.cause(ws.members[i])
		if c.common {
			continue
		}
		for _, l := range c.Links {
			// Whoever has a lock or a connection that the run wants is not working for it, whoever started it.
			works := l.Proven() && l.Via != diagnose.ViaLock && l.Via != diagnose.ViaConnection
			if l.From = ws.members[i]; works && !ws.has(l.To) && l.worksOnlyFor(run, ws, g.Goroutine(l.To.G.Parent)) {
				if ws.waiter == nil {
					ws.waiter = map[*Wait]*Wait{}
				}
				ws.members, ws.waiter[l.To] = append(ws.members, l.To), l.From
			}
		}
	}
	return ws
}

// worksOnlyFor reports whether what To is doing was begun by a run. A run may also wait for a feed or
// a service that was there before it, which its goroutine or an earlier run started.
func (l Link) worksOnlyFor(run *Run, ws workers, parent *Wait) bool {
	child := l.To
	if !ws.has(parent) {
		return l.handedOver() && (child.carries(run) || child.Phase.Conn == rules.Exclusive)
	}
	labelled := child.labels.slot != "" && (child.labels.slot == run.Slot || child.labels.slot == parent.labels.slot)
	switch {
	case child.predates(run):
		return false
	case child.carries(run):
		return true
	case l.Use == stackdump.Dequeues:
		return false // The run's request is still in the queue, so this is another's.
	case len(child.Runs) > 0:
		return run.contains(child.Run)
	case slices.Contains(parent.runFrames(), child.Creator.Name) && !child.inGroup(), child.Entry() >= 0 && parent.made(child.Symbols[child.Entry()]):
		return labelled || child.labels.slot == parent.labels.slot
	}
	return labelled && (l.Via == diagnose.ViaWaitGroup || l.Via == diagnose.ViaPool || child.Phase.Bounded())
}

// carries reports whether w's call has a run's context.
func (w *Wait) carries(run *Run) bool {
	ctx := w.facts().Context
	return ctx != nil && slices.Contains(ctx.Runs, run.ID)
}
