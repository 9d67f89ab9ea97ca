package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Chain is the way from a wait to its root.
type Chain struct {
	// Links is empty if the wait has no root. In a cycle the last leads back to an earlier goroutine.
	Links []Link
	// Start is the wait. End is its root, or the wait itself if it has none.
	Start, End *Wait
	Cycle      bool
	// Divided is set if the wait is also behind goroutines that wait on another peer.
	Divided bool
	// uneven is set if what ends the root need not end the wait, which is behind others too.
	uneven bool
}

// Proven reports whether every link is.
func (c Chain) Proven() bool {
	return !slices.ContainsFunc(c.Links, func(l Link) bool { return !l.Proven() })
}

// LastChild is where the links to children end. It is nil if the first link is not to a child.
func (c Chain) LastChild() (last *Wait) {
	for _, l := range c.Links {
		if !l.Child() {
			break
		}
		last = l.To
	}
	return last
}

// Loop is the links of a cycle that go round.
func (c Chain) Loop() []Link {
	again := c.Links[len(c.Links)-1].To
	return c.Links[max(0, slices.IndexFunc(c.Links, func(l Link) bool { return l.From == again })):]
}

// blocks reports whether the link is more than a wait for the next message, of which idle goroutines make cycles.
func (l Link) blocks() bool {
	switch l.Basis {
	case StartedHere:
		return false
	case Uses:
		return l.Use == stackdump.Receives || l.Use == stackdump.Releases
	}
	return true
}

// maxChain bounds the walk, so that a long line of goroutines costs linear time.
const maxChain = 32

// Chain is the way from w to its root. A loop that waits for work has none: whoever may send it more
// is not holding it up.
func (g *Graph) Chain(w *Wait) Chain {
	c := g.follow(w)
	if len(c.Links) > 0 && w.Phase.Signalled() && !w.Main && !w.awaitsAnswer() && !c.Links[0].Child() && !g.deadlocked(w) {
		return Chain{Start: w, End: w}
	}
	return c
}

// follow takes the first link of each cause, from w on.
func (g *Graph) follow(w *Wait) Chain {
	c := Chain{Start: w, End: w}
	for len(c.Links) < maxChain {
		cause := g.Cause(c.End)
		if len(cause.Links) == 0 {
			break
		}
		next := cause.Links[0]
		next.From = c.End
		if cause.choosing || next.To == w || slices.ContainsFunc(c.Links, func(l Link) bool { return l.To == next.To }) {
			closed := Chain{Start: w, Links: append(c.Links, next), End: c.End, Cycle: true}
			if slices.ContainsFunc(closed.Loop(), Link.blocks) {
				return closed
			}
			break
		}
		c.Links, c.End, c.Divided = append(c.Links, next), next.To, c.Divided || cause.divided
		c.uneven = c.uneven || cause.uneven
	}
	return c
}

// EachChild visits the children that w waits for, and theirs in turn.
func (g *Graph) EachChild(w *Wait, visit func(*Wait)) {
	// A damaged dump may give a goroutine's id twice, or make it its own ancestor.
	var seen map[*Wait]bool
	for queue := []*Wait{w}; len(queue) > 0; queue = queue[1:] {
		c := g.cause(queue[0])
		// What many wait behind is no one's child, and a profile does not say whose child a goroutine is.
		if len(c.Links) == 0 || c.common || !g.HasIDs {
			continue
		}
		if seen == nil {
			seen = map[*Wait]bool{w: true}
		}
		for _, l := range c.Links {
			if l.From = queue[0]; l.Child() && !seen[l.To] {
				seen[l.To] = true
				visit(l.To)
				// Whoever asks about a nested run asks from its own goroutine.
				if len(l.To.Runs) == 0 {
					queue = append(queue, l.To)
				}
			}
		}
	}
}

// Complete reports whether the goroutines that the dump lacks could change nothing that is said of w.
func (g *Graph) Complete(w *Wait, run *Run) bool {
	const alone = rules.OnSleep | rules.OnFile | rules.OnProcess | rules.OnCgo | rules.OnSyscall | rules.OnCPU | rules.OnNothing
	return !g.Dump.Excerpt || w.Park&alone != 0 || w.Phase.Network() && w.Direct && !run.Abort && !g.writeStalled(w)
}

// ReadsTwice reports whether the chain is a cycle in which a reader takes its read lock again, after
// a writer has queued for it.
func (c Chain) ReadsTwice() bool {
	return c.Cycle && slices.ContainsFunc(c.Loop(), func(l Link) bool {
		return l.Basis == ReadsAgain || l.Lock != nil && l.Lock.Shared && l.To != l.From && l.To.awaitsLock() &&
			l.To.Awaits()[0].Addr == l.Lock.Addr && !l.To.Awaits()[0].Exclusive
	})
}

// WaitsBeforeReceiving reports whether the chain is a cycle of a wait for a group, and one of the
// group that sends to the waiter.
func (c Chain) WaitsBeforeReceiving() bool {
	return c.Cycle && len(c.Loop()) == 2 && slices.ContainsFunc(c.Loop(), func(l Link) bool {
		return l.From.Sends() && l.To.Park == rules.OnWaitGroup && l.Via == diagnose.ViaChannel
	})
}

// InProgram is the chain without the goroutines at its end that a library runs for itself, in which the
// program has no say. One that makes a call for the program's own wait stays.
func (c Chain) InProgram() Chain {
	for len(c.Links) > 0 && c.End.Background {
		last := c.Links[len(c.Links)-1]
		if !last.From.Described && c.End.Phase.Bounded() {
			break
		}
		c.Links, c.End = c.Links[:len(c.Links)-1], last.From
	}
	return c
}
