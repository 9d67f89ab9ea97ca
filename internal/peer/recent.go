package peer

import (
	"cmp"

	"github.com/stuckdump/stuckdump/stackdump"
)

// Recent keeps, of some connections, the one that was used last and the last to any other peer.
type Recent struct{ First, Second *stackdump.Socket }

// unidentified stands for a connection of which nothing is known, so it rivals every other.
var unidentified stackdump.Socket

// Add takes a connection into account, or with nil one of which nothing is known.
func (r *Recent) Add(s *stackdump.Socket) {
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
func (r *Recent) Unidentified() bool { return r.First == &unidentified }

// Only returns a connection if all of them have its peer.
func (r *Recent) Only() *stackdump.Socket {
	if r.First == nil || r.First.Peer == "" || r.Second != nil {
		return nil
	}
	return r.First
}
