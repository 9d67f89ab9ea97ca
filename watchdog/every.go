package watchdog

import (
	"context"
	"fmt"
	"time"
)

// Every runs fn at once and then every interval, on the caller's goroutine, so runs never overlap:
// one that is late starts when the last has returned, and the others due meanwhile are missed.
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
	due := &ticks{time.Now().Round(0), interval}
	j.ticks.Store(due)
	j.followSchedule()
	defer func() {
		j.ticks.CompareAndSwap(due, nil)
		j.followSchedule()
	}()

	for ctx.Err() == nil {
		if j.wd.closed.Load() {
			return ErrClosed
		}
		// A deadline on ctx is the loop's, and no measure of one run.
		spec := j.spec.Load()
		j.runAndLog(ctx, spec, spec.limitOr(max(3*interval, interval, time.Minute)), fn)
		select {
		case <-ticker.C:
		case <-ctx.Done():
		case <-j.wd.closing:
		}
	}
	return ctx.Err()
}

// ticks is the Schedule of an Every under way.
type ticks struct {
	since    time.Time
	interval time.Duration
}

func (t *ticks) Next(after time.Time) time.Time {
	return t.since.Add(after.Sub(t.since).Truncate(t.interval)).Add(t.interval)
}

// isTicking reports whether the job's schedule is that of Every, where only its own run can be in the way.
func (j *Job) isTicking() bool { return j.ticks.Load() != nil && j.spec.Load().Schedule == nil }
