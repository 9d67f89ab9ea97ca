package watchdog

import (
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/report"
)

// A state is how far the watchdog has gone with a run. A state with a step ends with a look at the run:
//
//	onTime → diagnosing → reported                                     nothing more is allowed
//	                    → lastGrace → givenUp                          Cancel or Critical
//	                    → awaitingReset ⇄ resetting → lastGrace → …    Abort
//
// A heartbeat or Exempt takes a run that was not cancelled back to onTime. A reported run that then
// breaks a stated limit is diagnosing again. A run may return in any state.
type state uint8

const (
	onTime state = iota
	// diagnosing holds the alarm and the cancel until the stack is captured.
	diagnosing
	reported
	// awaitingReset gives the run Grace to heed its cancel.
	awaitingReset
	// resetting follows a call that sends its request again on other connections.
	resetting
	// lastGrace gives it Grace once more.
	lastGrace
	givenUp
)

// A lateRun is the state of a run that the monitor has noticed. But for the loan, it is guarded by wd.mu.
type lateRun struct {
	state  state
	passed milestones
	// The state's step is due at an age of the run, and then waits for a look.
	stepAtAge time.Duration
	step      *look
	resets    resetProgress

	diagnosed
	explanation explanation
	cause       error // of the cancel, once that is decided
	// incident is that of its first alarm, and alarms has the types of those so far.
	incident     *incident.Incident
	alarms       alarmSet
	unfinished   string // the diagnosis that Shutdown reported
	breakerEpoch int    // when it was counted against MaxOverdue, or zero

	loan contextLoan
}

// diagnosed is a finding, or why there is none.
type diagnosed struct {
	finding *diagnose.Finding
	at      time.Time
	missing string
}

func (l *lateRun) overdue() bool   { return l.state != onTime }
func (l *lateRun) cancelled() bool { return l.cause != nil }

// notice needs both wd.mu and the shard's lock.
func (r *run) notice() {
	if r.late == nil {
		r.late = &lateRun{}
	}
}

func (r *run) hasReturned() bool { return r.late.loan.returned.Load() }

// enter is the only change of state. A positive wait plans the new state's step.
func (r *run) enter(next state, wait time.Duration, now instant) {
	l := r.late
	r.count(-1)
	l.state, l.step, l.stepAtAge = next, nil, 0
	r.count(+1)
	if wait > 0 {
		l.stepAtAge = now.add(wait).sub(r.start)
		r.reschedule()
	}
}

// count adds the run, in its present state, to the job's and the watchdog's counts.
func (r *run) count(n int) {
	if r.late.overdue() {
		r.job.overdue += n
	}
	if r.late.state == givenUp && r.spec.Critical {
		r.job.givenUp += n
		r.job.wd.givenUp += n
	}
}

func (r *run) becomeOverdue(now instant) {
	r.enter(diagnosing, 0, now)
	r.late.passed |= warningReached
	if r.brokeStatedLimit() {
		r.job.countAgainstBreaker(r, now)
	}
	if r.late.finding != nil && r.limit.previewed && !r.silent.Load() {
		// The context's end is unwinding the run by now, so the preview is the better evidence.
		r.reportOverrun(now)
		return
	}
	r.askForStep(now)
}

func (r *run) askForStep(now instant) {
	l, in := r.late, &r.job.wd.inspector
	l.stepAtAge, l.step = 0, &look{run: r, then: takeStep, isStep: true}
	if l.state == awaitingReset || l.state == resetting {
		in.askForReset(l.step, now)
	} else {
		in.askSoon(l.step, now)
	}
}

// takeStep leaves the run's state, given a look that was asked for in it.
func takeStep(look *look, now instant) {
	r := look.run
	if look != r.late.step {
		r.addLateDiagnosis(look, now)
		return
	}
	switch r.late.state {
	case diagnosing:
		r.late.diagnosed = look.diagnosed // An earlier one may be of another wait.
		r.reportOverrun(now)
	case awaitingReset, resetting:
		r.keepDiagnosis(look)
		r.late.step = nil
		r.startReset(look)
	case lastGrace:
		r.keepDiagnosis(look)
		r.giveUp(now)
	}
}

// keepDiagnosis takes the look's diagnosis, unless it has none and an earlier look had.
func (r *run) keepDiagnosis(look *look) {
	if look.finding != nil || r.late.finding == nil {
		r.late.diagnosed = look.diagnosed
	}
}

// reportOverrun raises the alarm with what is known of the run, and cancels it if that is allowed.
func (r *run) reportOverrun(now instant) {
	act := r.brokeStatedLimit() && !r.hasReturned()
	switch {
	case act && r.spec.Abort:
		r.enter(awaitingReset, r.spec.Grace, now)
	case act && (r.spec.Cancel || r.spec.Critical):
		r.enter(lastGrace, r.spec.Grace, now)
	default:
		r.enter(reported, 0, now)
	}
	r.alarm(report.Event{Type: report.Overrun}, act && r.spec.Cancel, now)
}

func (r *run) giveUp(now instant) {
	r.enter(givenUp, 0, now)
	r.alarm(report.Event{Type: report.GaveUp}, false, now)
	if inc, wd := r.late.incident, r.job.wd; r.spec.Critical && wd.onGiveUp != nil {
		wd.owedGiveUp[inc.ID()] = true
		if r.job.givenUp == 1 {
			inc.Expedite()
		}
	}
}

func repeatOverrun(look *look, now instant) {
	if r := look.run; r.late.state > diagnosing {
		r.keepDiagnosis(look)
		r.sight(now)
		r.alarm(report.Event{Type: report.Overrun}, false, now)
	}
}

// addLateDiagnosis follows an alarm that could not wait for its capture.
func (r *run) addLateDiagnosis(look *look, now instant) {
	if look.finding != nil && r.late.finding == nil {
		repeatOverrun(look, now)
	}
}

// reconsider clears the alarm of a run that has shown that it is not stuck after all,
// by a heartbeat after a silence or by Exempt. A cancel cannot be taken back.
func (r *run) reconsider() {
	r.job.wd.locked(func(now instant) {
		l := r.late
		if r.hasReturned() || l.cancelled() {
			return
		}
		if l.overdue() && (!l.passed.has(limitReached) || r.exempt.Load()) {
			r.enter(onTime, 0, now)
			r.job.discountFromBreaker(r, false)
			if l.incident != nil {
				r.leave(report.Event{Type: report.Resumed}, false, now)
				l.incident, l.alarms = nil, 0
				r.job.recovered(now)
			}
		}
		if r.silent.Swap(false) && l.state > reported && !r.brokeStatedLimit() {
			r.enter(reported, 0, now) // It is still past a limit, but not one to act on.
		}
		r.reschedule()
	})
}

// reachContextDeadline makes a returning run overdue, if its context's deadline is its limit.
func (r *run) reachContextDeadline() {
	if r.limit.source == byContext && !r.late.overdue() && !r.exempt.Load() {
		r.late.passed |= limitReached
		r.enter(diagnosing, 0, 0)
	}
}

// conclude ends the watch on a late run that has returned. Its state stays as it was.
func (r *run) conclude(outcome report.Outcome, contextEnded bool, now instant) report.Outcome {
	l := r.late
	if l.state == diagnosing {
		r.reportOverrun(now)
	}
	if outcome == report.OK && l.cancelled() {
		outcome = report.Cancelled
	}
	cutShort := l.cancelled() || l.overdue() && (outcome != report.OK || contextEnded)
	if l.incident != nil {
		r.leave(report.Event{Type: report.Ended, Outcome: outcome}, cutShort, now)
	}
	if l.overdue() && r.limit.previewed {
		r.job.wd.inspector.previewWasNeeded(r.limit.length)
	}
	r.count(-1)
	r.job.discountFromBreaker(r, cutShort)
	r.shard.remove(r)
	return outcome
}
