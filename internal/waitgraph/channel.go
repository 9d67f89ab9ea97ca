package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// otherEnds links w to the goroutines that go on to end its wait on channels, a group, a Cond or a
// pool. It is nil if memory does not say.
func (g *Graph) otherEnds(w *Wait) *Cause {
	var objects []stackdump.Object
	ticks := w.Ticker() != nil
	for _, o := range w.Awaits() {
		if fromGoroutine(o) {
			objects = append(objects, o)
		}
	}
	switch {
	case len(objects) > 0:
	case w.Phase.HeldBy != nil:
		return nil
	case len(w.Awaits()) == 1 && w.Awaits()[0].StoppedTimer:
		return &Cause{Unlinked: TimerStopped}
	default:
		return &noCause
	}
	var c *Cause
	if len(objects) > 1 || ticks {
		c = g.anyOtherEnd(w, objects)
	} else {
		c = g.otherEnd(w, objects[0])
	}
	switch {
	case len(c.Links) > 0:
		return c
	case w.Described || w.Phase.Kind == diagnose.PoolWait || w.Park == rules.OnWaitGroup && w.Row != rules.General(w.Park),
		slices.ContainsFunc(objects, func(o stackdump.Object) bool { return !g.covered(o) }):
		return nil
	case slices.ContainsFunc(objects, g.withinReach):
		return g.childrenInReach(w, objects)
	case !g.Whole(), g.keepsMainAlive(w, objects[0]):
	case objects[0].Kind == stackdump.WaitGroup:
		return &Cause{Unlinked: DoneMissed}
	case w.Serving && len(w.Runs) == 0 && len(w.Awaits()) > 1 && !objects[0].Exclusive:
		// A stream's handler waits like this for events, whose publisher may be the next request.
	case !ticks && c.Unlinked != 0 && (objects[0].Exclusive || w.awaitsAnswer()):
		return c
	}
	return &noCause
}

// keepsMainAlive reports whether main may be waiting on a WaitGroup only so as not to return, with a
// goroutine still at work for each count. Those that never end need no Done.
func (g *Graph) keepsMainAlive(w *Wait, o stackdump.Object) bool {
	if !w.Main || len(w.Runs) > 0 || o.Kind != stackdump.WaitGroup {
		return false
	}
	for i := range g.Waits {
		if child := &g.Waits[i]; child.G.Parent == w.G.ID && child.Creator.Origin == classify.User {
			o.Len--
		}
	}
	return o.Len <= 0
}

// otherEnd links w, and those that wait as it does, to the goroutines that will end their wait on an object.
func (g *Graph) otherEnd(w *Wait, o stackdump.Object) *Cause {
	return g.once(causeKey{via: w.via(), object: o.Addr, exclusive: o.Exclusive, described: w.Described}, func() *Cause {
		x := g.objectIndex()
		c := &Cause{common: len(x.waiters[o.Addr]) > 1}
		var closers []Link
		unlinked := Gone
		for _, l := range x.users[o.Addr] {
			l.Via, l.To = w.via(), l.To.caller()
			closes := l.Use == stackdump.Closes && (!o.Exclusive || l.To.awaitsDoneOf(w) && !g.withinReach(o))
			switch {
			case !closes && !ends(l.Use, o):
			case o.Exclusive && !closes && l.To.sendsOn(o.Addr):
				unlinked = FedByReceiver
			case w.Described && g.idleInLibrary(l.To, w):
				c.Cut = true // the library's rule says more than its connection's reader does
			case closes:
				closers = append(closers, l)
			default:
				c.Links = append(c.Links, l)
			}
		}
		// Whoever closes a channel that others send on does so after them.
		if len(c.Links) == 0 {
			c.Links = closers
		}
		if len(c.Links) == 0 {
			c.Unlinked = unlinked
		}
		c.each = o.Kind == stackdump.WaitGroup && len(c.Links) <= o.Len
		return c
	})
}

// idleInLibrary reports whether w is a library's own goroutine that only waits for its next message, or for the caller.
func (g *Graph) idleInLibrary(w, caller *Wait) bool {
	return w.Background && !w.Serving && !w.Phase.Bounded() && w.Park != rules.OnSend &&
		!slices.ContainsFunc(g.cause(w).Links, func(l Link) bool { return l.To.Row != caller.Row })
}

// awaitsDoneOf reports whether w, in the course of its work, waits on a group to which sender owes a
// Done. If it then closes the sender's channel, it means to receive only afterwards. A goroutine that
// does nothing but wait and close is not meant to receive.
func (w *Wait) awaitsDoneOf(sender *Wait) bool {
	return w.Park == rules.OnWaitGroup && len(w.Awaits()) == 1 && (w.Main || w.awaitsAnswer()) &&
		slices.ContainsFunc(sender.facts().Reaches, func(ref stackdump.Reference) bool {
			return ref.Use == stackdump.Releases && ref.Addr == w.Awaits()[0].Addr
		})
}

// ends reports whether a use of an object ends a wait on it.
func ends(use stackdump.Use, o stackdump.Object) bool {
	switch {
	case o.Kind == stackdump.Cond:
		return use == stackdump.Signals
	case o.Kind != stackdump.Channel:
		return use == stackdump.Releases || use == stackdump.Dequeues
	case o.Exclusive:
		return use == stackdump.Receives
	}
	return use == stackdump.Sends || use == stackdump.Dequeues
}

// anyOtherEnd is the cause of a select with several cases.
func (g *Graph) anyOtherEnd(w *Wait, objects []stackdump.Object) *Cause {
	var causes []*Cause
	none := &Cause{Unlinked: Gone}
	for _, o := range objects {
		c := g.otherEnd(w, o)
		if c.Unlinked == FedByReceiver && none != &noCause {
			none = c
		}
		if len(c.Links) == 0 {
			continue
		}
		// A close is mostly the signal to stop, which is not what a loop waits for.
		if none = &noCause; c.Links[0].Use != stackdump.Closes || c.Links[0].To.G.Parent == w.G.ID {
			causes = append(causes, c)
		}
	}
	switch len(causes) {
	case 0:
		return none
	case 1:
		return causes[0]
	}
	all, linked := &Cause{}, map[*Wait]bool{}
	for _, c := range causes {
		links := c.Links
		if c.common && len(links) > maxCandidates {
			links, all.Cut = links[:maxCandidates], true
		}
		all.common = all.common || c.common
		for _, l := range links {
			if !linked[l.To] {
				linked[l.To], all.Links = true, append(all.Links, l)
			}
		}
	}
	return all
}

// withinReach reports whether some goroutine may use an object in a way that could not be followed.
func (g *Graph) withinReach(o stackdump.Object) bool { return g.objectIndex().inReach[o.Addr] }

// childrenInReach infers a link to the children that have one of the objects within reach.
func (g *Graph) childrenInReach(w *Wait, objects []stackdump.Object) *Cause {
	return g.chooseChildren(w, filter(g.childIndex().byParent[w.G.ID], func(child *Wait) bool {
		return slices.ContainsFunc(child.facts().Reaches, func(ref stackdump.Reference) bool {
			return ref.Use == stackdump.InReach && slices.ContainsFunc(objects, func(o stackdump.Object) bool { return o.Addr == ref.Addr })
		})
	}))
}

// awaitsAnswer reports whether a receive is a step in some work. One in a goroutine's own loop waits
// for work that anyone may yet send, and main's may be for a signal.
func (w *Wait) awaitsAnswer() bool {
	return len(w.Runs) > 0 || w.Testing || w.Serving || !w.Foreign && w.CalledByProgram() && !w.Main
}

// Ticker is the ticker that w waits on, among other things perhaps, or nil.
func (w *Wait) Ticker() *stackdump.Timer {
	for _, o := range w.Awaits() {
		if o.Timer != nil && o.Timer.Period > 0 {
			return o.Timer
		}
	}
	return nil
}
