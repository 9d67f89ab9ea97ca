package watchdog

import (
	"cmp"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
)

// previewWindow is how long before a context's deadline a run joins any capture that is taken.
const previewWindow = time.Second

// trouble is the state of a run that the monitor has noticed. It is guarded by wd.mu.
// Its times are ages of the run, so that a credit for a freeze moves them too.
type trouble struct {
	warned, previewed, pastLimit bool
	overdue                      bool // past its limit, or silent
	unreported                   bool // overdue, and waiting for its diagnosis
	acting                       bool // overdue on a stated limit, and the steps have begun
	cancelled, givenUp           bool
	gateEpoch                    int // the gate's epoch when the run was counted against MaxOverdue, or zero

	nextStep  purpose // forAbort or forGiveUp, if stepAtAge is set
	stepAtAge time.Duration
	abort     abortProgress

	finding  *diagnose.Finding
	alarm    *account // the latest
	cause    error    // of the cancel
	incident *incident

	leftBehind bool     // Shutdown has stopped waiting for it
	unfinished *account // what was then reported
}

// notice needs both wd.mu and the shard's lock.
func (r *run) notice() {
	if r.trouble == nil {
		r.trouble = &trouble{}
		r.job.suspects++
	}
}

// The times at which a run next needs attention, or never.

func (r *run) warnAt() instant {
	if t := r.trouble; r.spec.WarnAfter <= 0 || (t != nil && (t.warned || t.overdue)) {
		return never
	}
	return r.start.add(r.spec.WarnAfter)
}

func (r *run) limitAt() instant {
	if t := r.trouble; r.limit.length == 0 || (t != nil && t.pastLimit) {
		return never
	}
	return r.start.add(r.limit.length)
}

func (r *run) previewAt() instant {
	if t := r.trouble; r.limit.source != byContext || (t != nil && t.previewed) {
		return never
	}
	return r.start.add(r.limit.length - min(r.limit.length/2, previewWindow))
}

func (r *run) silentAt() instant {
	if t := r.trouble; r.spec.MaxSilence <= 0 || r.silent.Load() || (t != nil && t.acting) {
		return never
	}
	return r.lastSign().add(r.spec.MaxSilence)
}

func (r *run) stepAt() instant {
	if t := r.trouble; t != nil && t.stepAtAge > 0 {
		return r.start.add(t.stepAtAge)
	}
	return never
}

func (r *run) lastSign() instant { return max(r.start, instant(r.lastBeat.Load())) }

func (r *run) nextCheck() instant {
	if r.exempt.Load() {
		return r.stepAt()
	}
	return min(r.warnAt(), r.previewAt(), r.limitAt(), r.silentAt(), r.stepAt())
}

// check asks for a look at a run whose time has come. All else follows from what is seen.
func (wd *Watchdog) check(r *run, now instant) {
	t := r.trouble
	switch {
	case r.stepAt() <= now:
		t.stepAtAge = 0
		wd.inspector.ask(&request{purpose: t.nextStep, run: r}, now)
	case r.limitAt() <= now:
		t.pastLimit, t.previewed = true, true
		wd.becomeOverdue(r, now)
	case r.silentAt() <= now:
		r.silent.Store(true)
		wd.becomeOverdue(r, now)
	case r.warnAt() <= now:
		t.warned = true
		wd.inspector.ask(&request{purpose: forWarning, run: r}, now)
	case r.previewAt() <= now:
		t.previewed = true
		wd.inspector.ask(&request{purpose: forPreview, run: r}, now)
	}
	wd.reschedule(r)
}

func (r *run) brokeStatedLimit() bool {
	return r.silent.Load() || (r.trouble.pastLimit && r.limit.source == bySpec)
}

func (wd *Watchdog) becomeOverdue(r *run, now instant) {
	t := r.trouble
	if !t.overdue {
		t.overdue, t.unreported = true, true
		r.job.overdue++
	}
	if r.brokeStatedLimit() {
		r.job.countAgainstGate(r, now)
	} else if t.finding != nil && r.limit.source == byContext {
		// The context's end is unwinding the run by now, so the preview is the better evidence.
		wd.overrun(r, now)
		return
	}
	wd.inspector.ask(&request{purpose: forOverrun, run: r}, now)
}

// overrun reports an overdue run with what is known of it, and takes the first step.
func (wd *Watchdog) overrun(r *run, now instant) {
	t := r.trouble
	if !t.overdue {
		return
	}
	first := t.unreported
	t.unreported = false
	act := r.brokeStatedLimit() && !t.acting && !r.returned.Load()
	if act {
		t.acting, t.cancelled = true, t.cancelled || r.spec.Cancel
		switch {
		case r.spec.Abort:
			wd.planStep(r, forAbort, r.spec.Grace, now)
		case r.spec.Cancel || r.spec.Critical:
			wd.planStep(r, forGiveUp, r.spec.Grace, now)
		}
	}
	if first || act {
		wd.record(r, news{event: report.Overrun, reminder: !first}, now)
		r.cancelIfDecided()
	}
}

// cancelIfDecided follows the alarm that says so, because that alarm is the cause.
func (r *run) cancelIfDecided() {
	if t := r.trouble; t.cancelled && t.cause == nil {
		t.cause = &stuckError{alarm: t.alarm}
		r.cancellable().cancel(t.cause)
	}
}

func (wd *Watchdog) planStep(r *run, step purpose, after time.Duration, now instant) {
	r.trouble.nextStep, r.trouble.stepAtAge = step, now.add(after).sub(r.start)
	wd.reschedule(r)
}

func (wd *Watchdog) giveUp(r *run, now instant) {
	t := r.trouble
	if !t.acting || t.givenUp {
		return
	}
	t.givenUp = true
	if r.spec.Critical {
		wd.givenUp++
	}
	wd.record(r, news{event: report.GaveUp, critical: r.spec.Critical}, now)
}

// reconsider clears the alarm of a run that has shown that it is not stuck after all,
// by a heartbeat after a silence or by Exempt. A cancel cannot be taken back.
func (wd *Watchdog) reconsider(r *run) {
	wd.locked(func(now instant) {
		t := r.trouble
		if r.returned.Load() || t.cancelled {
			return
		}
		r.silent.Store(false)
		if t.overdue && (!t.pastLimit || r.exempt.Load()) {
			if !t.unreported {
				wd.record(r, news{event: report.Resumed}, now)
			}
			wd.standDown(r, now)
			t.overdue, t.unreported, t.acting, t.givenUp, t.stepAtAge = false, false, false, false, 0
		}
		wd.reschedule(r)
	})
}

// standDown takes a run out of the counts of overdue runs.
func (wd *Watchdog) standDown(r *run, now instant) {
	t := r.trouble
	if t.overdue {
		r.job.overdue--
	}
	if t.givenUp && r.spec.Critical {
		wd.givenUp--
	}
	r.job.discountFromGate(t, now)
}

// reachContextDeadline makes a returning run overdue, if its context's deadline is its limit.
func (r *run) reachContextDeadline() {
	if t := r.trouble; r.limit.source == byContext && !t.overdue && !r.exempt.Load() {
		t.pastLimit, t.overdue, t.unreported = true, true, true
		r.job.overdue++
	}
}

// conclude ends the watch on a run in trouble that has returned.
func (wd *Watchdog) conclude(r *run, outcome report.Outcome, now instant) report.Outcome {
	t := r.trouble
	if t.unreported {
		wd.overrun(r, now)
	}
	if outcome == report.OK && t.cancelled {
		outcome = report.Cancelled
	}
	if t.incident != nil {
		wd.record(r, news{event: report.Ended, outcome: outcome}, now)
	} else {
		wd.dropSuspect(r.job)
	}
	if t.overdue && r.limit.source == byContext && r.job.suspects == 0 && !t.incident.crowded {
		wd.inspector.previews = ration{burst: previewBurst} // the look was needed, so it costs the next run nothing
	}
	wd.standDown(r, now)
	if r.trial && !t.overdue {
		r.job.reopen(now)
	}
	r.shard.remove(r)
	return outcome
}

// answer acts on a look at a run that is still there. q.seen is empty if the look failed.
func (wd *Watchdog) answer(q *request, now instant) {
	r, t := q.run, q.run.trouble
	switch q.purpose {
	case forPreview:
		if q.seen.Finding != nil && (!t.overdue || t.unreported) {
			t.finding = q.seen.Finding
			if !r.brokeStatedLimit() {
				wd.overrun(r, now) // if the deadline came during the capture
			}
		}
		return
	case forOverrun, forWarning:
		t.finding = q.seen.Finding // an earlier one may be of another wait
	default:
		t.finding = cmp.Or(q.seen.Finding, t.finding)
	}
	switch q.purpose {
	case forWarning:
		if (!t.overdue || t.unreported) && !r.exempt.Load() {
			wd.record(r, news{event: report.Slow}, now)
		}
	case forOverrun:
		wd.overrun(r, now)
	case forReminder:
		if t.overdue && !t.unreported {
			wd.record(r, news{event: report.Overrun, reminder: true}, now)
		}
	case forAbort:
		wd.abort(r, q.seen, now)
	case forGiveUp:
		wd.giveUp(r, now)
	case forShutdown:
		t.cancelled = r.spec.Cancel
		wd.record(r, news{event: report.Unfinished}, now)
		t.unfinished = t.alarm
		r.cancelIfDecided()
	}
}
