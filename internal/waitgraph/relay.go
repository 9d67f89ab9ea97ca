package waitgraph

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Relays says whether code that is not on w's chain may end it when w's run is cancelled, and when a
// timer fires. That is a context.AfterFunc or a goroutine of the caller's, which may close the
// connection or cancel the call's context, or the other end of a channel that was not looked for.
func (g *Graph) Relays(w *Wait, c Chain) (cancel, timer bool) {
	end := c.End
	if !end.awaitsLock() && !end.Phase.Network() && len(g.unranked(end).Links) == 0 &&
		slices.ContainsFunc(end.Awaits(), func(o stackdump.Object) bool { return fromGoroutine(o) && !g.covered(o) }) {
		return true, true
	}
	if ctx := end.facts().Context; end.Park&(rules.OnSocket|rules.OnCond|rules.OnProcess) == 0 && (ctx == nil || !ctx.Cancellable) {
		return false, false
	}
	run := cmp.Or(w.facts().Cancel, &stackdump.Cancel{})
	cancel = run.Calls
	for _, caller := range slices.Compact([]*Wait{w, end}) {
		children := g.childIndex().byParent[caller.G.ID]
		for _, child := range children[:min(len(children), maxHelpers)] {
			if child != end && !child.Described && child.Ticker() == nil {
				cancel = cancel || slices.ContainsFunc(child.Awaits(), func(o stackdump.Object) bool { return slices.Contains(run.Closes, o.Addr) })
				timer = timer || child.HasTimer()
			}
		}
	}
	return cancel, timer
}
