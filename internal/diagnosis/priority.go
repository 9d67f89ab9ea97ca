package diagnosis

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/verdict"
)

// crowd is how many goroutines behind one shared call make it the first thing to look at.
const crowd = 10

// priority ranks a wait among those with its verdict.
func (o *observation) priority() int {
	if o.verdict.Reason.Stuck() {
		return o.stuckPriority()
	}
	return o.waitingPriority()
}

// stuckPriority puts a panic first, then a pile behind one call, and then the network.
func (o *observation) stuckPriority() int {
	var (
		kind, ground = o.Phase.Kind, o.verdict.Reason
		inJob        = o.job != ""
		pile         = o.Phase.HeldBy != nil && kind == diagnose.WaitGroup && o.Count >= crowd
		toNetwork    = o.chain.End.Phase.Network()
		ownCall      = o.Phase.Network() || inJob && toNetwork && o.chain.LastChild() == o.chain.End
		isRoot       = o.chain.End == o.Wait
		// Of the goroutines of a deadlocked program, those that wait for work are only its victims.
		idle = o.Phase.Signalled() && o.Park&rules.OnNothing == 0 && !inJob && !o.Testing && !o.InOperation && !o.Main
	)
	return inOrder(o.Panics(), pile, ownCall, toNetwork, ground == verdict.Overdue, inJob, !idle, isRoot,
		ground != verdict.BehindStuck, !o.Main, !o.Foreign)
}

// waitingPriority puts the goroutines with work in hand before those that wait for work.
func (o *observation) waitingPriority() int {
	var (
		kind, end = o.Phase.Kind, o.chain.End
		inJob     = o.job != ""
		linked    = o.chain.Proven() || o.chain.LastChild() != nil && o.G.ID != 0 || inJob
		suspect   = !slices.Contains([]verdict.Reason{verdict.Ignored, verdict.Looping, verdict.InLibrary, verdict.MayBeLongPoll}, o.verdict.Reason)
		hasWork   = inJob || len(o.Runs) > 0 || o.Testing || o.Phase.Bounded() || linked && end.Phase.Bounded()
		doing     = o.Phase.Span == rules.Endless && !o.Phase.Signalled() && kind != diagnose.WaitGroup && kind != diagnose.Unknown
		active    = o.Serving || doing || o.Park&rules.OnNothing != 0 && !o.Main || o.Phase.Bounded()
	)
	return inOrder(o.verdict.Reason == verdict.Crashed, suspect && hasWork, suspect && linked && end.Phase.Network(),
		!end.Streaming, active, inJob && end != o.Wait, !o.Main, !o.Foreign && o.CalledByProgram())
}

// inOrder ranks by the first condition that differs: it reads them as binary digits.
func inOrder(digits ...bool) (n int) {
	for _, digit := range digits {
		n <<= 1
		if digit {
			n++
		}
	}
	return n
}
