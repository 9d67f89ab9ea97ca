package watchdog

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// maxCountedDues bounds the calls of Next in one count. The rest are counted the next time.
const maxCountedDues = 100_000

// A calendar watches that the due runs of one scheduled job start. It has a timer of its own, so a
// Schedule that is slow or panics holds up no other job.
type calendar struct {
	job       *Job
	lastStart atomic.Pointer[runStart]
	late      atomic.Bool // a due run is missing, so the next start is news

	// mu guards the reckoning, which calls the user's Schedule and so is never done under wd.mu.
	// It is taken before wd.mu.
	mu        sync.Mutex
	spec      *Spec
	anchor    moment    // the due times follow from it
	seen      *runStart // the last start that the anchor took account of
	due       time.Time // the first after the anchor
	uncounted time.Time // the first that is not in missed
	timer     *time.Timer
	wakeAt    instant
	thawUntil instant // nothing is missed before this
	stopped   atomic.Bool

	// Guarded by wd.mu.
	miss *missAlarm
}

type runStart struct {
	at moment
	// workers are the goroutines that have run the job, latest first.
	workers [4]uint64
}

// follow starts, changes or ends the job's calendar to match a new spec.
func (j *Job) follow(spec *Spec) {
	c := j.calendar.Load()
	if spec.Schedule == nil {
		if c != nil {
			j.wd.locked(func(instant) { j.unfollow("it no longer has a schedule") })
		}
		return
	}
	if c == nil {
		j.wd.locked(func(instant) {
			if c = j.calendar.Load(); c == nil && !j.closed && !j.wd.closed.Load() {
				c = &calendar{job: j}
				c.timer = time.AfterFunc(time.Hour, func() { c.reckon(nil) })
				j.calendar.Store(c)
			}
		})
	}
	if c != nil {
		c.reckon(func(now moment) {
			first := c.spec == nil
			c.spec = spec
			if first || !dueAfter(c.spec.Schedule, c.anchor.wall).Equal(c.due) {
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
		c.started(0)
	}
}

// started notes that the scheduler has done its part, on the given goroutine if it was here.
func (c *calendar) started(worker uint64) {
	start := &runStart{at: c.job.wd.moment()}
	if last := c.lastStart.Load(); last != nil {
		start.workers = last.workers
	}
	start.promote(worker)
	c.lastStart.Store(start)
	if c.late.Load() {
		c.reckon(nil)
	}
}

// reckon applies change, then compares the schedule with the starts and sets the timer.
func (c *calendar) reckon(change func(now moment)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wd := c.job.wd
	err := contain(func() error {
		now := wd.moment()
		if change != nil {
			change(now)
		}
		if c.spec != nil && !c.stopped.Load() {
			c.compare(now)
		}
		return nil
	})
	if err != nil && !c.job.warned.Swap(true) {
		wd.warn(c.job.name, fmt.Sprintf("the Schedule of job %q failed, so missed runs are not reported: %v", c.job.name, err))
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
	wait := c.due.Add(c.spec.MaxLate).Sub(agreed)
	if frozen := now.mono.sub(c.wakeAt); wait <= 0 && frozen > freezeThreshold {
		// The scheduler has had no more chance to act than this timer, and may skip to the next due time.
		skip := min(frozen, next(c.spec.Schedule, now.wall).Sub(now.wall))
		c.thawUntil = now.mono.add(c.spec.MaxLate).add(max(skip, 0))
	} else if wait <= 0 && c.wakeAt != c.thawUntil {
		// A freeze may have ended only just after the limit, so the scheduler gets this timer's delay, once.
		c.thawUntil = now.mono.add(frozen)
	}
	if wait = max(wait, c.thawUntil.sub(now.mono)); wait > 0 {
		c.wakeAt = now.mono.add(wait)
		c.timer.Reset(wait)
		return
	}
	c.late.Store(true)
	if c.lastStart.Load() != c.seen { // it started just now, and may not have seen late
		c.compare(now)
		return
	}
	c.raise(c.countDues(now), now.mono.add(c.due.Sub(agreed)))
}

func (c *calendar) anchorAt(at moment) {
	c.anchor, c.due = at, dueAfter(c.spec.Schedule, at.wall)
	c.uncounted = c.due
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

// countDues counts the due times that have come since it last counted.
func (c *calendar) countDues(now moment) (n int) {
	until := c.anchor.agreedTime(now)
	for ; !c.uncounted.IsZero() && !c.uncounted.After(until) && n < maxCountedDues; n++ {
		c.uncounted = next(c.spec.Schedule, c.uncounted)
	}
	return n
}
