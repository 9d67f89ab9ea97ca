package schedule

import "time"

const (
	// freezeThreshold is how late a timer must be to show that the process was frozen.
	freezeThreshold = 200 * time.Millisecond
	// maxCounted bounds the calls of Next in one count. The rest are counted the next time.
	maxCounted = 100_000
)

// A Phase says whether a job is keeping to its plan.
type Phase uint8

// The phases. StartedLate is reported once, on the way from Late to OnTime.
const (
	OnTime Phase = iota
	Late
	StartedLate
)

// A State is the outcome of a comparison.
type State struct {
	Phase Phase
	// NextDue is the first due time since the last start. It is in the past while that run has not started.
	NextDue time.Time
	// Missed counts the due runs since the last start, and NewlyMissed those that no earlier State had.
	Missed, NewlyMissed int
	// Delay is how long ago NextDue was, in the phase Late.
	Delay time.Duration
	// Spanned is set in that phase while each due time that is too late came before the last run's end.
	Spanned bool
}

// A moment is one time, read from the wall clock and from the monotonic clock.
type moment struct{ wall, mono time.Time }

func (w *Watcher) now() moment { return moment{w.wall().Round(0), time.Now()} }

// agreedTime is the wall time that both clocks agree has come, counting from m. They differ after a
// sleep or a step, and a scheduler may be waiting on either.
func (m moment) agreedTime(now moment) time.Time {
	return m.wall.Add(min(now.wall.Sub(m.wall), now.mono.Sub(m.mono)))
}

// A comparisonState is what one comparison leaves for the next.
type comparisonState struct {
	followed   *Plan
	seenStart  *moment
	anchor     moment    // the due times follow from it
	due        time.Time // the first after the anchor
	uncounted  time.Time // the first that is not in missed
	missed     int       // since the anchor
	unreported int       // missed, and not yet reported

	wakeAt       time.Time
	excusedUntil time.Time // nothing is late before this
}

// compare brings the comparisonState up to date, reports it, and sets the timer.
func (w *Watcher) compare() {
	plan := w.plan.Load()
	from := w.skippingFrom.Load() // before lastStart, so that it is not the later
	start := w.lastStart.Load()
	if plan == nil || w.stopped.Load() {
		return
	}
	now := w.now()
	if last := w.followed; plan != last {
		w.followed = plan
		if last == nil || !w.dueAfter(w.anchor.wall).Equal(w.due) {
			w.anchorAt(now)
		}
	}
	skipped := from != nil && from != start
	if skipped {
		w.noteStart(from, false)
		w.skippingFrom.CompareAndSwap(from, nil)
	}
	w.noteStart(start, skipped)
	if !w.due.IsZero() && !w.late.Load() {
		if wait := w.timeLeft(now); wait > 0 {
			w.wakeAt = now.mono.Add(wait)
			w.timer.Reset(wait)
		} else {
			w.late.Store(true)
		}
	}
	if w.late.Load() && w.lastStart.Load() != start { // It has started just now, and may not have seen late.
		w.compare()
		return
	}
	w.reportAt(now)
	w.reportedStart.Store(start)
}

// noteStart counts the runs that were missed before a start, and then counts from that start.
func (w *Watcher) noteStart(start *moment, skipped bool) {
	if start == w.seenStart {
		return
	}
	if skipped || w.late.Load() {
		w.count(*start, 1) // The last of them is the one that has started.
		w.report(State{Phase: StartedLate})
	}
	if !start.mono.Before(w.anchor.mono) {
		w.anchorAt(*start)
	}
	w.seenStart = start
}

func (w *Watcher) anchorAt(at moment) {
	w.anchor, w.due = at, w.dueAfter(at.wall)
	w.uncounted, w.missed = w.due, 0
	w.late.Store(false)
}

// timeLeft is how long the due run still has to start.
func (w *Watcher) timeLeft(now moment) time.Duration {
	maxLate := w.followed.MaxLate
	left := w.due.Add(maxLate).Sub(w.anchor.agreedTime(now))
	switch frozen := now.mono.Sub(w.wakeAt); {
	case left > 0 || frozen < 0:
	case frozen > freezeThreshold:
		// The scheduler has had no more chance to act than this timer, and may skip to the next due time.
		skip := min(frozen, w.next(now.wall).Sub(now.wall))
		w.excusedUntil = now.mono.Add(maxLate).Add(max(skip, 0))
	case !w.wakeAt.Equal(w.excusedUntil):
		// A freeze may have ended only just after the limit, so the scheduler gets this timer's delay, once.
		w.excusedUntil = now.mono.Add(frozen)
	}
	return max(left, w.excusedUntil.Sub(now.mono))
}

func (w *Watcher) reportAt(now moment) {
	if w.isCounting() {
		w.count(now, 0)
	}
	if !w.late.Load() {
		w.report(State{Phase: OnTime})
		return
	}
	end := w.lastEnd.Load()
	spanned := end != nil && end.wall.After(w.due) && now.wall.Before(w.next(end.wall).Add(w.followed.MaxLate))
	w.report(State{Phase: Late, Delay: w.anchor.agreedTime(now).Sub(w.due), Spanned: spanned})
}

func (w *Watcher) report(s State) {
	s.NextDue, s.Missed, s.NewlyMissed, w.unreported = w.due, w.missed, w.unreported, 0
	w.changed(s)
}

// count adds the runs that were due by now to missed, but for the last few.
func (w *Watcher) count(now moment, except int) {
	n, until := 0, w.anchor.agreedTime(now)
	for ; !w.uncounted.IsZero() && !w.uncounted.After(until) && n < maxCounted; n++ {
		w.uncounted = w.next(w.uncounted)
	}
	n = max(n-except, 0)
	w.missed += n
	w.unreported += n
}

// dueAfter is the first due time that a start at t does not answer.
func (w *Watcher) dueAfter(t time.Time) time.Time {
	due := w.next(t)
	if early := due.Sub(t); !due.IsZero() && early < time.Second {
		// A scheduler on another clock may fire a little before the due time.
		if following := w.next(due); early < following.Sub(due)/10 {
			return following
		}
	}
	return due
}

// next is Next, with a schedule that does not advance taken to have ended.
func (w *Watcher) next(t time.Time) time.Time {
	if due := w.followed.Schedule.Next(t); due.After(t) {
		return due
	}
	return time.Time{}
}
