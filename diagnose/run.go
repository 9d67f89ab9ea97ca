package diagnose

import (
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

// The marks by which a watchdog's run is found in a dump.
const (
	// RunFunc is on the stack of a run's own goroutine, once for each nested run.
	// Its first argument is the run's id.
	RunFunc = "github.com/stuckdump/stuckdump/watchdog.invoke"
	// JobLabel is the pprof label that holds the job's name.
	JobLabel = "job"
	// SlotLabel is the pprof label that tells apart the concurrent runs of a job. Slots are reused
	// and labels are inherited, so a slot only nominates a goroutine.
	SlotLabel = "stuckdump_slot"
)

// A Run is one execution of a job, as its watchdog knows it.
type Run struct {
	ID   uint64
	Job  string
	Slot string
	// Nested are the runs under way inside this one. On its goroutine, their labels hide its own.
	Nested []Run
	// Goroutine, if set, names the goroutine outright, whether or not it has RunFunc on its stack.
	Goroutine uint64
	// ServedAt is the local address of the request that the run serves, if it serves one.
	ServedAt string
	Elapsed  time.Duration
	// Deadline is zero for no limit.
	Deadline time.Duration
	Overdue  bool
}

// A RunFinding is the diagnosis of one run.
type RunFinding struct {
	// Finding has a Count of one. It is nil if the run's goroutine is not in the dump beyond doubt.
	// Runs may share one, so it must not be changed.
	Finding *Finding
	// Owned are the connections that the dump proves the run, or a child it waits for, to be blocked on,
	// and that nothing else uses. Only these may be reset.
	Owned []stackdump.Socket
	// NotOwned says why Owned is empty, and what to change.
	NotOwned string
}
