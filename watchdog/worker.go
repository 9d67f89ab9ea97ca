package watchdog

import (
	"bytes"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/internal/capture"
)

const (
	// maxNotedWorkers bounds misses.lastRunOn.
	maxNotedWorkers = 4096
	runOnCacheTime  = 100 * time.Millisecond
	minTracebackGap = 10 * time.Millisecond
)

// currentGoroutine costs a traceback where memory is not read. There it is zero unless the run could be
// in a scheduled job's way, and for a job with no schedule whose runs come often enough for that cost to show.
func (j *Job) currentGoroutine() (g capture.Goroutine) {
	if j.wd.noMemory == nil {
		return capture.Current()
	}
	if j.scheduled.Load() != nil || j.wd.anySchedule.Load() && !j.succeededWithin(minTracebackGap) {
		g.ID = idFromTraceback()
	}
	return g
}

func (j *Job) succeededWithin(d time.Duration) bool {
	last := instant(j.lastSuccess.Load())
	return last != 0 && j.wd.now().sub(last) < d
}

func idFromTraceback() uint64 {
	var buf [32]byte
	header := bytes.TrimPrefix(buf[:runtime.Stack(buf[:], false)], []byte("goroutine "))
	digits, _, _ := bytes.Cut(header, []byte(" "))
	id, _ := strconv.ParseUint(string(digits), 10, 64)
	return id
}

// recentWorkers are the goroutines that have run a scheduled job, latest first.
type recentWorkers [4]capture.Goroutine

func (s *scheduledJob) recentWorkers() recentWorkers {
	if workers := s.workers.Load(); workers != nil {
		return *workers
	}
	return recentWorkers{}
}

func (s *scheduledJob) noteWorker(worker capture.Goroutine) {
	if last := s.recentWorkers(); last[0] != worker {
		workers := recentWorkers{worker}
		copy(workers[1:], slices.DeleteFunc(last[:], func(g capture.Goroutine) bool { return g == worker }))
		s.workers.Store(&workers)
	}
}

// blocker returns the run that is known to keep the job from starting, or nil. That is its own run, or
// the one on the goroutine that ran it last, unless another of its workers is free. It needs wd.mu.
func (s *scheduledJob) blocker() *run {
	if own := s.current.Load(); own != nil && !own.flags.has(exempt) {
		return own
	}
	wd, workers := s.job.wd, s.recentWorkers()
	runOn, pool := wd.outermostRuns(), workers[0].Status().Entry
	for _, worker := range workers[1:] {
		// A goroutine that is no worker, such as main, may have run the job once.
		status := worker.Status()
		if worker.ID != 0 && runOn[worker.ID] == nil && (wd.noMemory != nil || status.Alive && status.Entry == pool) {
			return nil
		}
	}
	return runOn[workers[0].ID]
}

// outermostRuns returns the outermost run on each goroutine, as of a moment ago: many jobs may be missed at once.
func (wd *Watchdog) outermostRuns() map[uint64]*run {
	if wd.misses.runOn == nil {
		runOn := map[uint64]*run{}
		for _, r := range wd.runs.filter(func(r *run) bool { return r.goroutine.ID != 0 }) {
			if other := runOn[r.goroutine.ID]; other == nil || r.start < other.start {
				runOn[r.goroutine.ID] = r.run
			}
		}
		wd.misses.runOn = runOn
		wd.after(runOnCacheTime, func(instant) { wd.misses.runOn = nil })
	}
	return wd.misses.runOn
}

// misses is what a watchdog keeps while any job is missing a due run. It is guarded by wd.mu.
type misses struct {
	jobs int
	// latestAt is when the latest was found missing, or zero if none is. It can be read without wd.mu.
	latestAt atomic.Int64
	// lastRunOn has, by goroutine, the last run that was under way then. If the missing job starts on
	// that goroutine, that run held it up, even if the job has never run before.
	lastRunOn map[uint64]endedRun
	runOn     map[uint64]*run // see outermostRuns
}

type endedRun struct {
	job     string
	endedAt instant
}

func (m *misses) add(now instant) {
	m.jobs++
	m.latestAt.Store(int64(now))
}

func (m *misses) remove() {
	if m.jobs--; m.jobs == 0 {
		m.latestAt.Store(0)
		m.lastRunOn = nil
	}
}

func (r *run) noteEndDuringMiss(missedAt instant) {
	r.shard.mu.Lock()
	spansMiss := r.start < missedAt
	r.shard.mu.Unlock()
	if !spansMiss || r.goroutine.ID == 0 {
		return
	}
	wd := r.job.wd
	wd.locked(func(now instant) {
		if wd.misses.lastRunOn == nil || len(wd.misses.lastRunOn) >= maxNotedWorkers {
			wd.misses.lastRunOn = map[uint64]endedRun{}
		}
		wd.misses.lastRunOn[r.goroutine.ID] = endedRun{r.job.name, now}
	})
}
