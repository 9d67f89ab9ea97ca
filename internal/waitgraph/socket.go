package waitgraph

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Silence is how long no data has moved either way.
func Silence(s *stackdump.Socket) time.Duration {
	if s == nil || s.TCP == nil {
		return 0
	}
	return min(s.TCP.SinceSent, s.TCP.SinceReceived)
}

// RecentPeers keeps, of some connections, the one that was used last and the last to any other peer.
type RecentPeers struct{ First, Second *stackdump.Socket }

// unidentified stands for a connection of which nothing is known, so it rivals every other.
var unidentified stackdump.Socket

// Add takes a connection into account, or with nil one of which nothing is known.
func (r *RecentPeers) Add(s *stackdump.Socket) {
	switch s = cmp.Or(s, &unidentified); {
	case r.First == nil:
		r.First = s
	case s.Peer == r.First.Peer:
		if Silence(s) < Silence(r.First) {
			r.First = s
		}
	case Silence(s) < Silence(r.First):
		r.First, r.Second = s, r.First
	case r.Second == nil || Silence(s) < Silence(r.Second):
		r.Second = s
	}
}

// Unidentified reports whether nothing is known of the connection that was used last.
func (r *RecentPeers) Unidentified() bool { return r.First == &unidentified }

// Only returns a connection if all of them have its peer.
func (r *RecentPeers) Only() *stackdump.Socket {
	if r.First == nil || r.First.Peer == "" || r.Second != nil {
		return nil
	}
	return r.First
}

// NamesSockets reports whether the dump ties sockets to the goroutines that wait on them.
func (g *Graph) NamesSockets() bool { return len(g.sockets) > 0 }

func (g *Graph) findSockets() {
	for i := range g.Dump.Sockets {
		if s := &g.Dump.Sockets[i]; s.Poll != 0 {
			g.sockets[s.Poll] = s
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

// findStalledWrites links the requests that an HTTP/2 connection has yet to send to the write that holds them up.
func (g *Graph) findStalledWrites() {
	for _, k := range g.Buckets {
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
				w.cause = linkAll([]*Wait{writer.caller()}, ViaConnection, WritesFirst)
			}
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

func (w *Wait) peer() string {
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
