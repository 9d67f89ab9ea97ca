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

// Fix is the one change to make for the wait that starts a chain. local is our end of its connection, or empty.
func Fix(g *waitgraph.Graph, c waitgraph.Chain, v verdict.Judgement, local string) string {
	w := c.Start
	switch panicked := w.PanicSite(); {
	case panicked.Func != "" && w.Phase == rules.Crashed:
		return "fix the panic at " + describe.ShortLocation(panicked)
	case panicked.Func != "" && !w.Phase.Bounded():
		return "fix the panic at " + describe.ShortLocation(panicked) + ", which skipped whatever this deferred call waits for"
	case c.Cycle:
		_, fix := cycle(c)
		return fix
	case len(c.Links) > 0 && c.Links[0].Via == diagnose.ViaConnection:
		return w.Phase.Fix.Change // ending the other call leaves its write blocked
	}
	c = c.InProgram()
	reached := g.Limits(c).ContextReached
	fix := fixRoot(c.End, g.Cause(c.End).Unlinked, v, reached != nil && !*reached)
	if c.End != w {
		fix = "in " + describe.ShortName(c.End.Site) + ", " + fix
	}
	if slices.ContainsFunc(c.Links, onOwnLock) {
		fix += "; do not hold the lock across that call"
	}
	if c.End != w && w.Phase.Via == diagnose.ViaHandler && w.Timeout() == nil {
		fix += "; or " + w.Phase.Fix.Change
	}
	if _, port, err := net.SplitHostPort(local); err == nil && c.End.Phase.Bounded() && rules.Lookups[c.End.Phase.Protocol] != "" {
		fix += ". To see what the server is doing with this connection, run there: " + fmt.Sprintf(rules.Lookups[c.End.Phase.Protocol], port)
	}
	return fix
}

// onOwnLock reports whether the link is through a lock that the program takes itself, and so can give up sooner.
func onOwnLock(l waitgraph.Link) bool {
	return l.Via == diagnose.ViaLock && l.From.Row == rules.General(rules.OnLock) && l.From.NearestDependency() == ""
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
	}
	// The timer of a pause is what it waits for, and no limit on that.
	if t := w.Timeout(); t != nil && (!w.Pauses() || t.Source != stackdump.TimerDeadline) {
		shorten := "if it should give up sooner, shorten " + timeouts[t.Source]
		if dropped && w.Phase.Honours == diagnose.Yes {
			shorten += "; for a cancel to end it, give the call the job's context"
		}
		return shorten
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
	const keepReceiving = "keep the receiver going for as long as anything sends, or have it tell the senders when it stops"
	switch {
	case unlinked == waitgraph.NoHolder:
		return "look for a path that returns without unlocking, and unlock with defer"
	case unlinked == waitgraph.DoneMissed:
		return "look for a path that ends without calling Done, and start each goroutine with WaitGroup.Go"
	case unlinked == waitgraph.TimerStopped:
		return "do not drain a timer after Stop, and end a loop over a ticker by another channel, since Stop does not close its own"
	case unlinked == waitgraph.FedByReceiver:
		return "do not send on a channel from a goroutine that is to receive from it: do that work directly, or send from another goroutine"
	case unlinked != waitgraph.Gone || w.Park == rules.OnCond:
		return ""
	case slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.Exclusive && o.Cap > 0 }):
		return keepReceiving + "; if the channel is a semaphore, give back each place with defer"
	case w.Sends():
		return keepReceiving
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
	case w.Phase.Kind == diagnose.Subprocess && w.Phase == w.Rule:
		// The command was given no context at all.
	case dropped && w.Phase.Honours == diagnose.Yes:
		return "pass the job's context down to the call at " + describe.ShortLocation(w.Site) + ", which was given another"
	case general && w.Park&rules.OnChannel != 0 && w.AwaitsContext():
		return "give the context that it waits on a deadline"
	}
	return w.Phase.Fix.Change
}
