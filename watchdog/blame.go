package watchdog

import (
	"bytes"
	"runtime"
	"slices"
	"strconv"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

// maxNotedWorkers bounds wd.lastJobOn.
const maxNotedWorkers = 4096

// goroutineID costs a traceback, so only the runs of scheduled jobs pay for it.
func goroutineID() uint64 {
	var buf [32]byte
	header := bytes.TrimPrefix(buf[:runtime.Stack(buf[:], false)], []byte("goroutine "))
	digits, _, _ := bytes.Cut(header, []byte(" "))
	id, _ := strconv.ParseUint(string(digits), 10, 64)
	return id
}

// promote makes worker the latest of the job's workers.
func (s *runStart) promote(worker uint64) {
	if worker == 0 {
		return
	}
	i := slices.Index(s.workers[:], worker)
	if i < 0 {
		i = len(s.workers) - 1
	}
	copy(s.workers[1:i+1], s.workers[:i])
	s.workers[0] = worker
}

// noteWorker remembers the goroutine of a run that was under way when some job was found missing.
// If that job then starts there, this run held it up, even if the job has never run before.
func (wd *Watchdog) noteWorker(r *run, missedAt instant) {
	r.shard.mu.Lock()
	spansMiss := r.start < missedAt
	r.shard.mu.Unlock()
	if !spansMiss {
		return
	}
	worker := goroutineID()
	wd.locked(func(instant) {
		if wd.lastJobOn == nil || len(wd.lastJobOn) >= maxNotedWorkers {
			wd.lastJobOn = map[uint64]workerNote{}
		}
		wd.lastJobOn[worker] = workerNote{r.job.name, wd.now()}
	})
}

type workerNote struct {
	job     string
	endedAt instant
}

func (wd *Watchdog) askWhoIsInTheWay(c *calendar, now instant) {
	q := &request{purpose: forMiss, miss: c}
	if wd.runs.len() == 0 {
		c.reportMissed(q)
		return
	}
	wd.inspector.ask(q, now)
}

// blame finds the run in the way of each missed job among the requests. It takes evidence: the job's
// own run is still there, or the goroutine that ran it last is inside another run.
// Only runs that began before the given time count. The dump may be nil.
func (wd *Watchdog) blame(requests []*request, dump *stackdump.Dump, before instant) {
	var crew *crew
	for _, q := range requests {
		if q.miss == nil {
			continue
		}
		if crew == nil {
			crew = musterCrew(wd.runs.all(), dump, before)
		}
		if blocker := crew.inTheWayOf(q.miss); blocker != q.run {
			q.run, q.seen = blocker, diagnose.RunFinding{}
		}
	}
}

// A crew is who is doing what.
type crew struct {
	oldestOf map[*Job]*run
	// workers has the outermost run on each goroutine, or nil for one that is alive and in none.
	workers map[uint64]*run
	// entries has the function that each goroutine began in, which the workers of a pool share.
	entries map[uint64]string
}

func musterCrew(live []*run, dump *stackdump.Dump, before instant) *crew {
	c := &crew{oldestOf: map[*Job]*run{}, workers: map[uint64]*run{}, entries: map[uint64]string{}}
	older := func(a, b *run) *run {
		if a == nil || (b != nil && b.start < a.start) {
			return b
		}
		return a
	}
	byID := map[uint64]*run{}
	for _, r := range live {
		if r.start > before {
			continue
		}
		byID[r.id] = r
		c.oldestOf[r.job] = older(c.oldestOf[r.job], r)
		if r.goroutine != 0 {
			c.workers[r.goroutine] = older(c.workers[r.goroutine], r)
		}
	}
	if dump == nil || dump.Format != stackdump.Traceback {
		return c
	}
	for i := range dump.Goroutines {
		g := &dump.Goroutines[i]
		outermost := c.workers[g.ID]
		for depth, frame := range g.Stack.Frames {
			if frame.Func == diagnose.RunFunc {
				outermost = older(outermost, byID[g.Arg(depth)])
			}
		}
		c.workers[g.ID] = outermost
		if frames := g.Stack.Frames; len(frames) > 0 {
			c.entries[g.ID] = frames[len(frames)-1].Func
		}
	}
	return c
}

func (c *crew) inTheWayOf(missing *calendar) *run {
	if own := c.oldestOf[missing.job]; own != nil && !own.exempt.Load() {
		return own
	}
	start := missing.lastStart.Load()
	if start == nil {
		return nil
	}
	last := start.workers[0]
	for _, worker := range start.workers {
		// A goroutine that is no worker, such as main, may have run the job once.
		if r, alive := c.workers[worker]; alive && r == nil && c.entries[worker] == c.entries[last] {
			return nil // one of its workers is free, so the others are not what it waits for
		}
	}
	return c.workers[last]
}
