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

// A placeCount is the number of goroutines at a place, over the samples.
type placeCount struct {
	count int
	// arrived is set if the sample before had none.
	arrived bool
	// first is the count of so many samples ago, and fell is set if it has dropped since.
	first, samples int
	fell           bool
	growth         growth
}

// A growth is a stretch of samples in which goroutines came to a place and none left.
type growth struct {
	since                time.Time
	from, samples, rises int
	// proven is set once it has risen in nearly every sample for the minimum wait.
	proven bool
}

// A Trend is how the number of goroutines at a place has changed. It is zero if that says nothing.
type Trend struct {
	First, Last, Samples int
	Growing, Shrinking   bool
}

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
		p := placeCount{first: count}
		if follows {
			p = h.counts[at]
			p.arrived, p.fell, p.samples = p.count == 0 && !g.Classifier.HidesRuntime(), p.fell || count < p.count, max(p.samples, 1)
		}
		left := count < p.count || g.HasIDs && follows && h.latest.HasIDs && stayed[at] < p.count
		p.growth.next(p.count, count, left, g.Dump.Time, h.MinWait)
		p.count, p.samples = count, p.samples+1
		counts[at] = p
	}
	h.counts = counts
}

func (g *growth) next(before, count int, left bool, now time.Time, minWait time.Duration) {
	g.samples++
	if count > before {
		g.rises++
	}
	switch {
	case left, before == 0, !g.proven && (g.samples-g.rises-1)*4 > g.samples:
		*g = growth{since: now, from: count}
	case g.rises >= minRises && count-g.from >= minCount && count > before && between(g.since, now) >= minWait:
		g.proven = true
	}
}

// Trend compares the samples at the place where a bucket's goroutines wait.
func (j *Judge) Trend(k *waitgraph.Bucket) Trend {
	p := j.history.counts[placeOf(k)]
	if p.growth.proven {
		return Trend{First: p.growth.from, Last: p.count, Samples: p.growth.samples + 1, Growing: true}
	}
	if p.samples < 2 || max(p.first, p.count) < minCount {
		return Trend{}
	}
	return Trend{First: p.first, Last: p.count, Samples: p.samples, Growing: !p.fell && p.count > p.first, Shrinking: p.count*10 < p.first*9}
}

// accumulating reports whether the number of goroutines at w's place keeps growing, and if so for how long it has. Streams,
// subscribers and sleepers add up as clients come.
func (j *Judge) accumulating(w *waitgraph.Wait) (time.Duration, bool) {
	g := j.history.counts[placeOf(w.Bucket)].growth
	if !g.proven || !j.meantToEnd(w) && (w.Park&(rules.OnChannel|rules.OnCond|rules.OnWaitGroup) == 0 || w.HasTimer() || w.NamedStream()) {
		return 0, false
	}
	return between(g.since, j.Dump.Time), true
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
