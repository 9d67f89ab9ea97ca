package waitgraph

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
)

// A PeerBasis is what a peer is inferred from.
type PeerBasis uint8

const (
	// OnlyPeer is the only one that the process has connected to.
	OnlyPeer PeerBasis = iota + 1
	// OnlyPeerInRun is the only one whose connections have been used since the run began.
	OnlyPeerInRun
)

// inferPeer names the peer of a client's call whose socket is not known, if no other can be the one.
func (g *Graph) inferPeer(w *Wait) Peer {
	// Where a traceback names sockets, a call that has none is not on one of them. A blocking socket
	// is in no table: the runtime does not poll it.
	elsewhere := w.Poll >= 0 && w.G.Arg(w.Poll) != 0 && g.namesSockets() || w.Park == rules.OnSyscall
	if elsewhere || w.Phase.Protocol == "" || w.Phase.Inbound || w.Phase.Kind == diagnose.DNS || w.Phase.Kind == diagnose.NetDial {
		return Peer{}
	}
	among, run := w.OneOf, cmp.Or(w.Run, w.StartedBy)
	if among == nil || among.Unidentified() {
		among = &g.outbound
	}
	switch s := among.First; {
	case s == nil || s.Peer == "" || run.beganAfter(s):
	case slices.ContainsFunc(g.onConnection[s.Poll], func(other *Wait) bool { return !other.Background || other.Assists }):
		// It is another call's.
	case among.Second == nil:
		return Peer{Socket: s, Basis: OnlyPeer}
	case run.beganAfter(among.Second):
		return Peer{Socket: s, Basis: OnlyPeerInRun}
	}
	return Peer{}
}
