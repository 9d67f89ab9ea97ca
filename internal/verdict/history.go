package verdict

import (
	"cmp"
	"time"

	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A History is what the samples of one process have shown so far. It keeps the last sample that had
// ids and a few words for each goroutine, however many it is given.
type History struct {
	// MinWait is how long an operation that is meant to end must last to be stuck.
	MinWait time.Duration

	// latest is the sample to judge, and full the last that had ids. They may be the same.
	latest *waitgraph.Graph
	full   *sample
	counts map[place]placeCount
	// suspendedAt is the first of the samples in a row in which the process could not run.
	suspendedAt time.Time
}

// A sample is a graph with ids, and what is known of each goroutine up to then.
type sample struct {
	*waitgraph.Graph
	tracks  map[uint64]*track
	sockets map[uint64]*stackdump.Socket
}

// A track follows one goroutine from sample to sample.
type track struct {
	wait     *waitgraph.Wait
	progress Progress
	// since is when it was first seen in its call, and notBefore when it was last seen not to be, if ever.
	since, notBefore time.Time
	retry            retry
	spin             spin
}

// A Progress is what the samples say of one goroutine.
type Progress uint8

// What the samples can show.
const (
	Unobserved Progress = iota
	Stayed              // in the same call as in the sample before
	Moved               // in another call then
	Arrived             // not there at all then
	Requeued            // in a queue that others have got through since
)

// Add takes the next sample.
func (h *History) Add(g *waitgraph.Graph) {
	if p := g.Dump.Program; p != nil && p.State.Suspended() {
		// No wait can end while the process cannot run, so that time counts against none.
		since := h.suspendedAt
		if since.IsZero() {
			since = g.Dump.Time
		}
		*h = History{MinWait: h.MinWait, latest: g, suspendedAt: since}
		return
	}
	switch first := h.latest; {
	case first == nil, !h.suspendedAt.IsZero():
		// A lone sample has nothing to be compared with, so it is studied only if another comes.
		*h = History{MinWait: h.MinWait, latest: g}
		return
	case h.counts == nil:
		h.latest = nil
		h.study(first)
	}
	h.study(g)
}

func (h *History) study(g *waitgraph.Graph) {
	if g.HasIDs {
		h.full = h.follow(g)
	}
	h.countPlaces(g)
	h.latest = g
}

// Suspended is for how long at least the process has been unable to run.
func (h *History) Suspended() time.Duration { return between(h.suspendedAt, h.latest.Dump.Time) }

// between is zero if either time is not known.
func between(from, to time.Time) time.Duration {
	if from.IsZero() || to.IsZero() {
		return 0
	}
	return max(to.Sub(from), 0)
}

func (h *History) follow(g *waitgraph.Graph) *sample {
	now := &sample{Graph: g, tracks: make(map[uint64]*track, len(g.Waits)), sockets: make(map[uint64]*stackdump.Socket, len(g.Dump.Sockets))}
	for i := range g.Dump.Sockets {
		now.sockets[g.Dump.Sockets[i].Inode] = &g.Dump.Sockets[i]
	}
	c := newComparison(cmp.Or(h.full, &sample{Graph: &waitgraph.Graph{}}), now)
	tracks := make([]track, len(g.Waits))
	for i := range g.Waits {
		w, t := &g.Waits[i], &tracks[i]
		if w.G.ID == 0 {
			continue
		}
		*t = track{wait: w, since: g.Dump.Time}
		now.tracks[w.G.ID] = t
		before := c.then.tracks[w.G.ID]
		switch {
		case before != nil:
			c.advance(before, t)
		case h.absent(w):
			t.progress, t.notBefore = Arrived, h.latest.Dump.Time
		case h.full != nil && h.full.Whole():
			t.progress, t.notBefore = Arrived, h.full.Dump.Time
		}
		if before == nil {
			before = &track{}
		}
		t.retry = c.retried(before, t, h.MinWait)
		if t.progress != Stayed {
			t.spin = newSpin(w)
		}
	}
	return now
}

// absent reports whether the sample before had nobody where w waits.
func (h *History) absent(w *waitgraph.Wait) bool {
	return h.latest != nil && h.latest.Whole() && !h.latest.Classifier.HidesRuntime() && h.counts[placeOf(w.Bucket)].count == 0
}

// track is what is known of a wait of the latest sample.
func (h *History) track(w *waitgraph.Wait) track {
	if h.full != nil && h.full.Graph == h.latest && h.full.tracks[w.G.ID] != nil {
		return *h.full.tracks[w.G.ID]
	}
	if p := h.counts[placeOf(w.Bucket)]; p.arrived {
		return track{progress: Arrived}
	}
	return track{}
}
