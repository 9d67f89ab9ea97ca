package watchdog

import (
	"sync"
	"sync/atomic"
	"time"
)

// The monitor wakes at least this often while runs are under way, because waking late is the only
// sign that the process was frozen. It keeps the quicker pace within soon of a check.
const (
	slowPace  = time.Second
	quickPace = 100 * time.Millisecond
	soon      = 10 * time.Second
	// freezeThreshold is how late a wake must be to count as a freeze: a paused VM, a stopped process.
	freezeThreshold = 200 * time.Millisecond
)

// A monitorTimer is the one timer that all runs share.
type monitorTimer struct {
	clock  *clock
	wakeAt atomic.Int64 // an instant; written under mu

	mu          sync.Mutex
	timer       *time.Timer
	frozen      time.Duration // not yet credited to the runs
	justResumed bool          // the last wake was from a freeze
}

func (m *monitorTimer) init(c *clock, wake func()) {
	m.clock = c
	m.timer = time.AfterFunc(time.Hour, wake)
	m.stop()
}

// setFor makes sure that the monitor wakes in time for a check at checkAt.
func (m *monitorTimer) setFor(now, checkAt instant) {
	if checkAt == never {
		return
	}
	pace := slowPace
	if checkAt.sub(now) < soon {
		pace = quickPace
	}
	at := max(now, min(checkAt, now.add(pace)))
	if at >= instant(m.wakeAt.Load()) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if at < instant(m.wakeAt.Load()) {
		m.wakeAt.Store(int64(at))
		m.timer.Reset(at.sub(m.clock.now()))
	}
}

// woke notes how late the monitor is, and leaves the timer unset.
func (m *monitorTimer) woke() instant {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.clock.now()
	due := instant(m.wakeAt.Swap(int64(never)))
	if due == never {
		return now
	}
	late := now.sub(due)
	wasFrozen := m.justResumed
	if m.justResumed = late > freezeThreshold; m.justResumed {
		m.frozen += late
		// The freeze may have begun at any time since the last wake. A starved host, where every
		// wake is late, gets that benefit of the doubt only once, or its runs would never age.
		if !wasFrozen {
			m.frozen += quickPace
		}
	}
	return now
}

func (m *monitorTimer) takeFrozen() (frozen time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	frozen, m.frozen = m.frozen, 0
	return frozen
}

func (m *monitorTimer) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer.Stop()
	m.wakeAt.Store(int64(never))
}

// checkRuns is what the monitor does when it wakes.
func (wd *Watchdog) checkRuns() {
	// Runs are judged by the time of waking, so that a freeze after it is left to the next wake.
	wokeAt := wd.monitor.woke()
	wd.locked(func(instant) { wd.checkDue(wokeAt) })
}

// checkDue touches only the runs that are due for a check by then, and sets the timer for the next.
func (wd *Watchdog) checkDue(by instant) {
	frozen := wd.monitor.takeFrozen()
	next := never
	var due []*run
	wd.runs.eachShard(func(s *shard) {
		if frozen > 0 {
			s.credit(frozen, wd.now())
		}
		s.dropProxy()
		due = s.takeDue(by, due)
		if len(s.queue) > 0 {
			next = min(next, s.queue[0].checkAt)
		}
	})
	for _, r := range due {
		r.check(by)
	}
	wd.monitor.setFor(wd.now(), next)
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
		} else {
			r.noteProgress(now)
			checkAt = r.wakeFor(checkAt, now)
		}
		s.moveLocked(r, checkAt)
	}
	return due
}

// reschedule sets the next check of a late run.
func (r *run) reschedule() {
	wd := r.job.wd
	checkAt := r.wakeFor(r.nextCheck(), wd.now())
	r.shard.mu.Lock()
	r.shard.moveLocked(r, checkAt)
	r.shard.mu.Unlock()
	wd.monitor.setFor(wd.now(), checkAt)
}
