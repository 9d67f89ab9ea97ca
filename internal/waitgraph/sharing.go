package waitgraph

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// sharedCalls run a function once for everyone who asks.
var sharedCalls = rules.Frames{
	"golang.org/x/sync/singleflight.(*Group).doCall", "internal/singleflight.(*Group).doCall",
	"github.com/golang/groupcache/singleflight.(*Group).Do", "sync.(*Once).doSlow",
}

// sharedBy says how anyone outside the run's workers depends on the connection of w, one of them, and is zero if nobody does.
func (g *Graph) sharedBy(w *Wait, ws workers) Refusal {
	if refusal := g.sharedSocket(w, ws); refusal != 0 {
		return refusal
	}
	if g.queuedOnDescriptor(w) || g.queuedOnBody(w, ws) {
		return SeenShared
	}
	// The failure goes up through those that wait for it, and any of them may be passing it on to others.
	for member := w; member != nil; member = ws.waiter[member] {
		inRun := len(member.Names)
		if member == ws.members[0] {
			inRun = len(member.runFrames())
		}
		if sharedCalls.Among(member.Names[:inRun]) {
			return SharedCall
		}
		if g.resultAwaited(member, inRun, ws) || g.mayFollow(member, inRun, ws) {
			return ResultAwaited
		}
	}
	if w.Phase.Conn == rules.AloneIfUnseen && g.queuedFor(w, ws) {
		return SeenShared
	}
	return 0
}

// sharedSocket looks at the other goroutines that are parked on w's socket.
func (g *Graph) sharedSocket(w *Wait, ws workers) Refusal {
	others := g.onConnection[w.connection]
	exclusive := w.Phase.Conn == rules.Exclusive
	for _, other := range others {
		library := other.Row.Library == w.Row.Library || w.Described && strings.HasPrefix(other.NearestDependency(), w.Symbols[w.Anchor].Pkg+"/")
		helps := slices.Contains(w.helpers, other) || library && other.Background
		// Another library has the socket, and the call only runs on top of it.
		beneath := !library && other.Rule.Conn != rules.Exclusive && other.NearestDependency() != "" && (other.Described || !helps)
		switch {
		case ws.has(other):
		case exclusive && beneath:
			return Tunnelled
		case !exclusive || !helps:
			return SeenShared
		case other.Park == rules.OnWrite && other.wrapped() && len(others) == 1:
			// Through a mere wrapper, the library's reader would be on the socket too.
			return Tunnelled
		}
	}
	return 0
}

// queuedOnDescriptor reports whether a goroutine may be waiting for its turn to read or write w's socket.
func (g *Graph) queuedOnDescriptor(w *Wait) bool {
	return len(g.queuedOn) > 0 && slices.ContainsFunc(g.onConnection[w.connection], func(user *Wait) bool {
		return user.descriptor() == 0 || g.queuedOn[0] != nil || g.queuedOn[user.descriptor()] != nil
	})
}

// queuedOnBody reports whether a goroutine outside the workers waits for its turn to read the HTTP/1 body that w reads.
func (g *Graph) queuedOnBody(w *Wait, ws workers) bool {
	return slices.ContainsFunc(w.facts().Holds, func(held stackdump.HeldLock) bool {
		return held.At.Func == "net/http.(*body).Read" &&
			slices.ContainsFunc(g.objectIndex().waiters[held.Addr], func(other *Wait) bool { return !ws.has(other) })
	})
}

// wrapped reports whether code from outside the standard library lies between w's socket and net/http.
func (w *Wait) wrapped() bool {
	outside := slices.IndexFunc(w.Symbols, func(s *classify.Symbol) bool { return s.Origin != classify.Standard })
	return outside >= 0 && slices.ContainsFunc(w.Symbols[outside:], func(s *classify.Symbol) bool { return s.Pkg == rules.NetHTTP })
}

// resultAwaited reports whether a goroutine outside the run's workers waits for what w's first frames go on to signal.
func (g *Graph) resultAwaited(w *Wait, frames int, ws workers) bool {
	// A worker that takes requests from a queue may be about to answer anyone's.
	takesRequests := w != ws.members[0] && slices.ContainsFunc(w.facts().Reaches, func(ref stackdump.Reference) bool { return ref.Use == stackdump.Receives })
	for _, ref := range w.facts().Reaches {
		if ref.Frame >= frames || ref.Use == stackdump.Receives || ref.Use == stackdump.Acquires {
			continue
		}
		waiters := g.objectIndex().waiters[ref.Addr]
		waiters = waiters[:min(len(waiters), maxCandidates)]
		if ref.Use == stackdump.InReach {
			if len(waiters) == 1 && g.mayBeInBatch(waiters[0], ws) {
				return true
			}
			continue
		}
		for _, other := range waiters {
			if ws.has(other) || ws.has(g.Goroutine(other.G.Parent)) && len(other.Runs) == 0 || other.Background || other.Phase.Kind == diagnose.PoolWait {
				continue
			}
			// A loop that takes whatever comes, such as a logger's, does not depend on this call.
			inCall := len(other.Runs) > 0 || other.Serving || other.StartedBy != nil || other.sharesCall(ws.members[0])
			if takesRequests || inCall || ref.Use != stackdump.Sends && ref.Use != stackdump.Signals {
				return true
			}
		}
	}
	return false
}

// mayBeInBatch reports whether w, whose channel a worker has within reach, may be waiting for the same answer.
// A loop that answers a batch is followed only as far as the first, and the rest each wait on a channel of their own.
// A known library's call is no such wait: all calls of one client can reach each other through it.
func (g *Graph) mayBeInBatch(w *Wait, ws workers) bool {
	return !ws.has(w) && !w.Described && w.sharesCall(ws.members[0]) && g.unexplained(w)
}

// sharesCall reports whether w is in a function that a run is in too, other than the standard library's.
func (w *Wait) sharesCall(run *Wait) bool {
	return slices.ContainsFunc(w.Symbols, func(s *classify.Symbol) bool {
		return s.Origin != classify.Standard && slices.Contains(run.runFrames(), s.Name)
	})
}

// mayFollow reports whether another run waits for a signal, from nobody that is known, elsewhere in
// one of w's first frames. That is how the followers of a hand-written singleflight look.
func (g *Graph) mayFollow(w *Wait, frames int, ws workers) bool {
	for at, name := range w.Names[:frames] {
		for _, other := range g.sharingIndex().unexplained[name] {
			if !ws.has(other) && other.Stack.Frames[other.Inner].Line != w.Stack.Frames[at].Line {
				return true
			}
		}
	}
	return false
}

// unexplained reports whether w waits for some goroutine, and neither memory nor its children say which.
func (g *Graph) unexplained(w *Wait) bool {
	c := g.cause(w)
	return len(c.Links) == 0 && c.Unlinked == 0 && (len(w.Awaits()) == 0 || slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool {
		return fromGoroutine(o) && (!g.searched(o) || g.withinReach(o))
	}))
}

// A sharingIndex has the goroutines that may be waiting for their turn on a connection.
type sharingIndex struct {
	// byReceiver has those in a method of each object, and byFunc those in each function that shows no receiver.
	byReceiver map[uint64][]*Wait
	byFunc     map[string][]*Wait
	// unexplained has, by the function that waits, the runs that wait for an unknown goroutine.
	unexplained map[string][]*Wait
}

func (g *Graph) sharingIndex() *sharingIndex {
	if g.sharing != nil {
		return g.sharing
	}
	g.sharing = &sharingIndex{byReceiver: map[uint64][]*Wait{}, byFunc: map[string][]*Wait{}, unexplained: map[string][]*Wait{}}
	for _, k := range g.Buckets {
		if k.Park&(rules.OnLock|rules.OnChannel|rules.OnCond|rules.OnWaitGroup) == 0 || k.Rule.Kind == diagnose.PoolWait {
			continue
		}
		follows := len(k.Runs) > 0 && k.Inner < len(k.Names) && !k.Described && k.Park&(rules.OnLock|rules.OnSend) == 0
		for _, w := range k.Members {
			if follows && g.unexplained(w) {
				list(g.sharing.unexplained, k.Names[k.Inner], w)
			}
			inCall := w.inCall()
			for at := k.Inner; at < len(k.Symbols); at++ {
				// The program's own object may have idle loops that have nothing to do with the connection.
				if k.Symbols[at].Origin == classify.User && !inCall {
					break
				}
				if receiver := w.receiverAt(at); receiver != 0 {
					list(g.sharing.byReceiver, receiver, w)
				} else if k.Symbols[at].Origin != classify.Standard {
					list(g.sharing.byFunc, k.Names[at], w)
				}
			}
		}
	}
	return g.sharing
}

// inCall reports whether w waits for another goroutine in the course of some work, rather than for work, a timer or the end.
func (w *Wait) inCall() bool {
	if awaits := w.Awaits(); len(awaits) > 0 && (w.Ticker() != nil || !slices.ContainsFunc(awaits, fromGoroutine)) {
		return false
	}
	return w.Park&(rules.OnLock|rules.OnSend) != 0 || w.awaitsAnswer()
}

// queuedFor reports whether a goroutine outside the run's workers seems to wait for its turn on w's connection:
// it waits for a lock that w holds, or inside the function or the object that does w's I/O.
func (g *Graph) queuedFor(w *Wait, ws workers) bool {
	outsider := func(other *Wait) bool { return !ws.has(other) }
	for _, held := range w.facts().Holds {
		if slices.ContainsFunc(g.objectIndex().waiters[held.Addr], func(other *Wait) bool { return outsider(other) && !other.Background }) {
			return true
		}
	}
	queued := func(other *Wait) bool {
		if c := g.cause(other); len(c.Links) > 0 && c.Links[0].Proven() {
			return outsider(other) && slices.ContainsFunc(c.Links[:min(len(c.Links), maxCandidates)], func(l Link) bool { return ws.has(l.To) })
		}
		return outsider(other)
	}
	x := g.sharingIndex()
	const depth = 2 // the function that reads, and the one that makes the call
	looked := 0
	for at := w.Inner; at < len(w.Symbols) && looked < depth && w.Names[at] != classify.RunFunc; at++ {
		receiver := w.receiverAt(at)
		if w.Symbols[at].Origin == classify.Standard && looked > 0 {
			break // what calls the library, as database/sql does, has many connections
		}
		if slices.ContainsFunc(x.byReceiver[receiver], queued) || slices.ContainsFunc(x.byFunc[w.Names[at]], queued) {
			return true
		}
		if w.Symbols[at].Origin != classify.Standard {
			looked++
		}
	}
	return false
}
