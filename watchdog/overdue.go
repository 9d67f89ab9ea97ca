package watchdog

import (
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/internal/breaker"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/report"
)

// A state is how far the watchdog has gone with a run:
//
//	onTime → diagnosing → reported                                     nothing more is allowed
//	                    → lastGrace → givenUp                          Cancel or Critical
//	                    → awaitingReset ⇄ resetting → lastGrace → …    Abort
//
// Every step forward is taken in the same way. When its time comes, [run.check] requests a capture.
// The [captureQueue] answers the request, and [run.takeStep] enters the next state and raises its alarm.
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

// stepOf is the step that ends each state that has one.
var stepOf = map[state]purpose{diagnosing: forOverrun, awaitingReset: forReset, resetting: forReset, lastGrace: forGiveUp}

// A lateRun is the state of a run that the monitor has noticed. It is guarded by wd.mu.
type lateRun struct {
	state  state
	passed thresholds
	// The state's step is due at an age of the run, and then waits for its request.
	stepAtAge time.Duration
	step      *request
	resets    resetProgress

	result
	// incident is that of its first alarm, and alarms has the types of those so far.
	incident  *incident.Incident
	alarms    []report.EventType
	lastAlarm stuckError
	cause     error          // of the cancel, once that is decided
	ticket    breaker.Ticket // while it counts against MaxOverdue

	// These need no lock. returned is set once the job's function has.
	returned atomic.Bool
	guard    contextGuard
}

func (l *lateRun) overdue() bool   { return l.state != onTime }
func (l *lateRun) cancelled() bool { return l.cause != nil }
func (r *run) hasReturned() bool   { return r.late.returned.Load() }

// notice needs both wd.mu and the shard's lock.
func (r *run) notice() {
	if r.late == nil {
		r.late = &lateRun{}
	}
}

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
		r.addToBreaker()
	}
	if s := r.job.scheduled.Load(); s != nil {
		s.overdue()
	}
	if r.late.isFull() && r.limit.previewed && !r.flags.has(silent) {
		// The context's end is unwinding the run by now, so the preview is the better evidence.
		r.reportOverrun(now)
		return
	}
	r.requestStep(now)
}

func (r *run) requestStep(now instant) {
	r.late.stepAtAge, r.late.step = 0, r.request(stepOf[r.late.state], now)
}

// takeStep leaves the run's state, given the answer to the request that was made in it.
func (r *run) takeStep(req *request, now instant) {
	r.late.step = nil
	switch req.purpose {
	case forOverrun:
		r.late.result = req.result // An earlier one may be of another wait.
		r.reportOverrun(now)
	case forReset:
		r.keep(req.result)
		r.startReset(req)
	case forGiveUp:
		r.keep(req.result)
		r.giveUp(now)
	}
}

// keep takes a result, unless an earlier one had more.
func (r *run) keep(res result) {
	if res.isFull() || r.late.finding == nil {
		r.late.result = res
	}
}

func (r *run) reportSlow(res result, now instant) {
	if r.late.state <= diagnosing && !r.flags.has(exempt) {
		r.keep(res)
		r.alarm(report.Event{Type: report.Slow}, false, now)
	}
}

func (r *run) keepPreview(res result, now instant) {
	if res.finding == nil || r.late.state > diagnosing {
		return
	}
	r.keep(res)
	if r.late.state == diagnosing && !r.brokeStatedLimit() {
		r.reportOverrun(now) // The deadline came during the capture.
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

func (r *run) repeatOverrun(res result, now instant) {
	if r.late.state > diagnosing {
		r.keep(res)
		r.noteProgress(now)
		r.alarm(report.Event{Type: report.Overrun}, false, now)
	}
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

// reconsider clears the alarm of a run that has shown that it is not stuck after all,
// by a heartbeat after a silence or by Exempt. A cancel cannot be taken back.
func (r *run) reconsider(now instant) {
	l := r.late
	if r.hasReturned() || l.cancelled() {
		return
	}
	if l.overdue() && (!l.passed.has(limitReached) || r.flags.has(exempt)) {
		r.enter(onTime, 0, now)
		r.removeFromBreaker(false)
		if l.incident != nil {
			r.leave(report.Event{Type: report.Resumed}, false, now)
			l.incident, l.alarms = nil, nil
			r.job.recovered(now)
		}
	}
	if r.flags.clear(silent) && l.state > reported && !r.brokeStatedLimit() {
		r.enter(reported, 0, now) // It is still past a limit, but not one to act on.
	}
	r.reschedule()
}

// reachContextDeadline makes a returning run overdue, if its context's deadline is its limit.
func (r *run) reachContextDeadline() {
	if r.limit.source == byContext && !r.late.overdue() && !r.flags.has(exempt) {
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
		r.job.wd.captures.previewWasNeeded(r.limit.length)
	}
	r.count(-1)
	r.removeFromBreaker(cutShort)
	r.shard.remove(r)
	return outcome
}
