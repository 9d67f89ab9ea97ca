package watchdog

import (
	"sync"
	"sync/atomic"
	"time"
)

// The monitor wakes at least this often while runs are under way, because waking late is the only
// sign that the process was frozen. It keeps the quicker pace within soon of a check.
const (
	slowPatrol  = time.Second
	quickPatrol = 100 * time.Millisecond
	soon        = 10 * time.Second
	// freezeThreshold is how late a wake must be to count as a freeze: a paused VM, a stopped process.
	freezeThreshold = 200 * time.Millisecond
)

// An alarmClock is the one timer that all runs share.
type alarmClock struct {
	clock  *clock
	wakeAt atomic.Int64 // an instant; written under mu

	mu         sync.Mutex
	timer      *time.Timer
	frozen     time.Duration // not yet credited to the runs
	justThawed bool          // the last wake was from a freeze
}

func (a *alarmClock) init(c *clock, ring func()) {
	a.clock = c
	a.timer = time.AfterFunc(time.Hour, ring)
	a.stop()
}

// setFor makes sure that the monitor wakes in time for a check at checkAt.
func (a *alarmClock) setFor(now, checkAt instant) {
	if checkAt == never {
		return
	}
	pace := slowPatrol
	if checkAt.sub(now) < soon {
		pace = quickPatrol
	}
	at := max(now, min(checkAt, now.add(pace)))
	if at >= instant(a.wakeAt.Load()) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if at < instant(a.wakeAt.Load()) {
		a.wakeAt.Store(int64(at))
		a.timer.Reset(at.sub(a.clock.now()))
	}
}

// woke notes how late the monitor is, and leaves the alarm unset.
func (a *alarmClock) woke() instant {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.clock.now()
	due := instant(a.wakeAt.Swap(int64(never)))
	if due == never {
		return now
	}
	late := now.sub(due)
	wasFrozen := a.justThawed
	if a.justThawed = late > freezeThreshold; a.justThawed {
		a.frozen += late
		// The freeze may have begun at any time since the last wake. A starved host, where every
		// wake is late, gets that benefit of the doubt only once, or its runs would never age.
		if !wasFrozen {
			a.frozen += quickPatrol
		}
	}
	return now
}

func (a *alarmClock) takeFrozen() (frozen time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	frozen, a.frozen = a.frozen, 0
	return frozen
}

func (a *alarmClock) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timer.Stop()
	a.wakeAt.Store(int64(never))
}

// patrol is the monitor.
func (wd *Watchdog) patrol() {
	// Runs are judged by the time of waking, so that a freeze after it is left to the next patrol.
	wokeAt := wd.alarm.woke()
	wd.locked(func(instant) { wd.checkDue(wokeAt) })
}

// checkDue touches only the runs that are due for a check by then, and sets the alarm for the next.
func (wd *Watchdog) checkDue(by instant) {
	frozen := wd.alarm.takeFrozen()
	next := never
	var due []*run
	wd.runs.eachShard(func(s *shard) {
		if frozen > 0 {
			s.credit(frozen, wd.now())
		}
		due = s.takeDue(by, due)
		if len(s.queue) > 0 {
			next = min(next, s.queue[0].checkAt)
		}
	})
	for _, r := range due {
		wd.check(r, by)
	}
	wd.alarm.setFor(wd.now(), next)
}

// credit gives the runs back the time for which the process was frozen.
func (s *shard) credit(frozen time.Duration, now instant) {
	for _, r := range s.queue {
		r.start = min(r.start.add(frozen), now)
		if beat := r.lastBeat.Load(); beat != 0 {
			r.lastBeat.CompareAndSwap(beat, int64(min(instant(beat).add(frozen), now)))
		}
	}
}

// takeDue appends the runs that need attention, and marks them so that they cannot leave unseen.
func (s *shard) takeDue(now instant, due []*run) []*run {
	for len(s.queue) > 0 && s.queue[0].checkAt <= now {
		r := s.queue[0]
		checkAt := r.nextCheck() // a heartbeat or a credit may have put it off
		if checkAt <= now {
			r.notice()
			due = append(due, r)
			checkAt = never
		}
		s.moveLocked(r, checkAt)
	}
	return due
}

// reschedule sets the next check of a run in trouble.
func (wd *Watchdog) reschedule(r *run) {
	checkAt := r.nextCheck()
	r.shard.mu.Lock()
	r.shard.moveLocked(r, checkAt)
	r.shard.mu.Unlock()
	wd.alarm.setFor(wd.now(), checkAt)
}
