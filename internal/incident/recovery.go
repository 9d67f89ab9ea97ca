package incident

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

const (
	// After a success, a job needs at least some times as long as a troubled run took to count as well.
	settleFactor, minSettle, maxSettle = 5, 2 * time.Second, time.Minute
	// With no success, it takes this long, or some times the longest gap between troubled runs.
	minQuiet, gapFactor = 20 * time.Minute, 3
)

// A hold is why an incident stays open with no run under way.
type hold uint8

const (
	notHeld hold = iota
	// mayRecur follows runs that were late and succeeded, in a job that is about to run again.
	mayRecur
	// untilWell follows runs that were cut short or failed, or trouble that has come back.
	untilWell
)

// recovery is how far an incident's job is from being well again.
type recovery struct {
	hold      hold
	troubleAt time.Time
	successAt time.Time // the first since troubleAt
	runLength time.Duration
	// relapsed is set once trouble has come back after the job had settled.
	relapsed bool
	// allClear is the Resumed that is owed, if its Type is set.
	allClear report.Event
}

// Succeeded says that a run of the job has succeeded in time. It need be said only once after each trouble.
func (t *Tracker) Succeeded(job string, now time.Time) {
	h := t.jobs[job]
	if h == nil {
		return
	}
	h.succeeded = true
	for _, inc := range h.open {
		if inc.successAt.IsZero() {
			inc.successAt = now
			inc.wake(now)
		}
	}
}

// Retire says that the job will not run again here, so that its incidents end with their runs.
func (t *Tracker) Retire(job, why string, now time.Time) {
	for _, inc := range t.Of(job) {
		inc.release(why)
		inc.successAt = now // None is to be waited for.
		inc.wake(now)
	}
}

// Subsided reports whether the job seems well, so that the incident is open only in case its trouble comes back.
func (inc *Incident) Subsided(now time.Time) bool {
	return inc.isIdle() && !inc.relapsed && inc.hasSettled(now)
}

func (inc *Incident) isIdle() bool {
	return inc.running == 0 && !inc.missed.active && !inc.refused.active
}

func (inc *Incident) hasSettled(now time.Time) bool {
	return !inc.successAt.IsZero() && now.Sub(inc.troubleAt) >= inc.settleTime()
}

func (inc *Incident) settleTime() time.Duration {
	return min(max(settleFactor*min(inc.runLength, maxSettle), minSettle), maxSettle)
}

func (inc *Incident) noteTrouble(e report.Event) {
	inc.history.noteTrouble(inc.tracker.runs(), e.Elapsed, e.Time)
	inc.relapsed = inc.relapsed || inc.hasSettled(e.Time)
	inc.runLength = max(inc.runLength, e.Elapsed)
	if inc.history.cleared || inc.hold == mayRecur {
		inc.hold = untilWell
	}
	inc.restartRecovery(e.Time)
}

// isLikelyToRecur reports whether runs that were late are likely to be the first of many.
// A single late request shows nothing of the next, so its end is the all-clear.
func (inc *Incident) isLikelyToRecur() bool {
	return inc.Gravest() == report.Overrun &&
		(inc.runs > 1 && inc.history.wellFor > inc.settleTime() || inc.tracker.runs().DueWithin(inc.Job(), maxFirstWait))
}

func (inc *Incident) holdOpen(why hold, now time.Time) {
	inc.hold = why
	inc.restartRecovery(now)
}

func (inc *Incident) restartRecovery(now time.Time) {
	inc.updated, inc.troubleAt, inc.successAt = now, now, time.Time{}
	inc.history.troubleAt, inc.history.succeeded = now, false
}

// review stops waiting for a job that is well. It returns when to look again, if there is a time.
func (inc *Incident) review(now time.Time) time.Time {
	if inc.hold != notHeld {
		at, why := inc.wellAt()
		if at.After(now) || why == "" {
			return at
		}
		inc.release(why)
	}
	// The job takes runs again, and they succeed, though old ones still hang, perhaps for ever.
	if inc.running > 0 && inc.allClear.Type != "" && !inc.successAt.IsZero() && !inc.missed.active && !inc.refused.active {
		inc.sendAllClear(now)
	}
	return time.Time{}
}

// wellAt is when the job will count as well if there is no more trouble, and why. It has no reason if it never will.
func (inc *Incident) wellAt() (at time.Time, why string) {
	h := inc.history
	switch {
	case h.transient:
		return inc.troubleAt, "too many jobs are in trouble to wait for this one"
	case !inc.successAt.IsZero():
		return inc.troubleAt.Add(max(inc.settleTime(), h.relapseWait())), inc.tracker.wellAgain()
	case inc.tracker.runs().Scheduled(h.job):
		return time.Time{}, ""
	}
	quiet := max(minQuiet, gapFactor*h.idleGap)
	return inc.troubleAt.Add(quiet), "it has been quiet for " + words.Roughly(quiet)
}

func (inc *Incident) release(why string) {
	if inc.hold == notHeld {
		return
	}
	inc.hold = notHeld
	if inc.running > 0 && inc.allClear.Type == "" {
		return // The end of the last of them is the all-clear.
	}
	e := &inc.allClear
	e.Type, e.Count = report.Resumed, cmp.Or(e.Count, inc.runs)
	e.Summary = fmt.Sprintf("job %q is over its incident of %s: %s", inc.Job(), inc.tracker.plural(max(inc.runs, e.Count)), why)
}

// end closes the incident. Unless a Resumed is owed, the end of its last run is the all-clear.
func (inc *Incident) end(now time.Time) {
	if inc.allClear.Type == "" {
		inc.send(now, true)
	} else {
		inc.sendAllClear(now)
	}
	inc.history.cleared = true
	inc.tracker.close(inc)
}

func (inc *Incident) sendAllClear(now time.Time) {
	inc.reportTotals(now, inc.allClear.Count)
	inc.send(now, false)
	e := inc.allClear
	e.Time, e.Remaining, e.Finding = now, inc.running, cmp.Or(e.Finding, inc.finding)
	inc.tracker.Post(inc.complete(e))
	inc.allClear = report.Event{}
	clear(inc.told)
}
