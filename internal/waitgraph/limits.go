package waitgraph

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Limits are what can end the wait that starts a chain.
type Limits struct {
	// Honours says whether cancelling a context that reaches the call would end it.
	Honours diagnose.Answer
	// ContextReached says whether its run's context does reach it. It is nil if that is not known, or if there is no run.
	ContextReached *bool
	// Timeout is the first deadline on the chain. It is nil if that is not known.
	Timeout *stackdump.Timeout
}

// Limits says nothing against a cancel or a timeout where code that is not on the chain may pass one on.
func (g *Graph) Limits(c Chain) Limits {
	l := Limits{Honours: c.honours(), ContextReached: c.contextReached(), Timeout: c.timeout()}
	byCancel, byTimer := g.relays(c)
	if byCancel && (l.ContextReached == nil || !*l.ContextReached) {
		if l.ContextReached = nil; l.Honours == diagnose.No {
			l.Honours = diagnose.NotKnown
		}
	}
	if l.Timeout != nil && l.Timeout.Source == stackdump.NoTimeout && (byCancel || byTimer) {
		l.Timeout = nil
	}
	return l
}

// Called is the function that the site called, or empty.
func (w *Wait) Called() string {
	if w.Reach == 0 {
		return ""
	}
	return w.Names[w.Reach-1]
}

func (w *Wait) takesNoContext() bool { return rules.WithContext(w.Called()) != "" }

// contextReached says whether the call at the end of the chain listens to the context of the run that
// it works for. It is nil if that is not known, or if there is no run.
func (c Chain) contextReached() *bool {
	w := c.Start
	if own := w.listens(w); own != nil && *own || c.End == w || c.Cycle || w.Phase.Via == diagnose.ViaHandler {
		return own
	}
	switch {
	case !c.Proven(), c.uneven:
		return nil
	case c.LastChild() == c.End:
		return c.End.listens(w)
	}
	return c.End.listens(c.End)
}

// listens says whether w's wait ends when the run that owner works for is cancelled.
func (w *Wait) listens(owner *Wait) *bool {
	if owner.Run == nil && owner.StartedBy == nil && len(owner.Runs) == 0 {
		return nil
	}
	ctx := w.facts().Context
	switch {
	case w.takesNoContext():
		return new(false)
	case ctx == nil:
		if w.Park&rules.OnChannel != 0 && !w.Described && len(w.Awaits()) > 0 && !w.AwaitsContext() {
			return new(false)
		}
		return nil
	case !slices.ContainsFunc(ctx.Runs, owner.inRun):
		return new(false)
	case ctx.Awaited && (w.Phase == w.Rule || w.Phase.Honours != diagnose.NotKnown), w.Phase.Honours == diagnose.Yes:
		return new(true)
	case w.Phase.Honours == diagnose.No:
		return new(false)
	}
	return nil
}

// timeout is the first deadline that ends a wait on the chain. It is nil if that is not known.
func (c Chain) timeout() *stackdump.Timeout {
	w := c.Start
	waits, first, known := []*Wait{w}, stackdump.Timeout{}, c.Proven() && !c.uneven
	if known {
		for _, l := range c.Links {
			waits = append(waits, l.To)
		}
	}
	consider := func(t stackdump.Timeout) {
		if t.Source != stackdump.NoTimeout && (first.Source == stackdump.NoTimeout || t.In < first.In) {
			first = t
		}
	}
	for _, waiter := range waits {
		facts := waiter.facts()
		// A holder that pauses may do so again.
		if waiter != w && waiter.Pauses() {
			known = false
			continue
		}
		for _, g := range append([]*Wait{waiter}, waiter.helpers...) {
			// The reader of a connection that many calls share moves its deadline on at each heartbeat.
			if t := g.facts().Timeout; t != nil && (waiter.Phase.Polls || waiter.OneOf != nil && t.Source == stackdump.SocketDeadline) {
				known = false
			} else if t != nil {
				consider(*t)
			}
		}
		// A call that takes no context may make one for its own timeout.
		heeded := waiter.Phase.Honours == diagnose.Yes || waiter.takesNoContext()
		if ctx := facts.Context; ctx != nil && ctx.Deadline != nil && ctx.Deadline.FiresIn >= 0 && (heeded || waiter.Phase.Honours != diagnose.No) {
			if known = false; heeded {
				consider(stackdump.Timeout{Source: stackdump.ContextDeadline, In: ctx.Deadline.FiresIn})
			}
		}
		// A library may be watching a context on another goroutine.
		unseen := waiter.Described && waiter.Park&rules.OnChannel == 0 && waiter.Phase.Honours != diagnose.No && facts.Context == nil && !waiter.takesNoContext()
		// And the deadline of a connection that it shares is with the goroutine that reads it.
		unseen = unseen || waiter.Inner < waiter.Reach && waiter.Park&rules.OnSocket == 0 && waiter.Phase.Network() && waiter.connection == 0
		known = known && facts.Timeout != nil && !unseen
		// A tick ends an idle loop's wait. One that waits for a goroutine only comes back to it.
		if ticker := waiter.Ticker(); ticker != nil {
			if known = false; len(c.Links) == 0 {
				consider(stackdump.Timeout{Source: stackdump.TimerDeadline, In: ticker.FiresIn})
			}
		}
	}
	if first.Source == stackdump.NoTimeout && !known {
		return nil
	}
	return &first
}

// relays says whether code that is not on a chain may end it when its run is cancelled, and when a
// timer fires. That is a context.AfterFunc or a goroutine of the caller's, which may close the
// connection or cancel the call's context, or the other end of a channel that was not looked for.
func (g *Graph) relays(c Chain) (cancel, timer bool) {
	w, end := c.Start, c.End
	if !end.awaitsLock() && !end.Phase.Network() && len(g.cause(end).Links) == 0 &&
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

// honours says whether cancelling a context that reaches the call would end the wait.
func (c Chain) honours() diagnose.Answer {
	w, child := c.Start, c.LastChild()
	if c.uneven && child != nil && child.Phase.Honours == diagnose.Yes && w.Phase.Honours != diagnose.Yes {
		return diagnose.NotKnown
	}
	// A select may have a case for the context, whatever its child does.
	if child != nil && !c.Cycle && w.Phase.Honours != diagnose.Yes && (child.Phase.Honours == diagnose.Yes || !w.Phase.Signalled() && w.Phase.Kind != diagnose.Unknown) {
		return child.Phase.Honours
	}
	// A plain receive that no goroutine is to end is for a context, or has nothing to do with one.
	if awaits := w.Awaits(); w.Row == rules.General(rules.OnReceive) && c.End == w && len(awaits) == 1 && !awaits[0].ContextDone {
		return diagnose.No
	}
	return w.Phase.Honours
}
