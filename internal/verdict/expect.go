package verdict

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// meantToEnd reports whether w's wait is part of something that should finish.
func (j *Judge) meantToEnd(w *waitgraph.Wait) bool {
	switch {
	case j.waitsToAccept(w):
		return false
	case w.Phase.Bounded(), w.Phase.Kind == diagnose.NetWrite, w.Phase.HeldBy != nil:
		return true
	case w.Phase.Span == rules.Plumbing, w.Park == rules.OnCPU, w.Pauses(), w.Ticker() != nil, w.Described && w.Phase.Network():
		return false
	case w.InOperation, w.Testing, w.Panics():
		return true
	case w.Phase.Kind == diagnose.Subprocess:
		return w.Timeout() != nil
	case w.Park == rules.OnSend && !w.Described:
		// A send in a goroutine's own loop may be a generator's, which is always one ahead of its takers.
		return w.Serving || (w.Main || !w.Foreign && w.CalledByProgram()) && !j.backPressure(w) || w.Count > 1 && j.receiverGone(w)
	}
	return w.Park == rules.OnWaitGroup && j.Cause(w).Unlinked == waitgraph.DoneMissed
}

// receiverGone reports whether no goroutine receives from w's channel, and none that is yet to start can find it.
func (j *Judge) receiverGone(w *waitgraph.Wait) bool {
	return j.Cause(w).Unlinked == waitgraph.Gone && slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.Unreachable })
}

// backPressure reports whether a send may only be waiting for workers that have long tasks. If those
// are stuck, they are found to be so themselves.
func (j *Judge) backPressure(w *waitgraph.Wait) bool {
	if c := j.Chain(w); c.End != w && c.Proven() {
		return !c.Cycle && (atWork(c.End.Bucket) || c.End.Park == rules.OnSleep)
	}
	if j.working == nil {
		j.working = map[string]bool{}
		for _, k := range j.Buckets {
			if at := k.Entry(); at >= 0 && !k.Background && atWork(k) {
				j.working[k.Symbols[at].Pkg] = true
			}
		}
	}
	unlinked := j.Cause(w).Unlinked
	return unlinked != waitgraph.Gone && unlinked != waitgraph.FedByReceiver && slices.ContainsFunc(w.Symbols, func(s *classify.Symbol) bool { return j.working[s.Pkg] })
}

func atWork(k *waitgraph.Bucket) bool {
	return k.Park&(rules.OnCPU|rules.OnFile|rules.OnProcess|rules.OnCgo) != 0 || k.Rule.Network() && k.Rule.Bounded()
}

// peerLost reports whether w's peer is unreachable or has stopped reading. Clients vanish all the
// time, and keep-alive ends a server's read from one.
func (j *Judge) peerLost(w *waitgraph.Wait) bool {
	return w.Direct && w.Phase.Kind != diagnose.NetDial && (!w.Socket.Inbound || w.Phase.Kind == diagnose.NetWrite) && peer.Lost(w.Socket, j.history.MinWait)
}

// inLibrary reports whether w is a call that a library makes of its own accord, and may mean to last.
func (j *Judge) inLibrary(w *waitgraph.Wait) bool {
	cut := w.Stack.Elided || j.pasted
	return w.Foreign && !cut && !w.Serving && w.Creator.Origin != classify.User && len(w.Runs) == 0 &&
		!queued(w) && w.Phase.Kind != diagnose.NetWrite
}

// queued reports whether w waits for a lock, a pool or a shared call, which nothing does by design.
func queued(w *waitgraph.Wait) bool {
	return w.Park == rules.OnLock || w.Phase.Kind == diagnose.PoolWait && w.Phase.Bounded() || w.Phase.HeldBy != nil
}

// Listed reports whether w belongs in a finding. A library's own goroutine does when its wait is
// no part of lying idle, since a program may be a thin shell around a library.
func (j *Judge) Listed(w *waitgraph.Wait) bool {
	switch {
	case !w.Background, w.Run != nil, w.Phase == rules.Crashed:
		return true
	case w.Assists, w.Rule.Span == rules.Plumbing, w.InWatchdog(), w.NearestDependency() == "" && w.Park != rules.OnLock:
		return false
	case queued(w), w.InOperation && !w.Phase.Network(), w.G.Leaked, j.pasted:
		return true
	case w.Park == rules.OnSend, w.Park == rules.OnNilSend:
		return j.Dump.Crash.Kind != 0
	case !w.Phase.Network():
		return false
	case j.peerLost(w):
		return true
	case w.Phase.Kind == diagnose.NetWrite, w.Row.Library == rules.NetHTTP && w.Phase.Span == rules.Ends:
		t := j.history.track(w)
		age := j.measure(w, &t).Age
		return age > 0 && age >= j.history.MinWait
	}
	return false
}
