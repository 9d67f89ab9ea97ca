package watchdog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stuckdump/stuckdump/report"
)

// Every runs fn at once and then every interval, on the caller's goroutine, so runs never overlap:
// one that is late starts when the last has returned, and those due meanwhile are dropped.
// An error from fn is logged as a failed event and does not stop it.
//
// If the spec states no limit, a run is reported after three intervals, or a minute if that is longer.
// Every returns ctx's error when ctx ends, and ErrClosed when the watchdog shuts down.
func (j *Job) Every(ctx context.Context, interval time.Duration, fn func(context.Context) error) error {
	if interval <= 0 {
		return fmt.Errorf("watchdog: job %q cannot run every %v: the interval must be positive", j.name, interval)
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	j.loop.Store(&loop{time.Now(), interval})
	defer j.loop.Store(nil)

	for ctx.Err() == nil {
		if j.wd.closed.Load() {
			return ErrClosed
		}
		// A deadline on ctx is the loop's, and no measure of one run.
		spec := j.spec.Load()
		j.logFailure(ctx, j.run(ctx, spec, spec.limitOr(max(3*interval, interval, time.Minute)), fn))
		select {
		case <-ticker.C:
		case <-ctx.Done():
		case <-j.wd.closing:
		}
	}
	return ctx.Err()
}

// A loop is the beat of an Every under way.
type loop struct {
	since    time.Time
	interval time.Duration
}

func (l *loop) nextTick() time.Time {
	return l.since.Add(time.Since(l.since).Truncate(l.interval)).Add(l.interval)
}

// RunAndLog is Run for a scheduler that has nobody to return an error to: it is logged as a failed event.
func (j *Job) RunAndLog(ctx context.Context, fn func(context.Context) error) {
	j.logFailure(ctx, j.Run(ctx, fn))
}

// A failureLog logs ten of a job's errors a second, and folds any more into a count.
type failureLog struct {
	allowance ration
	last      string
	count     int
}

func (j *Job) logFailure(ctx context.Context, err error) {
	stopping := errors.Is(err, context.Canceled) && ctx.Err() != nil
	if err == nil || stopping || (j.wd.closed.Load() && errors.Is(err, ErrClosed)) {
		return
	}
	text := fmt.Sprint(err) // unlike Error, this survives a nil pointer in an interface
	j.wd.locked(func(now instant) {
		l := &j.failures
		l.allowance.burst = time.Second
		l.last = text
		l.count++
		switch wait := l.allowance.readyAt().sub(now); {
		case l.count > 1: // a flush is planned
		case wait > 0:
			j.wd.after(wait, j.flushFailures)
		default:
			j.flushFailures(now)
		}
	})
}

func (j *Job) flushFailures(now instant) {
	l := &j.failures
	if l.count == 0 {
		return
	}
	j.wd.outbox.post(report.Event{
		Type: report.Failed, Job: j.name, Count: l.count, Summary: fmt.Sprintf("job %q failed: %s", j.name, l.last),
	})
	l.allowance.charge(now, time.Second/10)
	l.count = 0
}
