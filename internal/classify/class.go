package classify

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Class is what follows from a stack and a state alone. It is worked out once for all the
// goroutines that share them.
type Class struct {
	Stack   *stackdump.Stack
	Symbols []*Symbol
	// Names are those of the symbols.
	Names   []string
	Creator *Symbol
	Park    rules.Park
	// Inner counts the leading primitive frames, so Symbols[Inner] asked for the wait.
	Inner int
	// Reach counts the frames between the wait and the site, which is all of them if there is none.
	Reach int
	Site  stackdump.Frame
	rules.Match
	Poll int   // the position of runtime_pollWait, or -1
	Runs []int // the positions of RunFunc

	Background  bool // plumbing
	Foreign     bool // no frame is the program's own
	Serving     bool // inside a server's handler
	Testing     bool
	Main        bool
	InOperation bool // inside a call that is meant to end
	NamedRetry  bool // in functions that are named for trying again
}

// The functions that call a server's handlers, and tests.
var (
	HandlerHosts = slices.Concat(rules.HTTPHandler, rules.GRPCHandler, rules.Frames{"net/rpc.(*service).call"})
	TestHosts    = rules.Frames{"testing.tRunner", "testing.(*B).runN", "testing.runExample"}
)

// Classify works out what follows from a stack and the runtime's name for its state.
func (c *Classifier) Classify(stack *stackdump.Stack, state string) *Class {
	k := &Class{Stack: stack, Symbols: make([]*Symbol, len(stack.Frames)), Creator: c.symbol(&stack.CreatedBy), Poll: -1}
	for i := range stack.Frames {
		s := c.symbol(&stack.Frames[i])
		k.Symbols[i], k.Names = s, append(k.Names, s.Name)
		if s.Primitive && k.Inner == i {
			k.Inner++
		}
		switch s.Name {
		case "internal/poll.runtime_pollWait":
			k.Poll = i
		case RunFunc:
			k.Runs = append(k.Runs, i)
		case "main.main", "runtime.main":
			k.Main = true
		}
	}
	k.Park = parkOf(k.Symbols, k.Names, k.Inner, state, c.layout.hidesRuntime())
	k.Serving, k.Testing = HandlerHosts.Among(k.Names), TestHosts.Among(k.Names)
	wrapper := k.findReach()
	k.Foreign = k.Reach == len(k.Symbols)
	k.Match = c.Table.Match(rules.Call{Names: k.Names[:k.Reach], Inner: k.Inner, Park: k.Park, Bare: k.NearestDependency() == ""})
	k.Site, k.Background = k.findSite(wrapper), k.isPlumbing()
	k.InOperation = k.inOperation()
	k.NamedRetry = k.Park&(rules.OnSleep|rules.OnReceive|rules.OnSelect) != 0 && k.namedRetry()
	return k
}

func (k *Class) isPlumbing() bool {
	switch {
	case k.Rule.Span == rules.Plumbing:
		return true
	case k.InWatchdog():
		return true
	case k.Inner < k.Reach && k.Symbols[k.Inner].Method() == "Accept":
		return true // a library's own kind of listener
	case !k.Foreign:
		return false
	case len(k.Symbols) == 0:
		return k.Creator.Origin != User && k.Stack.CreatedBy.Func != ""
	case k.Stack.Elided, len(k.Runs) > 0:
		return false
	case k.Serving:
		return !k.Rule.Bounded()
	case k.Creator.Origin == User:
		return !k.Rule.Bounded() && !k.Rule.Network()
	}
	return true
}

// InWatchdog reports whether the wait is one of this module's own.
func (k *Class) InWatchdog() bool {
	return k.Inner < len(k.Symbols) && k.Symbols[k.Inner].Origin == Own
}

// ParksMain reports whether main.main itself waits on nothing, which is how it says to run for ever.
func (k *Class) ParksMain() bool {
	return k.Site.Func == "main.main" && k.Park&(rules.OnNever|rules.OnNilReceive) != 0
}

// Entry is the position of the outermost frame of the program's own, or -1.
func (k *Class) Entry() int {
	for i, s := range slices.Backward(k.Symbols) {
		if s.Origin == User {
			return i
		}
	}
	return -1
}

// NearestDependency is the package of the innermost dependency between the wait and the site.
func (k *Class) NearestDependency() string {
	for _, s := range k.Symbols[k.Inner:max(k.Inner, k.Reach)] {
		if s.Origin == Dependency {
			return s.Pkg
		}
	}
	return ""
}

// CalledByProgram reports whether the site is a call within its goroutine's work, rather than the
// function that the goroutine was started with, as a worker's loop is.
func (k *Class) CalledByProgram() bool {
	for _, s := range k.Symbols[k.Reach+1:] {
		if !s.Primitive && !s.Closure() && s.Origin != Generated {
			return true
		}
	}
	return false
}
