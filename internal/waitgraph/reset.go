package waitgraph

import (
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Refusal is why a run has no connection that may be reset.
type Refusal uint8

// The refusals. Zero is none.
const (
	NotOnNetwork Refusal = iota + 1
	NoIDs
	RunNotProven
	AnothersConnection
	LinkNotProven
	NotConnectedYet
	Accepting
	Multiplexed
	NoSockets
	SocketUnknown
	NotTCP
	Returning
	OlderThanRun
	SeenShared
	Tunnelled
	SharedCall
	ResultAwaited
	NotWhole
)

// Owned is the connections that are certainly one run's alone.
type Owned struct {
	Sockets []stackdump.Socket
	// Refusal says why there are none, and At is the goroutine of which that is said.
	Refusal Refusal
	At      *Wait
}

// Owned returns what may be reset to free a run, whose goroutine is w.
func (g *Graph) Owned(w *Wait, run *Run) Owned {
	chain := g.Chain(w)
	switch {
	case !g.HasIDs && chain.End.Phase.Network():
		return Owned{Refusal: NoIDs}
	case !g.HasIDs:
		return Owned{Refusal: NotOnNetwork}
	case run.ID != 0 && !w.shows(run.ID) && (run.Goroutine == 0 || !w.Stack.Elided):
		return Owned{Refusal: RunNotProven}
	}
	var (
		owned   Owned
		workers = g.workersOf(w, run)
		seen    = map[*stackdump.Socket]bool{}
	)
	for _, worker := range workers.members {
		if !worker.Phase.Network() {
			continue
		}
		if refusal := g.refuse(worker, run, workers); refusal != 0 {
			owned.Refusal, owned.At = refusal, worker
		} else if !seen[worker.Socket] {
			seen[worker.Socket] = true
			owned.Sockets = append(owned.Sockets, *worker.Socket)
		}
	}
	switch {
	case len(owned.Sockets) > 0:
		return Owned{Sockets: owned.Sockets}
	case owned.Refusal != 0:
		return owned
	case !chain.End.Phase.Network():
		return Owned{Refusal: NotOnNetwork}
	case chain.LastChild() == chain.End:
		return Owned{Refusal: LinkNotProven}
	}
	return Owned{Refusal: AnothersConnection}
}

// refuse says why w's connection must not be reset, and is zero if it may be.
func (g *Graph) refuse(w *Wait, run *Run, ws workers) Refusal {
	s := w.Socket
	switch {
	case w.Phase.Kind == diagnose.DNS || w.Phase.Kind == diagnose.NetDial:
		return NotConnectedYet
	case w.Park == rules.OnAccept:
		return Accepting
	case w.Phase.Conn == rules.Shared:
		return Multiplexed
	case !g.namesSockets():
		return NoSockets
	case s == nil || !w.Direct:
		return SocketUnknown
	case s.Network != "tcp" || s.Listening || s.Peer == "":
		return NotTCP
	case w.G.State == "runnable" || w.G.State == "running":
		return Returning
	case w != ws.members[0] && run.beganAfter(s):
		return OlderThanRun
	case g.Dump.Excerpt:
		return NotWhole
	}
	return g.sharedBy(w, ws)
}
