package waitgraph

import (
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// namesSockets reports whether the dump ties sockets to the goroutines that wait on them.
func (g *Graph) namesSockets() bool { return len(g.sockets) > 0 }

func (g *Graph) findSockets() {
	for i := range g.Dump.Sockets {
		s := &g.Dump.Sockets[i]
		if s.Poll != 0 {
			g.sockets[s.Poll] = s
		}
		if !s.Inbound && !s.Listening && s.Network != "udp" {
			g.outbound.Add(s)
		}
	}
	for i := range g.Waits {
		w := &g.Waits[i]
		if w.Poll >= 0 && w.Park&(rules.OnSocket|rules.OnDial) != 0 && w.G.Arg(w.Poll) != 0 {
			w.connection = w.G.Arg(w.Poll)
			g.onConnection[w.connection] = append(g.onConnection[w.connection], w)
		} else if c := w.facts().Connection; c != nil && w.Phase.Network() {
			w.connection = c.Poll
		}
		if w.connection != 0 {
			w.Socket = g.sockets[w.connection]
			w.Direct = w.Socket != nil
		}
	}
}

func (w *Wait) peerAddress() string {
	if w.Socket == nil {
		return ""
	}
	return w.Socket.Peer
}

// PeerName is the host name that was dialled for w's call, or empty.
func (w *Wait) PeerName() string {
	for _, g := range append([]*Wait{w}, w.helpers...) {
		if c := g.facts().Connection; c != nil && c.PeerName != "" {
			return c.PeerName
		}
	}
	return ""
}

// A Peer is the connection that the end of a chain waits on. It is zero for none.
type Peer struct {
	Socket *stackdump.Socket
	// Proven is set if the dump names the connection and every link is proven.
	Proven bool
	// Basis is set if the dump does not name it.
	Basis PeerBasis
}

// Peer finds the connection at the end of a chain, unless the wait is behind other peers too.
func (g *Graph) Peer(c Chain) Peer {
	switch end := c.End; {
	case c.Divided || c.Cycle || !end.Phase.Network():
	case end.Socket == nil:
		return g.inferPeer(end)
	case end.Socket.Peer != "":
		return Peer{Socket: end.Socket, Proven: c.Proven()}
	}
	return Peer{}
}
