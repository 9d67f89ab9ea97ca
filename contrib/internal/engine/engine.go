// Package engine has what the adapters of job engines share: an engine has timeouts of its own,
// and the watchdog must look before they destroy the evidence. It imports only the standard library.
package engine

import (
	"context"
	"time"
)

// Lead is how long before a timeout of the given length the watchdog takes a run to be stuck. It
// covers a capture and the trip back to the engine, and takes little from a run that is only slow.
func Lead(timeout time.Duration) time.Duration {
	return min(timeout/10, 2*time.Second)
}

// Limit returns how long a run may take so that it is diagnosed before the deadline of ctx,
// or zero if there is no deadline still ahead.
func Limit(ctx context.Context) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return 0
	}
	left := max(time.Until(deadline), 0)
	return left - Lead(left)
}

// Earliest returns the earlier of two limits, of which one that is not positive is none.
func Earliest(own, engines time.Duration) time.Duration {
	if engines > 0 && (own <= 0 || engines < own) {
		return engines
	}
	return own
}
