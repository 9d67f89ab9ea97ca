package riverwatch

import (
	"context"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"github.com/stuckdump/stuckdump/contrib/internal/engine"
	"github.com/stuckdump/stuckdump/watchdog"
)

// refusalSnooze is how long a job that the watchdog refused waits for its next chance.
const refusalSnooze = 5 * time.Second

// Wrap returns worker with its jobs watched under spec, as a watchdog job named after their kind.
//
// River does the retrying, so Spec.Retries is ignored. A job that is shed, or that comes after the
// watchdog's Shutdown, is snoozed: it uses up no attempt, and any process may work it later.
func Wrap[T river.JobArgs](wd *watchdog.Watchdog, spec watchdog.Spec, worker river.Worker[T]) river.Worker[T] {
	spec.Retries = 0
	var args T
	return &watched[T]{Worker: worker, job: wd.Job(args.Kind(), spec), spec: spec}
}

type watched[T river.JobArgs] struct {
	river.Worker[T]
	job  *watchdog.Job
	spec watchdog.Spec
}

func (w *watched[T]) Work(ctx context.Context, job *river.Job[T]) error {
	ctx = watchdog.WithAttrs(ctx, slog.Int64("river_job_id", job.ID), slog.Int("attempt", job.Attempt))
	spec, worked := w.spec, false
	spec.Deadline = engine.Earliest(spec.Deadline, engine.Limit(ctx))
	err := w.job.RunAs(ctx, spec, func(ctx context.Context) error {
		worked = true
		return w.Worker.Work(ctx, job)
	})
	if !worked {
		return river.JobSnooze(refusalSnooze)
	}
	return err // River finds a snooze or a cancel through the diagnosis that wraps it
}
