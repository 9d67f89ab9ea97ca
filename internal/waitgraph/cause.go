package waitgraph

import (
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Cause is what a wait is directly behind.
type Cause struct {
	// Links has every such goroutine. The chain follows the first.
	Links []Link
	// Cut is set if some are left out.
	Cut bool
	// Unlinked says why there is none, where that tells something, and Suspects are those that it names.
	Unlinked Unlinked
	Suspects []*Wait

	// each is set if the wait needs every link to end, rather than any one.
	each bool
	// common is set if several waits have this cause.
	common bool
	// divided is set if the links lead to different peers.
	divided bool
	// uneven is set if the wait needs every link, and the first has a limit that another lacks.
	uneven bool
	// choosing is set while the first link is being chosen, and chosen from then on.
	choosing, chosen bool
	outcome          outcome
	places           []Place
}

// Unlinked is what was found in place of a link.
type Unlinked uint8

const (
	// HolderNotShown is for a lock whose holder the stacks alone do not give away.
	HolderNotShown Unlinked = iota + 1
	// SeveralSuspects could each be the one.
	SeveralSuspects
	// MayHoldItself is for a method that another of its type called.
	MayHoldItself
	// PoolUnused is for a full pool that no goroutine is seen to use.
	PoolUnused
	// PoolReentered is for a pool whose holders wait for it again.
	PoolReentered
	// NoHolder is for a lock that no goroutine's code shows it to hold.
	NoHolder
	// Gone is for a channel or a Cond whose other end no goroutine has.
	Gone
	// FedByReceiver is for a channel that only those who wait to send on it go on to receive from.
	FedByReceiver
	// DoneMissed is for a WaitGroup to which no goroutine owes a Done.
	DoneMissed
	// TimerStopped is for a receive from a timer or a ticker that is not running.
	TimerStopped
)

var noCause Cause

// A causeKey is what the waits that have the same cause have in common.
type causeKey struct {
	bucket *Bucket
	phase  *rules.Rule
	labels labels
	// object is the address of what they wait on, and owner that of the struct that has it.
	object, owner uint64
	// exclusive tells a send from a receive, and a writer from a reader.
	exclusive bool
	described bool
	via       diagnose.Via
}

// Cause finds what w is directly behind.
func (g *Graph) Cause(w *Wait) *Cause {
	c := g.cause(w)
	g.choose(c)
	return c
}

// cause is Cause with its links in no order.
func (g *Graph) cause(w *Wait) *Cause {
	if w.cause == nil {
		w.cause = &noCause // while it is looked for, which ends any cycle
		w.cause = g.findCause(w)
	}
	return w.cause
}

// findCause reads the cause from the facts, and infers it only where they leave it open.
func (g *Graph) findCause(w *Wait) *Cause {
	switch {
	case w.Park&rules.OnNothing != 0 || w.Phase.Network():
		return &noCause
	case w.awaitsLock():
		if c := g.holders(w); c != nil {
			return c
		}
	case len(w.facts().Awaits) > 0:
		if c := g.otherEnds(w); c != nil {
			return c
		}
	}
	// The rest of the process is about to be read, and will do better than an inference.
	if g.Dump.Excerpt && len(w.Awaits()) > 0 {
		return &noCause
	}
	return g.infer(w)
}

func (g *Graph) infer(w *Wait) *Cause {
	switch kind := w.Phase.Kind; {
	case kind == diagnose.Lock:
		return g.inferHolder(w)
	case w.Phase.Via == diagnose.ViaHandler:
		return g.inferHandlers(w)
	case kind == diagnose.PoolWait || w.Phase.HeldBy != nil:
		return g.inferPoolHolders(w)
	case kind == diagnose.WaitGroup || kind == diagnose.ChanSend || w.Phase.Signalled() || w.Park == rules.OnHidden && kind == diagnose.Unknown:
		return g.inferChildren(w)
	}
	return &noCause
}

// once works out a cause for the first of the waits that share it.
func (g *Graph) once(key causeKey, find func() *Cause) *Cause {
	c := g.shared[key]
	if c == nil {
		g.shared[key] = &noCause
		c = find()
		g.shared[key] = c
	} else if len(c.Links) > 0 && !c.Links[0].Proven() {
		c.common = true
	}
	return c
}

func linkAll(waits []*Wait, via diagnose.Via, basis Basis) *Cause {
	c := &Cause{Links: make([]Link, len(waits))}
	for i, w := range waits {
		c.Links[i] = Link{To: w, Via: via, Basis: basis}
	}
	return c
}

// A Place is a link that stands for Count of them, to goroutines at one site.
type Place struct {
	Link
	Count int
}

// Places groups the links, in their order.
func (c *Cause) Places() []Place {
	if c.places != nil {
		return c.places
	}
	index := map[[2]stackdump.Frame]int{}
	for _, l := range c.Links {
		key := [2]stackdump.Frame{l.To.Site}
		if l.Lock != nil {
			key[1] = l.Lock.At
		}
		if _, known := index[key]; !known {
			index[key], c.places = len(c.places), append(c.places, Place{Link: l})
		}
		c.places[index[key]].Count++
	}
	return c.places
}
