package watchdog

import (
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
)

// previewWindow is how long before a context's deadline a run joins any capture that is taken.
const previewWindow = time.Second

// thresholds is a set of the times that a run passes only once.
type thresholds uint8

const (
	warningReached thresholds = 1 << iota
	previewReached            // just before a context's deadline destroys the evidence
	limitReached
	shutdownReached
)

func (t thresholds) has(some thresholds) bool { return t&some != 0 }

func (r *run) hasPassed(t thresholds) bool { return r.late != nil && r.late.passed.has(t) }

// The times at which a run next needs attention, or never. They follow from its start, so that a
// credit for a freeze moves them too.

func (r *run) warnAt() instant {
	if r.spec.WarnAfter <= 0 || r.hasPassed(warningReached) {
		return never
	}
	return r.start.add(r.spec.WarnAfter)
}

func (r *run) limitAt() instant {
	if r.limit.length == 0 || r.hasPassed(limitReached) {
		return never
	}
	return r.start.add(r.limit.length)
}

func (r *run) previewAt() instant {
	if !r.limit.previewed || r.hasPassed(previewReached|limitReached) {
		return never
	}
	return r.start.add(r.limit.length - min(r.limit.length/2, previewWindow))
}

func (r *run) silentAt() instant {
	if r.spec.MaxSilence <= 0 || r.late != nil && r.brokeStatedLimit() {
		return never
	}
	return r.lastSign().add(r.spec.MaxSilence)
}

func (r *run) stepAt() instant {
	if r.late == nil || r.late.stepAtAge == 0 {
		return never
	}
	return r.start.add(r.late.stepAtAge)
}

// lastSign is the time of the latest heartbeat, or else of the start.
func (r *run) lastSign() instant { return max(r.start, instant(r.lastBeat.Load())) }

func (r *run) nextCheck() instant {
	if r.flags.has(exempt) {
		return r.stepAt()
	}
	return min(r.warnAt(), r.previewAt(), r.limitAt(), r.silentAt(), r.stepAt())
}

// brokeStatedLimit reports whether a late run may be acted on.
func (r *run) brokeStatedLimit() bool {
	return r.flags.has(silent) || r.limit.source == bySpec && r.hasPassed(limitReached)
}

// check requests a capture of a run whose time has come. All else follows from its answer.
func (r *run) check(now instant) {
	l := r.late
	switch {
	case r.stepAt() <= now:
		r.requestStep(now)
	case r.limitAt() <= now:
		wasActedOn := r.brokeStatedLimit()
		if l.passed |= limitReached; !wasActedOn {
			r.becomeOverdue(now)
		}
	case r.silentAt() <= now:
		r.flags.set(silent)
		r.becomeOverdue(now)
	case r.warnAt() <= now:
		l.passed |= warningReached
		r.request(forWarning, now)
	case r.previewAt() <= now:
		l.passed |= previewReached
		r.request(forPreview, now)
	}
	r.reschedule()
}

// A run's progress is noted halfway to each check, and again with 1/lastShare of the wait left, within these bounds.
const lastShare, minLastStretch, maxLastStretch = 8, 150 * time.Millisecond, 30 * time.Second

// wakeFor is when the monitor is next to attend to a run whose check is due at the given time:
// to note its progress, or else for that check.
func (r *run) wakeFor(due, now instant) instant {
	if due == never {
		return never
	}
	span := due.sub(r.lastSign())
	if l := r.late; l != nil && l.stepAtAge > 0 {
		span = min(span, r.spec.Grace)
	}
	if half := due.add(-span / 2); half > now {
		return half
	}
	if last := due.add(-min(max(span/lastShare, minLastStretch), maxLastStretch, span/4)); last > now {
		return last
	}
	return due
}

// noteProgress notes how often the run's goroutine has stopped running, which takes no capture. That tells
// a run that is completing calls from one that is hung in one. It needs wd.mu or the shard's lock.
func (r *run) noteProgress(now instant) {
	status := r.goroutine.Status()
	if !status.Alive {
		return
	}
	r.note(func(notes *runNotes) {
		latest := notes.progress[max(len(notes.progress)-1, 0):]
		notes.progress = append(slices.Clip(latest), diagnosis.Sample{Parks: status.Parks, Age: now.sub(r.start)})
	})
}
