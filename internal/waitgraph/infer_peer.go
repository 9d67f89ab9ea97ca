package waitgraph

import (
	"cmp"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A PeerBasis is what a peer is inferred from. In each, only one peer fits.
type PeerBasis uint8

const (
	// OnlyPeer is the only one that the process has connected to.
	OnlyPeer PeerBasis = iota + 1
	// OnlyPeerInRun is the only one whose connections have been used since the run began.
	OnlyPeerInRun
	// OnlySilentPeer is the only one with a connection that is silent in the state that the wait implies.
	OnlySilentPeer
)

// quiet is how long a connection must have been silent to stand out from healthy traffic.
const quiet = time.Second

// A peerIndex has the connections that the process made, and the waits whose connection is not known.
type peerIndex struct {
	outbound []*stackdump.Socket
	recent   peer.Recent
	// claimed sockets are known to be some goroutine's.
	claimed map[*stackdump.Socket]bool
	// served has the addresses at which the process's runs serve requests.
	served map[string]bool
	// byKind and bySite count the calls that are meant to end.
	byKind map[diagnose.Kind]int
	bySite map[stackdump.Frame]int
	// byPhase has the connections that fit each phase.
	byPhase map[*rules.Rule]*fittingPeers
}

type fittingPeers struct {
	count  int
	silent peer.Recent
}

func (g *Graph) peerIndex() *peerIndex {
	if g.peers != nil {
		return g.peers
	}
	x := &peerIndex{
		claimed: map[*stackdump.Socket]bool{}, served: map[string]bool{},
		byKind: map[diagnose.Kind]int{}, bySite: map[stackdump.Frame]int{}, byPhase: map[*rules.Rule]*fittingPeers{},
	}
	g.peers = x
	for i := range g.Waits {
		w := &g.Waits[i]
		if w.Run != nil && w.Run.ServedAt != "" {
			x.served[w.Run.ServedAt] = true
		}
		if w.Direct && !w.Background {
			x.claimed[w.Socket] = true
		} else if w.Socket == nil && w.Phase.Network() && w.Phase.Bounded() {
			x.byKind[w.Phase.Kind] += w.G.Count
			x.bySite[w.Site] += w.G.Count
		}
	}
	for i := range g.Dump.Sockets {
		if s := &g.Dump.Sockets[i]; !s.Inbound && !s.Listening && s.Network != "udp" {
			x.outbound = append(x.outbound, s)
			x.recent.Add(s)
		}
	}
	return x
}

// inferPeer names the peer of a network wait whose socket is not known, if only one fits.
func (g *Graph) inferPeer(w *Wait) Peer {
	// Where a traceback names sockets, a call that has none is not on one of them. A blocking socket
	// is in no table: the runtime does not poll it.
	if len(g.Dump.Sockets) == 0 || w.Phase.Kind == diagnose.DNS || w.Phase.Inbound || w.Park == rules.OnSyscall || w.Poll >= 0 && w.G.Arg(w.Poll) != 0 && g.namesSockets() {
		return Peer{}
	}
	x, dials := g.peerIndex(), w.Phase.Kind == diagnose.NetDial
	if w.Phase.Bounded() && (w.Phase.Conn != rules.Shared || dials) {
		// The calls at other sites must be too few to explain the connections.
		fitting := x.fitting(w.Phase)
		if s := w.onlyInRun(&fitting.silent); s != nil && fitting.count > x.byKind[w.Phase.Kind]-x.bySite[w.Site] {
			return Peer{Socket: s, Basis: OnlySilentPeer}
		}
	}
	among := w.OneOf
	if among == nil || among.Unidentified() {
		among = &x.recent
	}
	switch s := w.onlyInRun(among); {
	case s == nil || w.Phase.Protocol == "" || dials || x.claimed[s]:
		return Peer{}
	case among.Second == nil:
		return Peer{Socket: s, Basis: OnlyPeer}
	default:
		return Peer{Socket: s, Basis: OnlyPeerInRun}
	}
}

// onlyInRun returns a connection if no other peer's has carried data since w's run began, or ever if it has no run.
func (w *Wait) onlyInRun(among *peer.Recent) *stackdump.Socket {
	run := cmp.Or(w.Run, w.StartedBy)
	used := func(s *stackdump.Socket) bool { return s != nil && !run.beganAfter(s) }
	if !used(among.First) || among.First.Peer == "" || used(among.Second) {
		return nil
	}
	return among.First
}

func (x *peerIndex) fitting(phase *rules.Rule) *fittingPeers {
	if x.byPhase[phase] != nil {
		return x.byPhase[phase]
	}
	fitting := &fittingPeers{}
	for _, s := range x.outbound {
		if s.TCP == nil || x.claimed[s] || !fits(s.TCP, phase) {
			continue
		}
		// A connection to the address that a run serves is its caller's.
		if fitting.count++; !x.served[s.Peer] && (peer.Silence(s) >= quiet || s.TCP.State == "syn-sent") {
			fitting.silent.Add(s)
		}
	}
	x.byPhase[phase] = fitting
	return fitting
}

// fits reports whether a connection is in the state that a call in this phase leaves it in.
func fits(t *stackdump.TCPInfo, phase *rules.Rule) bool {
	const syn = 1
	switch {
	case phase.Kind == diagnose.NetDial || t.State == "syn-sent":
		return phase.Kind == diagnose.NetDial && t.State == "syn-sent"
	case phase.Kind == diagnose.NetWrite || t.Unsent > 0:
		return phase.Kind == diagnose.NetWrite && t.Unsent > 0
	case phase.MidAnswer:
		return false // it received last, as every idle connection did
	case t.BytesReceived == 0:
		// In most protocols but HTTP, the server may be the one to speak first.
		return t.BytesAcked > syn || t.Unacked > 0 || phase.Protocol != diagnose.HTTP
	}
	return t.SinceSent < t.SinceReceived
}
