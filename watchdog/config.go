package watchdog

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"github.com/stuckdump/stuckdump/report"
)

const (
	defaultPauseBudget = 50 * time.Millisecond
	defaultDeadline    = 10 * time.Minute
	defaultGrace       = 5 * time.Second
	defaultMaxLate     = time.Minute
)

// Config configures a Watchdog. The zero value logs JSON to standard error.
type Config struct {
	// Logger is where alerts go. If it is nil and there are no Sinks, they go to standard error.
	Logger *zap.Logger
	// Sinks receive the same events as Logger.
	Sinks []report.Sink
	// PauseBudget is the longest that one capture may be expected to stop the process. Past it the
	// watchdog makes do with the goroutine profile, which names the cause but cannot prove the peer.
	// The default is 50 ms; negative means the profile only.
	PauseBudget time.Duration
	// OnGiveUp is called, after a flush, when a Critical run outlasts every allowed step.
	// It has a goroutine of its own, and may exit the process.
	OnGiveUp func(report.Event)
}

// Spec says how long a job's runs may take, and what to do about one that takes longer.
// The watchdog acts only on a limit that the spec states, which is Deadline or MaxSilence.
type Spec struct {
	// Deadline is how long a run may take; negative means no limit. If it is zero, the run is
	// reported at its context's deadline, or else after 10 minutes.
	Deadline time.Duration
	// WarnAfter asks for an earlier warning with a diagnosis, and no action.
	WarnAfter time.Duration
	// MaxSilence is the longest gap between calls of Heartbeat. It replaces the 10 minutes.
	MaxSilence time.Duration
	// Cancel cancels an overdue run's context, with a cause that matches ErrStuck, once its stack is captured.
	// The context also ends when Run returns.
	Cancel bool
	// Abort implies Cancel. If the run is still there after Grace, the TCP connection that it waits
	// on is reset, and the outcome of the request in flight is unknown. It needs Linux.
	Abort bool
	// Critical makes a run that outlasts every allowed step fail the health check and reach OnGiveUp.
	Critical bool
	// Grace is the time between those steps, and before a retry. The default is 5 s.
	Grace time.Duration
	// Retries is how many times to run again, with a fresh context, after a cancelled run has failed.
	Retries int
	// MaxOverdue makes new runs fail with ErrShed while this many are overdue. One trial run is let
	// through per deadline, and one that ends in time reopens the job.
	MaxOverdue int
	// Schedule says when runs are due, so that one that does not start is reported. It starts none.
	Schedule Schedule
	// MaxLate is how late a due run may start. The default is 1 minute.
	MaxLate time.Duration
}

// A Schedule says when a job is next due. The schedules of robfig/cron satisfy it.
type Schedule interface {
	// Next returns the first due time after t, or the zero time if there is none.
	// It must be safe for concurrent use, and may be asked about the past.
	Next(t time.Time) time.Time
}

func (s *Spec) setDefaults() {
	s.Cancel = s.Cancel || s.Abort
	s.Grace = cmp.Or(max(s.Grace, 0), defaultGrace)
	s.MaxLate = cmp.Or(max(s.MaxLate, 0), defaultMaxLate)
}

func (s *Spec) asksForAction() bool {
	return s.Cancel || s.Critical || s.Retries > 0 || s.MaxOverdue > 0
}
