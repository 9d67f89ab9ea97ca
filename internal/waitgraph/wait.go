package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// amendPhases applies what the dump says of single goroutines.
func (g *Graph) amendPhases() {
	crash := g.Dump.Crash
	for i := range g.Waits {
		w := &g.Waits[i]
		if r := w.Resource(); r != nil && r.Polled {
			w.Phase = rules.PollingLock
		}
		if w.G.Leaked && w.Row == rules.General(rules.OnHidden) {
			w.Phase = rules.LeakedOnChannel
		}
		if (crash.Kind == stackdump.Panic || crash.Kind == stackdump.Fatal) && crash.Goroutine != 0 && w.G.ID == crash.Goroutine {
			w.Phase = rules.Crashed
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

// Timeout is w's own, or nil if it is not known to have one.
func (w *Wait) Timeout() *stackdump.Timeout {
	if t := (Chain{Start: w, End: w}).timeout(); t != nil && t.Source != stackdump.NoTimeout {
		return t
	}
	return nil
}
