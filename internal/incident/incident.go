package incident

import (
	"container/heap"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
)

// Reminders come after gaps that double.
const firstReminder, lastReminder = time.Minute, 15 * time.Minute

// gravity lists the alarms that can stand for an incident, the gravest last.
var gravity = []report.EventType{report.Slow, report.Shedding, report.Missed, report.Failed, report.Unfinished, report.Overrun}

// An Incident is one job stuck in one way, for as long as that goes on.
//
// Its methods take events that have a Time, a Count, and a Summary that says what happened without
// the diagnosis or the error, which are added to it. They fill in the incident and the job.
type Incident struct {
	tracker *Tracker
	history *history
	id      string
	cause   cause
	index   int // in the tracker's wakes, or -1 once it is over
	wakeAt  time.Time

	since, updated time.Time
	runs, running  int
	alarm          report.Event // the latest of the gravest type
	finding        *diagnose.Finding
	diagnosed      time.Time

	folding
	recovery
	missed, refused condition

	remindAt    time.Time
	reminderGap time.Duration
}

// ID is the same on all of the incident's alerts.
func (inc *Incident) ID() string { return inc.id }

// Job is the name that it was opened under.
func (inc *Incident) Job() string { return inc.history.job }

// Open reports whether it has yet to get its all-clear. Nothing may be reported to it after that.
func (inc *Incident) Open() bool { return inc != nil && inc.index >= 0 }

// Gravest is the type of its gravest alarm so far.
func (inc *Incident) Gravest() report.EventType { return inc.alarm.Type }

// Join reports the first alarm of e.Count runs. The incident stays open until each has left.
func (inc *Incident) Join(e report.Event) {
	inc.runs += e.Count
	inc.running += e.Count
	inc.noteTrouble(e)
	// With no diagnosis, the runs may as well be those of the job's other hangs, which are thus not over.
	for _, other := range inc.history.open {
		if other.cause.class == hanging && !diagnosed(e.Finding) {
			other.troubleAt, other.successAt = e.Time, time.Time{}
		}
	}
	inc.Report(e)
}

// Report reports a further step, a failure or a reminder of runs that have joined.
func (inc *Incident) Report(e report.Event) {
	inc.describe(e)
	inc.fold(e)
}

// Leave reports the end of e.Count runs that had joined: an Ended, or a Resumed if they go on.
// If they were cut short or failed, or more are likely to follow, the incident stays open until the job is well again.
func (inc *Incident) Leave(e report.Event, cutShort bool) {
	inc.running -= e.Count
	if cutShort {
		inc.holdOpen(untilWell, e.Time)
	} else if e.Type == report.Ended && inc.running == 0 && inc.hold == notHeld && inc.isLikelyToRecur() {
		inc.holdOpen(mayRecur, e.Time)
	}
	inc.fold(e)
}

// Fail reports runs that had not joined, and have failed. The incident stays open until the job is well again.
func (inc *Incident) Fail(e report.Event) {
	inc.runs += e.Count
	inc.noteTrouble(e)
	inc.holdOpen(untilWell, e.Time)
	inc.Report(e)
}

func (inc *Incident) describe(e report.Event) {
	if rank := slices.Index(gravity, e.Type); rank >= 0 && rank >= slices.Index(gravity, inc.alarm.Type) {
		inc.alarm = e
	}
	if e.Type == report.Failed && inc.cause.class != failing {
		return // A panic on the way out of a hang is not its diagnosis.
	}
	if f := e.Finding; f != nil && (inc.finding == nil || diagnosed(f)) {
		inc.finding, inc.diagnosed = f, e.Time
	}
}

// Status describes it, with no error's text.
func (inc *Incident) Status() report.IncidentStatus {
	return report.IncidentStatus{
		ID: inc.id, Job: inc.Job(), Event: inc.alarm.Type, Secondary: inc.alarm.Secondary, Since: inc.since, Updated: inc.updated,
		Runs: inc.runs, Running: inc.running, Missed: inc.missed.total(), Refused: inc.refused.total(),
		Summary: inc.complete(inc.alarm).WithoutError().Summary, Finding: inc.finding, Diagnosed: inc.diagnosed,
	}
}

// wake has the next Advance attend to it.
func (inc *Incident) wake(at time.Time) {
	if !at.Equal(inc.wakeAt) {
		inc.wakeAt = at
		heap.Fix(&inc.tracker.wakes, inc.index)
	}
}

// advance closes the incident, or does what is due and leaves its next wake in the future.
func (inc *Incident) advance(now time.Time) {
	if !inc.remindAt.After(now) {
		inc.planReminder(now)
		inc.forgetReminders()
		if inc.tracker.Remind != nil {
			inc.tracker.Remind(inc)
		}
	}
	reviewAt := inc.review(now)
	if inc.isIdle() && inc.hold == notHeld {
		inc.end(now)
		return
	}
	next := inc.remindAt
	for _, at := range []time.Time{inc.sendIfDue(now), reviewAt} {
		if at.After(now) && at.Before(next) {
			next = at
		}
	}
	inc.wake(next)
}

func (inc *Incident) planReminder(now time.Time) {
	inc.reminderGap = min(max(2*inc.reminderGap, firstReminder), lastReminder)
	inc.remindAt = now.Add(inc.reminderGap)
}
