package memory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

// maxAskedAgain bounds the quiet outbound connections that an update asks the kernel about.
const maxAskedAgain = 128

// A socketTable has the descriptors that goroutines wait on, by the address of the poll descriptor.
type socketTable map[uint64]*descriptor

type descriptor struct {
	fd int
	// socket is nil for a pipe or a terminal.
	socket *stackdump.Socket
	// readAt is the process's clock when the kernel was asked, and usedAt when it was last waited on.
	readAt, usedAt time.Duration
}

// refresh asks the kernel about the descriptors of entries. Where one's goroutines have not run since
// it last asked, it does so only if data was on its way out, and for a few outbound connections.
func (t socketTable) refresh(r *reader, entries []*entry) {
	var stale []uint64
	for _, e := range entries {
		poll := e.poll
		if poll == 0 {
			continue
		}
		d := t[poll]
		if d == nil || d.readAt != r.Now && (e.readAt > d.readAt || d.isSending() || d.isOutbound() && len(stale) < maxAskedAgain) {
			d = &descriptor{readAt: r.Now}
			t[poll], stale = d, append(stale, poll)
		}
		d.usedAt = r.Now
	}
	maps.DeleteFunc(t, func(_ uint64, d *descriptor) bool { return d.usedAt != r.Now })
	before := r.Polls(stale)
	fds := make([]int, len(before))
	for i, poll := range before {
		fds[i] = poll.FD
	}
	sockets := map[int]stackdump.Socket{}
	for _, s := range kernel.Sockets(r.pid, fds) {
		sockets[s.FD] = s
	}
	for i, after := range r.Polls(stale) {
		d := t[stale[i]]
		if d.fd = after.FD; after.FD != before[i].FD {
			d.fd = -1
		} else if s, ok := sockets[d.fd]; ok {
			s.Poll, d.socket = stale[i], &s
		}
	}
}

func (d *descriptor) isSending() bool {
	return d.socket != nil && d.socket.TCP != nil && d.socket.TCP.Unacked+d.socket.TCP.Unsent > 0
}

func (d *descriptor) isOutbound() bool {
	return d.socket != nil && d.socket.TCP != nil && !d.socket.Inbound && !d.socket.Listening
}

// current returns the socket with its ages advanced by the time for which its goroutines have not run.
func (d *descriptor) current() stackdump.Socket {
	s := *d.socket
	if passed := d.usedAt - d.readAt; passed > 0 && s.TCP != nil {
		s.TCP = new(*s.TCP)
		s.TCP.SinceReceived += passed
		s.TCP.SinceSent += passed
		s.TCP.SinceAck += passed
	}
	return s
}

// descriptor returns the number behind a poll descriptor, or -1.
func (t socketTable) descriptor(poll uint64) (fd int, isSocket bool) {
	if d := t[poll]; d != nil {
		return d.fd, d.socket != nil
	}
	return -1, false
}

// awaited lists the sockets that a goroutine waited on from before the kernel was asked until after.
// Closing one would have ended that wait, so its number cannot have passed to another.
func (t socketTable) awaited(entries []*entry, moved map[*entry]proc.Mark) []stackdump.Socket {
	var held []*descriptor
	for _, e := range entries {
		_, hasRun := moved[e]
		if d := t[e.poll]; d != nil && d.socket != nil && !hasRun {
			held = append(held, d)
		}
	}
	slices.SortFunc(held, func(a, b *descriptor) int {
		return cmp.Or(cmp.Compare(a.fd, b.fd), cmp.Compare(a.socket.Poll, b.socket.Poll))
	})
	held = slices.Compact(held)
	sockets := make([]stackdump.Socket, len(held))
	for i, d := range held {
		sockets[i] = d.current()
	}
	return sockets
}
