package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Called is the function that the site called, or empty.
func (w *Wait) Called() string {
	if w.Reach == 0 {
		return ""
	}
	return w.Names[w.Reach-1]
}

func (w *Wait) takesNoContext() bool { return rules.WithContext(w.Called()) != "" }

// waits lists the goroutines of a chain that starts at w.
func (c Chain) waits(w *Wait) []*Wait {
	all := []*Wait{w}
	for _, l := range c.Links {
		all = append(all, l.To)
	}
	return all
}

// ContextReached says whether the call at the end of w's chain listens to the context of the run that
// it works for. It is nil if that is not known, or if there is no run.
func (c Chain) ContextReached(w *Wait) *bool {
	if own := w.listens(w); own != nil && *own || c.End == w || c.Cycle {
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
		if w.Park&rules.OnChannel != 0 && !w.Described && len(w.Awaits()) > 0 && !slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.ContextDone }) {
			return new(false)
		}
		return nil
	case !slices.ContainsFunc(ctx.Runs, owner.inRun):
		return new(false)
	case ctx.Awaited || w.Phase.Honours == diagnose.Yes:
		return new(true)
	case w.Phase.Honours == diagnose.No:
		return new(false)
	}
	return nil
}

// Timeout is the first deadline that ends a wait on w's chain. It is nil if that is not known.
func (c Chain) Timeout(w *Wait) *stackdump.Timeout {
	waits, first, known := []*Wait{w}, stackdump.Timeout{}, c.Proven() && !c.uneven
	if known {
		waits = c.waits(w)
	}
	consider := func(t stackdump.Timeout) {
		if t.Source != stackdump.NoTimeout && (first.Source == stackdump.NoTimeout || t.In < first.In) {
			first = t
		}
	}
	for _, waiter := range waits {
		facts := waiter.facts()
		// A holder that pauses may do so again, and so will whatever polls for a file lock.
		if waiter != w && waiter.Pauses() || waiter.Phase == pollingLock {
			known = false
			continue
		}
		for _, g := range append([]*Wait{waiter}, waiter.helpers...) {
			if t := g.facts().Timeout; t != nil {
				consider(*t)
			}
		}
		if ctx := facts.Context; ctx != nil && ctx.Deadline != nil && ctx.Deadline.FiresIn >= 0 && waiter.Phase.Honours != diagnose.No {
			if known = false; waiter.Phase.Honours == diagnose.Yes {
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

// PeerName is the host name that was dialled for w's call, or empty.
func (w *Wait) PeerName() string {
	for _, g := range append([]*Wait{w}, w.helpers...) {
		if c := g.facts().Connection; c != nil && c.PeerName != "" {
			return c.PeerName
		}
	}
	return ""
}
