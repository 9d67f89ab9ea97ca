package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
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
	g.onConnection = map[uint64][]*Wait{}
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

// findStalledWrites links the writes that wait their turn on a socket, and the requests that an HTTP/2
// connection has yet to send, to the write that holds them up.
func (g *Graph) findStalledWrites() {
	for _, k := range g.Buckets {
		if k.Park == rules.OnWrite && k.queuesOnDescriptor() {
			g.linkQueuedWrites(k)
		}
		if !k.Background || !writeRequest.Among(k.Names) {
			continue
		}
		for _, sender := range k.Members {
			w := g.Goroutine(sender.G.Parent)
			queued := k.Park == rules.OnLock || slices.ContainsFunc(sender.Awaits(), func(o stackdump.Object) bool { return o.Exclusive })
			if !queued || w == nil || w.Phase.Protocol != diagnose.HTTP2 {
				continue
			}
			if writer := g.writer(w); writer != nil && writer.caller() != w {
				w.Phase = g.Classifier.Table.Amend(w.Rule, rules.BehindWrite)
				w.cause = linkAll([]*Wait{writer.caller()}, diagnose.ViaConnection, WritesFirst)
			}
		}
	}
}

func (g *Graph) linkQueuedWrites(queued *Bucket) {
	writers := map[uint64]*Wait{}
	for _, k := range g.Buckets {
		if k.Park == rules.OnWrite && k.Poll >= 0 {
			for _, w := range k.Members {
				writers[w.descriptor()] = w
			}
		}
	}
	for _, w := range queued.Members {
		if writer := writers[w.descriptor()]; writer != nil && w.descriptor() != 0 {
			w.cause = linkAll([]*Wait{writer.caller()}, diagnose.ViaConnection, WritesFirst)
		}
	}
}

var writeRequest = rules.Frames{rules.HTTP2Package + ".(*clientStream).writeRequest"}

// writer is the goroutine that is blocked writing to w's connection, or nil.
func (g *Graph) writer(w *Wait) *Wait {
	for _, other := range g.onConnection[w.connection] {
		if other.Park == rules.OnWrite {
			return other
		}
	}
	return nil
}

// writeStalled reports whether some other call's write may be what w waits for.
func (g *Graph) writeStalled(w *Wait) bool {
	writer := g.writer(w)
	return writer != nil && writer != w && writer.caller() != w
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
