package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

// measure finds how long w has waited.
func (j *Judge) measure(w *waitgraph.Wait, t *track) Judgement {
	v := Judgement{Run: w.Run, Progress: t.progress, Age: between(t.since, j.Dump.Time)}
	if w.IOWorker != nil {
		worker := j.history.track(w.IOWorker)
		if worker.progress > Stayed || w.IOWorker.G.Wait < w.G.Wait {
			v.Age = min(v.Age, between(worker.since, j.Dump.Time))
		}
	}
	v.Age = max(v.Age, silentFor(w, v.Progress))
	if stamp := stampOf(w, cmp.Or(w.Run, w.StartedBy)); stamp > v.Age && w.G.Wait > j.falseStamp && t.allows(stamp, j.Dump.Time) {
		v.Age, v.Stamped = stamp, true
	}
	return v
}

// falseStamp finds the figure of a sleeper that exceeds its whole sleep by more than the runtime's usual
// error. Collections are then far apart, as under GOGC=off, and that figure is no wait's true age.
func falseStamp(g *waitgraph.Graph) (highest time.Duration) {
	for _, k := range g.Buckets {
		if k.Park != rules.OnSleep {
			continue
		}
		at := slices.Index(k.Names, "time.Sleep")
		for _, w := range k.Members {
			if sleep := time.Duration(w.G.Arg(at)); sleep > 0 && w.G.Wait-waitgraph.StampError-time.Minute >= sleep {
				highest = max(highest, w.G.Wait)
			}
		}
	}
	return highest
}

// allows reports whether the runtime's figure fits the samples, and says more than they do.
func (t *track) allows(stamp time.Duration, now time.Time) bool {
	if t.notBefore.IsZero() || now.IsZero() {
		return true
	}
	return stamp <= now.Sub(t.notBefore) && t.since.Sub(t.notBefore) > waitgraph.StampError
}

// stampOf is the runtime's figure for a wait, cut down to every firm bound. It can be hours too high
// in a program that seldom collects garbage.
func stampOf(w *waitgraph.Wait, run *waitgraph.Run) time.Duration {
	stamp := w.G.Wait
	// The caller of a long upload is parked throughout, while its worker wakes whenever the peer reads.
	if w.IOWorker != nil {
		stamp = min(stamp, w.IOWorker.G.Wait)
	}
	// A retransmission counts as data sent.
	if s := w.Socket; w.Direct && s.TCP != nil && s.TCP.State == "established" && s.TCP.Retransmits == 0 && w.Phase.Conn != rules.Shared {
		stamp = min(stamp, peer.Silence(s))
	}
	if run != nil && run.Elapsed > 0 {
		stamp = min(stamp, run.Elapsed)
	}
	return stamp
}

// silentFor is how long the socket table shows a request to have gone unanswered. The runtime
// stamps a wait only at a garbage collection, so this is often all there is.
func silentFor(w *waitgraph.Wait, p Progress) time.Duration {
	switch {
	case !w.Phase.Bounded() && w.Phase.Kind != diagnose.NetWrite, w.Socket == nil:
		return 0
	case w.Phase.Conn == rules.Shared:
		// HTTP/2 sends a request at once, so one that has stayed is older than its connection's silence.
		multiplexed := w.Phase.Protocol == diagnose.HTTP2 || w.Phase.Protocol == diagnose.GRPC
		if multiplexed && p == Stayed && w.Phase.Kind == diagnose.NetRead && (w.Direct || w.OneOf != nil && w.Socket == w.OneOf.Only()) ||
			w.Direct && w.Park == rules.OnWrite && peer.NotReading(w.Socket) {
			return peer.Silence(w.Socket)
		}
		return 0
	}
	// An idle connection is silent too, at the moment when a request is about to be written to it.
	if t := w.Socket.TCP; w.Direct && t != nil && (t.SinceSent <= t.SinceReceived || p == Stayed || w.Phase.Kind == diagnose.NetWrite || w.Phase.MidAnswer) {
		return peer.Silence(w.Socket)
	}
	return 0
}
