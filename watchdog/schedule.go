package watchdog

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/internal/panics"
)

// maxCountedDues bounds the calls of Next in one count. The rest are counted the next time.
const maxCountedDues = 100_000

// A calendar watches that the due runs of one scheduled job start. It has a timer of its own, so a
// Schedule that is slow or panics holds up no other job.
type calendar struct {
	job       *Job
	lastStart atomic.Pointer[runStart]
	lastEnd   atomic.Pointer[runEnd]
	current   atomic.Pointer[run] // the latest, while it is under way
	late      atomic.Bool         // a due run is missing, so the next start is news

	// mu guards the comparison with the schedule, which calls the user's Schedule and so is never done under wd.mu.
	// It is taken before wd.mu.
	mu           sync.Mutex
	schedule     Schedule
	maxLate      time.Duration
	anchor       moment    // the due times follow from it
	seen         *runStart // the last start that the anchor took account of
	due          time.Time // the first after the anchor
	uncounted    time.Time // the first that is not in missed
	missed       int       // since the anchor
	timer        *time.Timer
	wakeAt       instant
	excusedUntil instant // nothing is missed before this
	stopped      atomic.Bool

	// Guarded by wd.mu.
	miss *missAlarm
}

type runStart struct {
	at moment
	// workers are the goroutines that have run the job, latest first.
	workers [4]capture.Goroutine
}

type runEnd struct {
	at time.Time
	// incident is the one that the run was reported in, and panicked says where it panicked. Either may be nil.
	incident *incident.Incident
	panicked *diagnose.Finding
}

// followSchedule starts, changes or ends the job's calendar to match its spec, or else its Every.
func (j *Job) followSchedule() {
	c, spec := j.calendar.Load(), j.spec.Load()
	schedule := spec.Schedule
	if ticks := j.loop.Load(); schedule == nil && ticks != nil {
		schedule = ticks
	}
	if schedule == nil {
		if c != nil {
			j.wd.locked(func(instant) { j.unfollow("it no longer has a schedule") })
		}
		return
	}
	if c == nil {
		j.wd.locked(func(instant) {
			if c = j.calendar.Load(); c == nil && !j.closed && !j.wd.closed.Load() {
				c = &calendar{job: j}
				c.timer = time.AfterFunc(time.Hour, func() { c.update(nil) })
				j.calendar.Store(c)
			}
		})
	}
	if c != nil {
		c.update(func(now moment) {
			first := c.schedule == nil
			c.schedule, c.maxLate = schedule, spec.MaxLate
			if first || !dueAfter(c.schedule, c.anchor.wall).Equal(c.due) {
				c.anchorAt(now)
				j.wd.locked(func(instant) { c.clearMiss("its schedule has changed") })
			}
		})
	}
}

// unfollow needs wd.mu.
func (j *Job) unfollow(why string) {
	if c := j.calendar.Swap(nil); c != nil {
		c.stopped.Store(true)
		c.timer.Stop()
		c.clearMiss(why)
	}
}

// PassOver says that the run now due belongs to another replica, so that it is not reported as missed.
func (j *Job) PassOver() {
	if c := j.calendar.Load(); c != nil {
		c.started(capture.Goroutine{})
	}
}

// started notes that the scheduler has done its part, on the given goroutine if it was here.
func (c *calendar) started(worker capture.Goroutine) {
	start := &runStart{at: c.job.wd.moment()}
	if last := c.lastStart.Load(); last != nil {
		start.workers = last.workers
	}
	start.promote(worker)
	c.lastStart.Store(start)
	if c.late.Load() {
		c.update(nil)
	}
}

// ended notes a run's end, which may be why the next is missed.
func (c *calendar) ended(r *run, p *reportedPanic) {
	end := &runEnd{at: c.job.wd.wall().Round(0), incident: r.reportedIn()}
	if p != nil {
		end.incident, end.panicked = p.incident, p.finding
	}
	c.lastEnd.Store(end)
	c.current.CompareAndSwap(r, nil)
}

// update applies change, then compares the schedule with the starts and sets the timer.
func (c *calendar) update(change func(now moment)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wd := c.job.wd
	err := panics.CatchError(func() error {
		now := wd.moment()
		if change != nil {
			change(now)
		}
		if c.schedule != nil && !c.stopped.Load() {
			c.compare(now)
		}
		return nil
	})
	if err != nil && !c.job.warned.Swap(true) {
		wd.warn(c.job.name, fmt.Sprintf("the Schedule of job %q failed, so missed runs are not reported", c.job.name), err)
	}
}

func (c *calendar) compare(now moment) {
	if start := c.lastStart.Load(); start != c.seen {
		c.seen = start
		if c.late.Load() {
			c.resume(start)
		}
		if start.at.mono >= c.anchor.mono {
			c.anchorAt(start.at)
		}
	}
	if c.due.IsZero() || c.late.Load() {
		return
	}
	agreed := c.anchor.agreedTime(now)
	wait := c.due.Add(c.maxLate).Sub(agreed)
	if frozen := now.mono.sub(c.wakeAt); wait <= 0 && frozen > freezeThreshold {
		// The scheduler has had no more chance to act than this timer, and may skip to the next due time.
		skip := min(frozen, next(c.schedule, now.wall).Sub(now.wall))
		c.excusedUntil = now.mono.add(c.maxLate).add(max(skip, 0))
	} else if wait <= 0 && c.wakeAt != c.excusedUntil {
		// A freeze may have ended only just after the limit, so the scheduler gets this timer's delay, once.
		c.excusedUntil = now.mono.add(frozen)
	}
	if wait = max(wait, c.excusedUntil.sub(now.mono)); wait > 0 {
		c.wakeAt = now.mono.add(wait)
		c.timer.Reset(wait)
		return
	}
	c.late.Store(true)
	if c.lastStart.Load() != c.seen { // it started just now, and may not have seen late
		c.compare(now)
		return
	}
	c.raise(now, now.mono.add(c.due.Sub(agreed)))
}

func (c *calendar) anchorAt(at moment) {
	c.anchor, c.due = at, dueAfter(c.schedule, at.wall)
	c.uncounted, c.missed = c.due, 0
	c.late.Store(false)
}

// dueAfter is the first due time that a start at t does not answer.
func dueAfter(s Schedule, t time.Time) time.Time {
	due := next(s, t)
	if early := due.Sub(t); !due.IsZero() && early < time.Second {
		// A scheduler on another clock may fire a little before the due time.
		if following := next(s, due); early < following.Sub(due)/10 {
			return following
		}
	}
	return due
}

// next is Next, with a schedule that does not advance taken to have ended.
func next(s Schedule, t time.Time) time.Time {
	if due := s.Next(t); due.After(t) {
		return due
	}
	return time.Time{}
}

// countMissed brings missed up to date, leaving out the last few due times.
func (c *calendar) countMissed(now moment, except int) {
	n, until := 0, c.anchor.agreedTime(now)
	for ; !c.uncounted.IsZero() && !c.uncounted.After(until) && n < maxCountedDues; n++ {
		c.uncounted = next(c.schedule, c.uncounted)
	}
	n = max(n-except, 0)
	c.missed += n
	c.job.missedTotal.Add(int64(n))
}
