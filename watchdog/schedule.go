package watchdog

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/schedule"
)

// A scheduledJob is the part of a job that it has only while its runs are due on a schedule.
type scheduledJob struct {
	job     *Job
	watcher *schedule.Watcher
	workers atomic.Pointer[recentWorkers]
	current atomic.Pointer[run] // the latest, while it is under way
	// lastTrouble is nil unless the last run to end was overdue or panicked.
	lastTrouble atomic.Pointer[trouble]

	// Guarded by wd.mu.
	state schedule.State
	miss  *missAlarm
}

// followSchedule starts, changes or ends the watch on the job's schedule to match its spec, or else its Every.
func (j *Job) followSchedule() {
	s, spec := j.scheduled.Load(), j.spec.Load()
	plan := schedule.Plan{Schedule: spec.Schedule, MaxLate: spec.MaxLate}
	if ticks := j.ticks.Load(); plan.Schedule == nil && ticks != nil {
		plan.Schedule = ticks
	}
	switch {
	case plan.Schedule == nil && s != nil:
		j.wd.locked(func(instant) { j.unschedule("it no longer has a schedule") })
		return
	case plan.Schedule != nil && s == nil:
		j.wd.locked(func(instant) {
			if s = j.scheduled.Load(); s == nil && !j.closed && !j.wd.closed.Load() {
				s = &scheduledJob{job: j}
				s.watcher = schedule.NewWatcher(j.wd.wall, s.changed, s.failed)
				j.scheduled.Store(s)
			}
		})
	}
	if s != nil {
		s.watcher.Follow(plan)
	}
}

// unschedule needs wd.mu.
func (j *Job) unschedule(why string) {
	if s := j.scheduled.Swap(nil); s != nil {
		s.watcher.Stop()
		s.clearMiss(why)
	}
}

// PassOver says that the run now due belongs to another replica, so that it is not reported as missed.
func (j *Job) PassOver() {
	if s := j.scheduled.Load(); s != nil {
		s.watcher.Started()
	}
}

func (s *scheduledJob) started(worker capture.Goroutine) {
	s.noteWorker(worker)
	s.watcher.Started()
}

// overdue notes that a run is. It needs wd.mu.
func (s *scheduledJob) overdue() {
	if s.job.isTicking() {
		s.watcher.Skipping()
	} else {
		s.watcher.Wake() // so that isDueWithin has its answer when the run ends
	}
}

// isDueWithin reports whether the job's next run is known to be. It needs wd.mu.
func (s *scheduledJob) isDueWithin(d time.Duration) bool {
	if ticks := s.job.ticks.Load(); ticks != nil {
		return ticks.Next(s.job.wd.lockedAt).Sub(s.job.wd.lockedAt) <= d
	}
	return !s.watcher.HasNewStart() && !s.state.NextDue.IsZero() && s.state.NextDue.Sub(s.job.wd.lockedAt) <= d
}

// ended notes a run's end, which may be why the next is missed.
func (s *scheduledJob) ended(r *run, t trouble) {
	if t == (trouble{}) {
		s.lastTrouble.Store(nil)
	} else {
		s.lastTrouble.Store(new(t))
	}
	s.watcher.Ended()
	s.current.CompareAndSwap(r, nil)
}

// changed raises, updates or clears the missed alarm.
func (s *scheduledJob) changed(state schedule.State) {
	s.job.wd.locked(func(now instant) {
		if s.job.scheduled.Load() != s {
			return
		}
		s.state = state
		s.job.missedTotal += state.NewlyMissed
		switch state.Phase {
		case schedule.Late:
			s.updateMiss(now)
		case schedule.StartedLate:
			s.resume()
		case schedule.OnTime:
			s.clearMiss("its schedule has changed")
		}
	})
}

func (s *scheduledJob) failed(err error) {
	if j := s.job; !j.warned.Swap(true) {
		j.wd.warn(j.name, fmt.Sprintf("the Schedule of job %q failed, so missed runs are not reported", j.name), err)
	}
}
