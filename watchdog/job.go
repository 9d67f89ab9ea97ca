package watchdog

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/breaker"
)

// A Job is a named piece of work whose runs are watched. It is safe for concurrent use.
type Job struct {
	wd        *Watchdog
	name      string
	declared  instant
	spec      atomic.Pointer[Spec]
	scheduled atomic.Pointer[scheduledJob] // nil without a Schedule
	ticks     atomic.Pointer[ticks]        // nil outside Every
	setup     atomic.Pointer[runSetup]
	labels    labelCache
	breaker   breaker.Breaker // but for IsBelow, guarded by wd.mu
	warned    atomic.Bool
	// needsCanceler is set once its runs are known to call Done, so that later ones make their canceler as they begin.
	needsCanceler atomic.Bool
	// unwell is set from any trouble until the next success, which is then news.
	unwell atomic.Bool
	// lastSuccess is an instant.
	lastSuccess atomic.Int64

	// Guarded by wd.mu.
	closed           bool
	overdue, givenUp int
	running          int // as Status last counted
	missedTotal      int
	shed             *shedAlarm
	overruns         map[diagnose.Kind]int
	backoff          backoff
	blocks           map[*scheduledJob]struct{} // the missed jobs that wait behind this one
}

// Run calls fn on the caller's goroutine, watches it, and returns when it does. Panics pass
// through, and runs may nest and overlap.
//
// It returns fn's error. If the run was overdue and its context had ended, that error is wrapped: it
// also matches ErrStuck, and its text has the diagnosis. Run returns ErrShed or ErrClosed without
// calling fn.
func (j *Job) Run(ctx context.Context, fn func(context.Context) error) error {
	spec := j.spec.Load()
	_, err := j.run(ctx, spec, spec.limitUnder(ctx), fn)
	return err
}

// RunAs is Run under a spec for this run alone, such as one with a message's own deadline.
// The spec's Schedule is ignored.
func (j *Job) RunAs(ctx context.Context, spec Spec, fn func(context.Context) error) error {
	spec.Schedule = nil // which also makes it comparable
	spec.setDefaults()
	resolved := j.spec.Load()
	if spec != *resolved {
		resolved = new(spec)
	}
	_, err := j.run(ctx, resolved, resolved.limitUnder(ctx), fn)
	return err
}

// Close forgets the job and ends its incidents, as a replica should when it is no longer the
// leader. Runs are still watched until they return.
func (j *Job) Close() {
	const why = "the job was closed"
	j.wd.jobs.forget(j)
	j.wd.locked(func(instant) {
		j.retire(why)
		j.wd.incidents.Retire(j.name, why, j.wd.lockedAt)
	})
}

// retire needs wd.mu.
func (j *Job) retire(why string) {
	j.closed = true
	j.unschedule(why)
	j.clearShedding(why)
}

// run returns the last attempt, or nil if the first was refused.
func (j *Job) run(ctx context.Context, spec *Spec, lim limit, fn func(context.Context) error) (last *run, err error) {
	if lim.source != bySpec && spec.MaxSilence <= 0 && spec.asksForAction() && !j.warned.Load() && !j.warned.Swap(true) {
		j.wd.warn(j.name, fmt.Sprintf("job %q asks for action but states no limit, so its runs are only reported: "+
			"set Spec.Deadline or Spec.MaxSilence", j.name), nil)
	}
	scheduled, goroutine := j.scheduled.Load(), j.currentGoroutine()
	if scheduled != nil {
		scheduled.started(goroutine)
	}

	for retries := spec.Retries; ; retries-- {
		r := j.newRun(ctx, spec, lim)
		r.goroutine = goroutine
		if refusal := r.begin(last != nil); refusal != nil {
			return last, cmp.Or(err, refusal)
		}
		if scheduled != nil {
			scheduled.current.Store(r)
		}
		last, err = r, r.execute(fn)
		if err == nil || retries <= 0 || !r.wasCancelled() || !j.wd.pause(ctx, spec.Grace) {
			return last, err
		}
		if lim.source == byContext {
			lim = spec.limitUnder(ctx) // less of it is left
		}
	}
}

// pause waits for d, and reports false if ctx or the watchdog ended first.
func (wd *Watchdog) pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
	case <-wd.closing:
	}
	return false
}

// A limit is how long one run may take. Zero means for ever.
type limit struct {
	length time.Duration
	source limitSource
	// previewed is set if the context's deadline would unwind the run before a capture at the limit.
	previewed bool
}

type limitSource uint8

const (
	byDefault limitSource = iota
	byContext
	bySpec // the only one that is acted on
)

func (s *Spec) limitUnder(ctx context.Context) limit {
	lim := s.limitOr(defaultDeadline)
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		// A context that has already expired says nothing of how long the run should take.
		if s.Deadline == 0 && left > 0 {
			return limit{length: left, source: byContext, previewed: true}
		}
		lim.previewed = lim.source == bySpec && (left-lim.length).Abs() < minPreviewLead
	}
	return lim
}

func (s *Spec) limitOr(fallback time.Duration) limit {
	switch {
	case s.Deadline > 0:
		return limit{length: s.Deadline, source: bySpec}
	case s.Deadline < 0 || s.MaxSilence > 0:
		return limit{}
	}
	return limit{length: fallback, source: byDefault}
}
