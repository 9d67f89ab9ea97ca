package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Link is one step from a wait to a goroutine that it is behind.
type Link struct {
	// From is nil in a Cause, which many waits may share.
	From, To *Wait
	Via      diagnose.Via
	Basis    Basis
	// Lock is To's hold on the lock, where memory shows it.
	Lock *stackdump.HeldLock
	// Use is what To will do with the channel, group or pool.
	Use stackdump.Use
}

// A Basis is how a link is known.
type Basis uint8

// The bases. Those before Holds are inferred from stacks alone.
const (
	// SameObject is blocked inside a method of the object whose lock it is.
	SameObject Basis = iota + 1
	// FurtherOn is past the call at which the waiter is, in the same function.
	FurtherOn
	// AdjacentLock waits for the lock that is declared beside this one, and no other is waited for.
	AdjacentLock
	// ReadsAgain is a reader in a method that another method of its type called, or the writer between the two.
	ReadsAgain
	// UsesPool is in a call that takes a place in this pool, or in one of its kind.
	UsesPool
	// InHandler is in a handler, and is not seen to be that of a server which still accepts connections.
	InHandler
	// StartedHere was started by the call that waits.
	StartedHere

	// Holds has taken the lock, as its code and the lock's own state agree.
	Holds
	// Uses goes on, in its code, to do to this very object what ends the wait.
	Uses
	// WritesFirst is blocked in a write to the same connection.
	WritesFirst
)

// Proven reports whether the link is certain. Only a chain of such links names a peer or leads to a reset.
func (l Link) Proven() bool { return l.Basis >= Holds }

// Child reports whether To works for the waiter, rather than holding something that the waiter needs.
func (l Link) Child() bool {
	if l.Basis != Uses {
		return l.Basis == StartedHere
	}
	// A goroutine is often started only to wait for the group that was started beside it.
	beside := l.Via == diagnose.ViaWaitGroup && l.To.G.Parent == l.From.G.Parent && len(l.From.Runs)+len(l.To.Runs) == 0
	return l.To.G.Parent == l.From.G.ID || beside || l.handedOver()
}

// handedOver reports whether To is carrying out work that the waiter's run gave it: its call has
// the run's context, or it answers from a closure that the run made.
func (l Link) handedOver() bool {
	if l.Use == stackdump.Receives || l.Via == diagnose.ViaPool || l.Via == diagnose.ViaSharedCall || len(l.To.Runs) > 0 {
		return false
	}
	if ctx := l.To.facts().Context; ctx != nil && len(ctx.Runs) > 0 {
		return l.From.inRun(ctx.Runs[0])
	}
	return l.Use != stackdump.Dequeues && slices.ContainsFunc(l.To.Symbols[:max(0, l.To.Entry())], l.From.made)
}

// via is what w waits on.
func (w *Wait) via() diagnose.Via {
	switch kind := w.Phase.Kind; {
	case kind == diagnose.Lock:
		return diagnose.ViaLock
	case kind == diagnose.PoolWait:
		return diagnose.ViaPool
	case w.Phase.Via != "":
		return w.Phase.Via
	case kind == diagnose.WaitGroup:
		return diagnose.ViaWaitGroup
	case kind == diagnose.Cond:
		return diagnose.ViaCond
	}
	return diagnose.ViaChannel
}
