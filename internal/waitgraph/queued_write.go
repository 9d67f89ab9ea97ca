package waitgraph

import (
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
)

// Two reads of a socket, or two writes, take turns by a lock on its descriptor.
var descriptorLock, socketCalls = rules.Frames{"internal/poll.(*fdMutex).rwlock"}, rules.Frames{"net.(*netFD).*"}

// findQueuedOnSockets lists the calls that wait for that lock, and links each write to the one that has it.
func (g *Graph) findQueuedOnSockets() {
	for _, k := range g.Buckets {
		if descriptorLock.Among(k.Names) && socketCalls.Among(k.Names) {
			for _, w := range k.Members {
				g.queuedOn[w.descriptor()] = append(g.queuedOn[w.descriptor()], w)
			}
		}
	}
	if len(g.queuedOn) == 0 {
		return
	}
	for connection := range g.onConnection {
		if writer := g.writer(connection); writer != nil && writer.descriptor() != 0 {
			for _, w := range filter(g.queuedOn[writer.descriptor()], func(w *Wait) bool { return w.Park == rules.OnWrite }) {
				w.cause = linkAll([]*Wait{writer.caller()}, diagnose.ViaConnection, WritesFirst)
			}
		}
	}
}

// descriptor is the address of the poll.FD that w is using, or zero if that is not known.
func (w *Wait) descriptor() uint64 {
	for at, name := range w.Names {
		if strings.HasPrefix(name, "internal/poll.(*FD).") && w.receiverAt(at) != 0 {
			return w.receiverAt(at)
		}
	}
	return 0
}

// findQueuedRequests links the requests that an HTTP/2 connection has yet to send to the write that holds them up.
func (g *Graph) findQueuedRequests() {
	for _, k := range g.Buckets {
		if !k.Background || !writeRequest.Among(k.Names) {
			continue
		}
		for _, sender := range k.Members {
			w := g.Goroutine(sender.G.Parent)
			queued := k.Park == rules.OnLock || sender.Sends()
			if !queued || w == nil || w.Phase.Protocol != diagnose.HTTP2 {
				continue
			}
			if writer := g.writer(w.connection); writer != nil && writer.caller() != w {
				w.Phase = g.Classifier.Table.Amend(w.Rule, rules.BehindWrite)
				w.cause = linkAll([]*Wait{writer.caller()}, diagnose.ViaConnection, WritesFirst)
			}
		}
	}
}

var writeRequest = rules.Frames{rules.HTTP2Package + ".(*clientStream).writeRequest"}

// writer is the goroutine that is blocked writing to a connection, or nil.
func (g *Graph) writer(connection uint64) *Wait {
	for _, other := range g.onConnection[connection] {
		if other.Park == rules.OnWrite {
			return other
		}
	}
	return nil
}

// writeStalled reports whether some other call's write may be what w waits for.
func (g *Graph) writeStalled(w *Wait) bool {
	writer := g.writer(w.connection)
	return writer != nil && writer != w && writer.caller() != w
}
