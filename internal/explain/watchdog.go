package explain

import (
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/stackdump"
)

// What a watchdog adds to a finding, from how it came by it.
const (
	OnlyOwnStack  = "Only the run's own stack could be read in time, so what is behind its wait is not known."
	FromOtherRuns = "So many runs are overdue that this is the diagnosis of others of the job that have the very same stack."
	// AfterPanicMissed ends the fix of a panic after which a job has not started again.
	AfterPanicMissed = "; and recover inside the guard against overlapping runs, or release that guard in a defer"
)

// CaptureFailed is the evidence for a finding that a failed capture left incomplete.
func CaptureFailed(why string) string {
	return "The capture failed before it had everything: " + why + "."
}

// Panic describes a run that panicked at a site.
func Panic(site stackdump.Frame) (what, summary, fix string) {
	at := describe.ShortLocation(site)
	return "a run panicked", describe.ShortName(site) + " panicked at " + at, "fix the panic at " + at + "; its value is in the log of whatever recovered it"
}
