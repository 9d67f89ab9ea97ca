package stackdump

import "time"

// A Format is the kind of evidence that a dump was made from.
type Format string

const (
	// Traceback is debug=2 text, a crash or SIGQUIT dump, or a read of process memory.
	// It has ids, states, wait times, parents and arguments.
	Traceback Format = "traceback"
	// Profile is the proto goroutine profile. It has stacks, counts and labels.
	Profile Format = "profile"
	// ProfileText is debug=1 text: a Profile without the runtime's own frames.
	ProfileText Format = "profile-text"
)

// A Dump is the goroutines of one process at one moment.
type Dump struct {
	Format Format
	// Time is when the dump was taken, or zero if the input does not say.
	Time       time.Time
	Goroutines []Goroutine
	// Sockets is the process's socket table, where it could be read.
	Sockets []Socket
	// MainModule is the module path of the program, where it is known.
	MainModule string
	// Losses has a sentence for each way in which the input was cut or damaged.
	Losses []string
	// Notes has a sentence for what else the input held and was left out, such as the
	// traceback of a recovered panic. The dump is no less complete for it.
	Notes []string
	// HeldBack says why a live process gave only a profile, and is empty otherwise.
	HeldBack string
	// Pause is how long taking this dump stopped the process, measured or estimated.
	Pause time.Duration
	// Program is the process itself, where the kernel could be asked.
	Program *Program
	// Crash is why the runtime or the testing package wrote the dump, if it says.
	Crash Crash
	// Excerpt is set when the process had goroutines that are not here, so that nothing follows from an absence.
	Excerpt bool
	// Searched is set when every goroutine's Facts have its Holds and Reaches.
	Searched bool
	// StackBytes is the memory that the process's goroutine stacks take, where it is known.
	StackBytes int64
}

// A Crash is what ended a process. It has none of the message's own text, which may be a user's data.
type Crash struct {
	Kind CrashKind
	// Goroutine is the id of the one that panicked or failed, or zero.
	Goroutine uint64
	// After is a test's timeout, and Tests are those that were running when it passed.
	After time.Duration
	Tests []string
}

// A CrashKind is a reason for which a process ends with a dump. It is zero for none.
type CrashKind uint8

// The kinds of crash.
const (
	// Deadlock is the runtime's "all goroutines are asleep".
	Deadlock CrashKind = iota + 1
	TestTimeout
	Panic
	// Fatal is any other fatal error of the runtime's.
	Fatal
)

// Len counts the dump's goroutines.
func (d *Dump) Len() int {
	n := 0
	for i := range d.Goroutines {
		n += d.Goroutines[i].Count
	}
	return n
}

// Partial reports whether some of the process's goroutines or frames are missing.
func (d *Dump) Partial() bool { return len(d.Losses) > 0 }

// A Process is the dumps of one process, oldest first. Its goroutineleak profiles come before the others.
type Process struct {
	// Name tells apart the processes of one input, such as the pods of an interleaved log.
	Name    string
	Samples []*Dump
}

// A Goroutine is one goroutine or, in a profile, Count goroutines with one stack and one set of labels.
type Goroutine struct {
	// ID and Parent are zero where the format lacks them.
	ID, Parent uint64
	Count      int
	// State is the runtime's wait reason or status, such as "IO wait". It is empty in a profile.
	// The marks "(scan)", "(durable)" and "(leaked)" are left off; "(nil chan)" and "(no cases)" stay.
	State string
	// Wait is the runtime's figure for how long the goroutine has been blocked. Only a garbage collection
	// starts the count, from the time of the one before, so it can be minutes too low or two too high.
	Wait time.Duration
	// Stack is shared by the goroutines of a dump that have the same frames. It is never nil.
	Stack *Stack
	// Labels are the pprof labels. The map may be shared and must not be changed.
	Labels map[string]string
	// Args has the first argument word of each frame: zero where it is absent or may be stale.
	// It links goroutines to each other and to sockets, and never goes into a report.
	Args []uint64
	// Fingerprint is a digest of all its argument words, in a dump from an endpoint, and otherwise zero.
	// It stays the same for as long as the goroutine stays blocked.
	Fingerprint uint64
	// Leaked is the runtime's proof that nothing can end the wait.
	Leaked bool
	// Facts is nil unless the process's memory was read.
	Facts *Facts
}

// Arg returns the first argument word of Stack.Frames[i], or zero if it is not known.
func (g *Goroutine) Arg(i int) uint64 {
	if i < 0 || i >= len(g.Args) {
		return 0
	}
	return g.Args[i]
}

// A Stack is a distinct list of frames, innermost first.
type Stack struct {
	Frames []Frame
	// CreatedBy is the go statement that started the goroutine, or zero if it is not known.
	CreatedBy Frame
	// Elided is set when frames are missing, from the middle or from the outer end.
	Elided bool
}

// A Frame is one call.
type Frame struct {
	// Func is the full symbol with its escapes undone, such as "github.com/nats-io/nats.go.(*Conn).Flush".
	Func string `json:"func"`
	// Package is the import path that starts Func.
	Package string `json:"-"`
	File    string `json:"file"`
	Line    int    `json:"line"`
}
