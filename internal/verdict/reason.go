package verdict

import (
	"time"

	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

// A Reason is why a wait has its verdict.
type Reason uint8

// The reasons to call a wait only waiting, and then from BehindStuck on those to call it stuck. Where
// the goroutines of a finding have different reasons, the one that is listed later is given.
const (
	// Ignored has a function that the user asked to ignore, or its root has.
	Ignored Reason = iota
	// WithinLimits works for a run that is not overdue.
	WithinLimits
	// Looping was in another call in the sample before.
	Looping
	// Idle waits for a ticker.
	Idle
	MayBeEndless
	// InLibrary is a call that a library makes of its own accord.
	InLibrary
	MayBeLongPoll
	// Halted is for any wait in a process that cannot run.
	Halted
	// Leak never ends, and nothing waits for it.
	Leak
	// AgeUnknown and Young are meant to end, and are not known to have lasted the minimum wait.
	AgeUnknown
	Young
	// Crashed is the goroutine that ended the process.
	Crashed

	BehindStuck
	// Accumulating is at a place to which goroutines keep coming, and which none leaves.
	Accumulating
	Retrying
	Spinning
	// Lasted is meant to end, and has lasted the minimum wait.
	Lasted
	PeerLost
	// OtherSuspended waits for a process that cannot run.
	OtherSuspended
	TestTimedOut
	// AllAsleep is the runtime's own report of a deadlock.
	AllAsleep
	NeverEnds
	// ForOverdueRun is awaited by a run that is Overdue.
	ForOverdueRun
	Overdue
)

// Stuck reports whether it is a reason to call a wait stuck.
func (r Reason) Stuck() bool { return r >= BehindStuck }

// Healthy reports whether it shows that a wait is no fault, rather than leaving that open.
func (r Reason) Healthy() bool { return r == Ignored || r == WithinLimits || r == Looping }

// A Judgement is the verdict on one wait.
type Judgement struct {
	Reason   Reason
	Progress Progress
	// Age is how long it has waited at least. Stamped is set if that is the runtime's figure.
	Age     time.Duration
	Stamped bool
	// TooYoung is set if only time is lacking for it to be stuck.
	TooYoung bool
	// Advancing is set if it is completing calls.
	Advancing bool
	Run       *waitgraph.Run
}
