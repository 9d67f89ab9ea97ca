package verdict

import (
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A place is where goroutines wait, in terms that hold across dumps and formats.
type place struct {
	site stackdump.Frame
	what string
}

func placeOf(k *waitgraph.Bucket) place { return place{k.Site, k.Rule.What} }

// A placeCount is the number of goroutines at a place, and the stretch of samples up to now in which some came and none left.
type placeCount struct {
	count int
	// arrived is set if the sample before had none.
	arrived bool
	// The stretch began at since, with from goroutines. The count rose in so many of its samples.
	since                time.Time
	from, samples, rises int
	// growing is set once it has risen in nearly every sample for the minimum wait.
	growing bool
}

// A Growth is how the number of goroutines at a place has risen. It is zero unless it keeps doing so.
type Growth struct{ From, To, Samples int }

const (
	// minCount is the fewest goroutines whose number means anything.
	minCount = 5
	// minRises is how many samples in which a count rose tell a leak from a burst.
	minRises = 4
)

func (h *History) countPlaces(g *waitgraph.Graph) {
	totals, stayed := map[place]int{}, map[place]int{}
	for _, k := range g.Buckets {
		at, n := placeOf(k), 0
		for _, w := range k.Members {
			if g.HasIDs && w.G.ID != 0 && h.full.tracks[w.G.ID].progress == Stayed {
				n++
			}
		}
		totals[at] += k.Count
		stayed[at] += n
	}
	follows := h.latest != nil && h.latest.Whole() && g.Whole() && h.latest.Classifier.HidesRuntime() == g.Classifier.HidesRuntime()
	counts := make(map[place]placeCount, len(totals))
	for at, count := range totals {
		var p placeCount
		if follows {
			p = h.counts[at]
		}
		arrived := follows && p.count == 0 && !g.Classifier.HidesRuntime()
		left := count < p.count || g.HasIDs && follows && h.latest.HasIDs && stayed[at] < p.count
		p.next(count, left, g.Dump.Time, h.MinWait)
		p.count, p.arrived = count, arrived
		counts[at] = p
	}
	h.counts = counts
}

func (p *placeCount) next(count int, left bool, now time.Time, minWait time.Duration) {
	rose := count > p.count
	if p.samples++; rose {
		p.rises++
	}
	switch {
	case left, p.count == 0, !p.growing && (p.samples-p.rises-1)*4 > p.samples:
		*p = placeCount{since: now, from: count}
	case rose && p.rises >= minRises && count-p.from >= minCount && between(p.since, now) >= minWait:
		p.growing = true
	}
}

// Growth is that of the place where a bucket's goroutines wait.
func (j *Judge) Growth(k *waitgraph.Bucket) Growth {
	if p := j.history.counts[placeOf(k)]; p.growing {
		return Growth{p.from, p.count, p.samples + 1}
	}
	return Growth{}
}

// accumulating reports whether the number of goroutines at w's place keeps growing, and if so for how long it has. Streams,
// subscribers and sleepers add up as clients come.
func (j *Judge) accumulating(w *waitgraph.Wait) (time.Duration, bool) {
	p := j.history.counts[placeOf(w.Bucket)]
	if !p.growing || !j.meantToEnd(w) && (w.Park&(rules.OnChannel|rules.OnCond|rules.OnWaitGroup) == 0 || w.HasTimer() || w.NamedStream()) {
		return 0, false
	}
	return between(p.since, j.Dump.Time), true
}

// A queue is the goroutines that wait at one place for one lock or pool.
type queue struct {
	place
	address uint64
}

func queueOf(w *waitgraph.Wait) queue {
	if w.Rule.Kind == diagnose.Lock {
		return queue{placeOf(w.Bucket), w.LockAddress()}
	}
	return queue{placeOf(w.Bucket), w.G.Arg(w.Anchor)}
}

// servedQueues finds the queues that move. One that leaves a pool's may only have given up, so it must
// be seen further on in the same function.
func servedQueues(then, now *sample) map[queue]bool {
	served := map[queue]bool{}
	for i := range then.Waits {
		before := &then.Waits[i]
		kind := before.Rule.Kind
		if kind != diagnose.Lock && kind != diagnose.PoolWait || before.G.ID == 0 {
			continue
		}
		w := now.Goroutine(before.G.ID)
		switch {
		case w != nil && placeOf(w.Bucket) == placeOf(before.Bucket):
		case kind == diagnose.Lock && (w != nil || now.Whole()),
			w != nil && slices.ContainsFunc(w.Stack.Frames, func(f stackdump.Frame) bool { return f.Func == before.Site.Func }):
			served[queueOf(before)] = true
		}
	}
	return served
}
