package watchdog

import (
	"errors"
	"fmt"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/panics"
)

var (
	// ErrStuck matches the cause of a context that the watchdog cancelled. It also matches the error of
	// an overdue run that failed after its context had ended.
	ErrStuck = errors.New("watchdog: the run is stuck")
	// ErrShed is returned for a run that is refused because Spec.MaxOverdue others are overdue.
	ErrShed = errors.New("watchdog: run refused: too many runs of this job are overdue")
	// ErrClosed is returned for a run that is refused because Shutdown has been called.
	ErrClosed = errors.New("watchdog: run refused: shutting down")
)

// matches is errors.Is for a job's error, whose methods may panic, as those of a nil pointer do.
func matches(err, target error) (is bool) {
	_ = panics.Catch(func() { is = errors.Is(err, target) })
	return is
}

// A stuckError is a run's latest alarm: the cause of its cancel, or the front of its own error.
type stuckError struct {
	job     string
	elapsed time.Duration
	finding *diagnose.Finding
	err     error // nil in a cause
}

func (e *stuckError) Error() string {
	text := fmt.Sprintf("job %q was stuck (%s) after %s: %s", e.job, e.finding.Kind, roughly(e.elapsed), e.finding.Summary)
	if e.err == nil {
		return text
	}
	return fmt.Sprintf("%s: %v", text, e.err)
}

func (e *stuckError) Is(target error) bool { return target == ErrStuck }
func (e *stuckError) Unwrap() error        { return e.err }

func (e stuckError) wrap(err error) error {
	e.err = err
	return &e
}
