package verdict

import (
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

// A retry is a stretch of samples in which a goroutine was only ever seen to fail, or to pause between tries.
type retry struct {
	since             time.Time
	samples, failures int
	// tries counts the samples that found it in a new call.
	tries int
	// proven is set once that has gone on for the minimum wait.
	proven bool
}

const (
	// minFailures tells a loop that fails from a call that was unlucky.
	minFailures = 3
	// samplesPerFailure bounds the samples that may find a failing loop in its pauses, or early in a try.
	samplesPerFailure = 8
)

func (c *comparison) retried(before, t *track, minWait time.Duration) retry {
	w, r := t.wait, before.retry
	if w.Background {
		return retry{}
	}
	failed := failing(w)
	if r.samples > 0 && (!failed && !mayRetry(w) || r.samples > samplesPerFailure*(r.failures+1) || c.succeeded(before.wait, w)) {
		r = retry{}
	}
	if r.samples == 0 {
		if !failed {
			return r
		}
		r.since = c.now.Dump.Time
	} else if t.progress != Stayed || w.G.Facts == nil && w.Pauses() {
		r.tries++ // stacks alone do not tell one pause from the next
	}
	if r.samples++; failed {
		r.failures++
	}
	r.proven = r.proven || failed && r.failures >= minFailures && r.tries > 1 && between(r.since, c.now.Dump.Time) >= minWait
	return r
}

// failing reports whether w pauses before another try, or is in a try that is not going to succeed.
func failing(w *waitgraph.Wait) bool {
	switch {
	case w.Pauses():
		return w.NamedRetry
	case !w.Phase.Bounded():
		return false
	case w.Phase.Kind == diagnose.NetDial || w.Phase.Kind == diagnose.DNS:
		return true
	}
	timeout := w.Timeout()
	return timeout != nil && w.Direct && w.Phase.Conn != rules.Shared && peer.Silence(w.Socket) > timeout.In
}

// mayRetry reports whether w can be a step of a loop that fails.
func mayRetry(w *waitgraph.Wait) bool {
	return w.Pauses() || w.Park == rules.OnCPU || w.Phase.Bounded() && w.Phase.Network() && !w.Phase.MidAnswer
}

// succeeded reports whether the call of the sample before was answered, or the goroutine has gone on to other work.
func (c *comparison) succeeded(before, now *waitgraph.Wait) bool {
	if s := before.Socket; before.Direct && s.TCP != nil && before.Phase.Kind == diagnose.NetRead {
		if later := c.now.sockets[s.Inode]; later != nil && later.TCP != nil && later.TCP.BytesReceived > s.TCP.BytesReceived {
			return true
		}
	}
	// The calls outside a loop stay the same from one pause to the next.
	outside := len(now.Names) - now.Reach - 1
	return before.Pauses() && now.Pauses() && (sharedDepth(before, now) < outside || argsDiffer(before.G, now.G, outside))
}
