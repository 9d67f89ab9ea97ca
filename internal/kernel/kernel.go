package kernel

import (
	"errors"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

// ErrChanged means that a connection was closed or has carried data since it was observed,
// so the evidence against it is out of date. Observing again may give new evidence.
var ErrChanged = errors.New("the connection has changed since it was observed")

// A Wait is what memory shows of a goroutine that may be waiting on a resource.
type Wait struct {
	// Goroutine has Facts of its own.
	Goroutine *stackdump.Goroutine
	// FD is the descriptor that it waits on in the runtime's poller, or -1.
	FD int
	// SP and StackHi bound the part of its stack that is in use.
	SP, StackHi uint64
}

// A ReadFunc copies the process's memory at addr, and reports whether it filled buf.
type ReadFunc = func(addr uint64, buf []byte) bool

// MayHaveResource reports whether Resources has anything to ask about a goroutine.
func MayHaveResource(g *stackdump.Goroutine) bool {
	return g.State == "syscall" || g.State == "IO wait" || pausesBriefly(g)
}

// maxRetryPause is the longest sleep that is taken for one between tries at a file lock.
const maxRetryPause = time.Minute

// pausesBriefly reports whether a timer will soon wake the goroutine.
func pausesBriefly(g *stackdump.Goroutine) bool {
	if t := g.Facts.Timeout; g.State == "sleep" {
		return t == nil || t.In <= maxRetryPause
	}
	return slices.ContainsFunc(g.Facts.Awaits, func(o stackdump.Object) bool { return o.Timer != nil && o.Timer.FiresIn <= maxRetryPause })
}
