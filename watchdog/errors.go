package watchdog

import "errors"

var (
	// ErrStuck matches the cause of a context that the watchdog cancelled. It also matches the error of
	// an overdue run that failed after its context had ended.
	ErrStuck = errors.New("watchdog: the run is stuck")
	// ErrShed is returned for a run that is refused because Spec.MaxOverdue others are overdue.
	ErrShed = errors.New("watchdog: run refused: too many runs of this job are overdue")
	// ErrClosed is returned for a run that is refused because Shutdown has been called.
	ErrClosed = errors.New("watchdog: run refused: shutting down")
)

// A stuckError is the diagnosis of a run: the cause of its cancel, or the front of its own error.
type stuckError struct {
	alarm *account
	err   error // nil in a cause
}

func (e *stuckError) Error() string {
	if e.err == nil {
		return e.alarm.explanation()
	}
	return e.alarm.explanation() + ": " + e.err.Error()
}

func (e *stuckError) Is(target error) bool { return target == ErrStuck }
func (e *stuckError) Unwrap() error        { return e.err }
