package waitgraph

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/stackdump"
)

// The pprof labels that a run passes on to the goroutines that it starts.
const (
	JobLabel  = "job"
	SlotLabel = "stuckdump_slot"
)

type labels struct{ job, slot string }

const (
	// StampError is by how much a traceback may overstate a wait. A collection stamps blocked goroutines
	// with the time of the collection before, and the runtime forces one every two minutes.
	StampError = 2 * time.Minute
	// captureSlack allows for the time between reading a run's age and reading its socket.
	captureSlack = 250 * time.Millisecond
)

// A Run is one execution of a job, as its watchdog knows it.
type Run struct {
	ID   uint64
	Job  string
	Slot string
	// Nested are the runs under way inside this one. On its goroutine, their labels hide its own.
	Nested []Run
	// Goroutine, if set, names the goroutine outright, in a dump that has ids.
	Goroutine uint64
	Elapsed   time.Duration
	// Deadline is zero for no limit.
	Deadline time.Duration
	Overdue  bool
	// Earlier are the last two samples of its goroutine before this one, oldest first.
	Earlier []Sample
	// Abort is set if the run's connection is to be reset, which takes a dump of the whole process.
	Abort bool
	// Bystander is set for a run that is given only so that its goroutine has its job. It gets no finding.
	Bystander bool
}

// A Sample is the count of a goroutine's parks, as in stackdump.Facts, when its run was so old.
type Sample struct {
	Parks uint8
	Age   time.Duration
}

// Job is the job that w works for, or empty.
func (w *Wait) Job() string {
	if run := cmp.Or(w.Run, w.StartedBy); run != nil {
		return run.Job
	}
	return w.labels.job
}

// LeftOver reports whether w has a job only by the labels that it inherited from some run.
func (w *Wait) LeftOver() bool {
	return w.Run == nil && w.StartedBy == nil && len(w.Runs) == 0 && w.labels.slot != ""
}

// inRun reports whether w is, or works for, the run with an id.
func (w *Wait) inRun(id uint64) bool {
	return w.Run != nil && w.Run.ID == id || w.StartedBy != nil && w.StartedBy.ID == id || w.shows(id)
}

// shows reports whether one of w's calls of RunFunc has an id, which is zero where it is not known.
func (w *Wait) shows(id uint64) bool {
	return slices.ContainsFunc(w.Runs, func(at int) bool { return w.G.Arg(at) == id })
}

// runFrames are w's functions inside its run, or all of them if it has none.
func (w *Wait) runFrames() []string {
	if len(w.Runs) == 0 {
		return w.Names
	}
	return w.Names[:w.Runs[len(w.Runs)-1]]
}

// made reports whether a closure is written inside a function that w's run is in.
func (w *Wait) made(s *classify.Symbol) bool {
	return s.Closure() && s.Origin != classify.Standard && slices.ContainsFunc(w.runFrames(), func(name string) bool {
		return len(s.Name) > len(name) && s.Name[len(name)] == '.' && strings.HasPrefix(s.Name, name)
	})
}

// contains reports whether other is nested in run, at any depth.
func (run *Run) contains(other *Run) bool {
	return other != nil && slices.ContainsFunc(run.Nested, func(nested Run) bool { return nested.ID == other.ID || nested.contains(other) })
}

// beganAfter reports whether a connection has been silent since before the run began. The run may be nil.
func (run *Run) beganAfter(s *stackdump.Socket) bool {
	return run != nil && run.Elapsed > 0 && peer.Silence(s) > run.Elapsed+captureSlack
}
