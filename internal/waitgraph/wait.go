package waitgraph

import (
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// The phases that no stack shows.
var (
	// Crashed is that of the goroutine that ended the process.
	Crashed = &rules.Rule{
		Kind: diagnose.Unknown, What: "it crashed the process, and waits for nothing", Span: rules.Endless, Honours: diagnose.NotKnown,
		Fix: rules.Fix{Change: "fix the fault that the message above the dump names"},
	}
	pollingLock = &rules.Rule{
		Kind: diagnose.FileIO, What: "waiting for a file lock, which it seems to retry between sleeps", Span: rules.Ends, Honours: diagnose.NotKnown,
		Fix: rules.Fix{Change: "put a limit on the wait for the lock, such as the library's open timeout"},
	}
)

// amendPhases applies what the dump says of single goroutines.
func (g *Graph) amendPhases() {
	crash := g.Dump.Crash
	for i := range g.Waits {
		w := &g.Waits[i]
		if r := w.Resource(); r != nil && r.Polled {
			w.Phase = pollingLock
		}
		if (crash.Kind == stackdump.Panic || crash.Kind == stackdump.Fatal) && crash.Goroutine != 0 && w.G.ID == crash.Goroutine {
			w.Phase = Crashed
		}
	}
}

// Resource is the file, pipe, file lock or child that w waits on, or nil.
func (w *Wait) Resource() *stackdump.Resource { return w.facts().Resource }

// OtherProcess is the process that w waits for, where the kernel shows it, or nil.
func (w *Wait) OtherProcess() *stackdump.Program {
	if r := w.Resource(); r != nil {
		return r.Process
	}
	if w.Direct {
		return w.Socket.PeerProcess
	}
	return nil
}

// HasTimer reports whether a timer, a ticker or a deadline will end w's wait on channels.
func (w *Wait) HasTimer() bool {
	return slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.Timer != nil })
}

// Pauses reports whether w waits only for time to pass, and not for a ticker.
func (w *Wait) Pauses() bool {
	switch {
	case w.Phase.Kind == diagnose.Sleep:
		return true
	case w.Park&(rules.OnReceive|rules.OnSelect) == 0 || w.Phase.Bounded() || w.Phase.Network():
		return false
	case len(w.Awaits()) == 0:
		return w.Park == rules.OnSelect && w.NamedRetry
	}
	return w.HasTimer() && w.Ticker() == nil && !slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.Timer == nil && !o.ContextDone && !w.NamedRetry })
}

// TimeLeft is how soon w's own timeout fires, if it is known to have one.
func (w *Wait) TimeLeft() (time.Duration, bool) {
	if t := (Chain{End: w}).Timeout(w); t != nil && t.Source != stackdump.NoTimeout {
		return t.In, true
	}
	return 0, false
}
