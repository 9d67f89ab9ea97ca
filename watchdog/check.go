package watchdog

import (
	"time"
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
	if r.exempt.Load() {
		return r.stepAt()
	}
	return min(r.warnAt(), r.previewAt(), r.limitAt(), r.silentAt(), r.stepAt())
}

// brokeStatedLimit reports whether a late run may be acted on.
func (r *run) brokeStatedLimit() bool {
	return r.silent.Load() || r.limit.source == bySpec && r.hasPassed(limitReached)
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
		r.silent.Store(true)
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
