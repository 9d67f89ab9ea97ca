package explain

import (
	"fmt"
	"net"
	"path"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Fix is the one change to make for the wait that starts a chain. f has the facts of that wait.
func Fix(g *waitgraph.Graph, c waitgraph.Chain, v verdict.Judgement, f *diagnose.Finding) string {
	w := c.Start
	switch panicked := w.PanicSite(); {
	case panicked.Func != "" && w.Phase == rules.Crashed:
		return "fix the panic at " + describe.ShortLocation(panicked)
	case panicked.Func != "" && !w.Phase.Bounded():
		return "fix the panic at " + describe.ShortLocation(panicked) + ", which skipped whatever this deferred call waits for"
	case c.Cycle:
		return breakCycle(c)
	case w.Described && c.End != w && c.End.Background:
		return w.Phase.Fix.Change // the program has no say in a library's own goroutine
	case len(c.Links) > 0 && c.Links[0].Via == diagnose.ViaConnection:
		return w.Phase.Fix.Change // ending the other call leaves its write blocked
	}
	fix := fixRoot(c.End, g.Cause(c.End).Unlinked, v, f.ContextReached != nil && !*f.ContextReached)
	if c.End != w {
		fix = "in " + describe.ShortName(c.End.Site) + ", " + fix
	}
	if slices.ContainsFunc(c.Links, onOwnLock) {
		fix += "; do not hold the lock across that call"
	}
	if _, port, err := net.SplitHostPort(f.Local); err == nil && c.End.Phase.Bounded() && rules.Lookups[c.End.Phase.Protocol] != "" {
		fix += ". To see what the server is doing with this connection, run there: " + fmt.Sprintf(rules.Lookups[c.End.Phase.Protocol], port)
	}
	return fix
}

// onOwnLock reports whether the link is through a lock that the program takes itself, and so can give up sooner.
func onOwnLock(l waitgraph.Link) bool {
	return l.Via == diagnose.ViaLock && l.From.Row == rules.General(rules.OnLock) && l.From.NearestDependency() == ""
}

func breakCycle(c waitgraph.Chain) string {
	loop := c.Loop()
	if i := slices.IndexFunc(loop, func(l waitgraph.Link) bool {
		return !l.From.Phase.Fix.General && !l.From.Phase.Fix.Limits
	}); i >= 0 {
		return loop[i].From.Phase.Fix.Change // the library's own way into a deadlock
	}
	locks := 0
	for _, l := range loop {
		if l.Via == diagnose.ViaLock {
			locks++
		}
	}
	switch {
	case c.ReadsTwice():
		return "take the read lock only once: a writer that arrives between two RLocks blocks the second"
	case locks == 1 && len(loop) == 1:
		return "do not take a lock that the caller holds: move the work into a function that expects it to be held"
	case locks == len(loop):
		return "take these locks in the same order everywhere"
	case locks > 0:
		return "release the lock before waiting for a goroutine that needs it"
	}
	return "break the cycle: one of these goroutines must go on without waiting for the next"
}

// fixRoot is the fix for the wait at the end of a chain. dropped is set if its job's context does not reach it.
func fixRoot(w *waitgraph.Wait, unlinked waitgraph.Unlinked, v verdict.Judgement, dropped bool) string {
	fix, general := w.Phase.Fix, w.Phase.Fix.General
	switch {
	case v.Reason == verdict.Retrying:
		return "put a limit on the tries, and log the error that they fail with"
	case v.Advancing:
		return "no timeout on one call will help: make fewer calls, or put a limit on the loop"
	case general && w.Park == rules.OnLock && w.NearestDependency() != "":
		return "the lock is " + path.Base(w.NearestDependency()) + "'s own: end or close whatever else is using the same object, and do not call it from its own callbacks"
	case general && unlinked != 0 && missingParty(w, unlinked) != "":
		return missingParty(w, unlinked)
	case general && w.Park&rules.OnChannel != 0 && w.Ticker() != nil:
		return "put a limit on the loop around the ticker"
	case !fix.Limits:
		return fix.Change
	case w.Timeout() != nil:
		return "if it should give up sooner, shorten " + timeouts[w.Timeout().Source]
	}
	return addLimit(w, dropped)
}

var timeouts = map[stackdump.TimeoutSource]string{
	stackdump.SocketDeadline:  "the timeout that is set on its connection",
	stackdump.TimerDeadline:   "the timeout that it has",
	stackdump.ContextDeadline: "its timeout, or its context's deadline",
}

// missingParty is the fix for a wait whose other side was looked for and not found.
func missingParty(w *waitgraph.Wait, unlinked waitgraph.Unlinked) string {
	switch {
	case unlinked == waitgraph.NoHolder:
		return "look for a path that returns without unlocking, and unlock with defer"
	case unlinked == waitgraph.DoneMissed:
		return "look for a path that ends without calling Done, and start each goroutine with WaitGroup.Go"
	case unlinked != waitgraph.Gone || w.Park == rules.OnCond:
		return ""
	case slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.Exclusive }):
		return "keep the receiver going for as long as anything sends, or have it tell the senders when it stops"
	}
	return "have the sender send or close on every path, its errors included"
}

// addLimit is the fix for a wait that is not seen to have a timeout.
func addLimit(w *waitgraph.Wait, dropped bool) string {
	called, instead := w.Called(), rules.WithContext(w.Called())
	switch general := w.Phase.Fix.General; {
	case instead != "" && w.Phase.Honours == diagnose.Yes && dropped:
		return fmt.Sprintf("%s takes no context: use %s with the job's, and give that a timeout", path.Base(called), instead)
	case instead != "" && w.Phase.Honours == diagnose.Yes:
		return fmt.Sprintf("%s takes no context: use %s with one that has a timeout", path.Base(called), instead)
	case dropped && general && w.Park&rules.OnChannel != 0:
		return "wait in a select that has a case for the Done channel of the job's context"
	case dropped && w.Phase.Honours == diagnose.Yes && w.Phase.Kind == diagnose.Subprocess:
		return "start it with exec.CommandContext and the job's context"
	case dropped && w.Phase.Honours == diagnose.Yes:
		return "pass the job's context down to the call at " + describe.ShortLocation(w.Site) + ", which was given another"
	case general && w.Park&rules.OnChannel != 0 && slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.ContextDone }):
		return "give the context that it waits on a deadline"
	}
	return w.Phase.Fix.Change
}
