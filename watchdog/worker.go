package watchdog

import (
	"bytes"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/stuckdump/stuckdump/internal/capture"
)

// maxNotedWorkers bounds misses.lastRunOn.
const maxNotedWorkers = 4096

// currentGoroutine costs a traceback where memory is not read, so there it is zero unless it is needed.
func (wd *Watchdog) currentGoroutine(needed bool) (g capture.Goroutine) {
	if wd.noMemory == nil {
		return capture.Current()
	}
	if needed {
		g.ID = idFromTraceback()
	}
	return g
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

// misses is what a watchdog keeps while any job is missing a due run. It is guarded by wd.mu.
type misses struct {
	jobs int
	// latestAt is when the latest was found missing, or zero if none is. It can be read without wd.mu.
	latestAt atomic.Int64
	// lastRunOn has, by goroutine, the last run that was under way then. If the missing job starts on
	// that goroutine, that run held it up, even if the job has never run before.
	lastRunOn map[uint64]endedRun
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

// noteEndDuringMiss is called on the run's own goroutine.
func (r *run) noteEndDuringMiss(missedAt instant) {
	r.shard.mu.Lock()
	spansMiss := r.start < missedAt
	r.shard.mu.Unlock()
	if !spansMiss {
		return
	}
	wd := r.job.wd
	worker := wd.currentGoroutine(true)
	wd.locked(func(now instant) {
		if wd.misses.lastRunOn == nil || len(wd.misses.lastRunOn) >= maxNotedWorkers {
			wd.misses.lastRunOn = map[uint64]endedRun{}
		}
		wd.misses.lastRunOn[worker.ID] = endedRun{r.job.name, now}
	})
}
