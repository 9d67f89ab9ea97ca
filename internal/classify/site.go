package classify

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// findReach sets Reach, and returns the outermost wrapper that it passed over, or -1.
func (k *Class) findReach() (wrapper int) {
	wrapper = -1
	for i := 0; i < len(k.Symbols); i++ {
		if k.Symbols[i].Origin != User {
			continue
		}
		end := i
		for end < len(k.Symbols) && k.Symbols[end].Origin == User {
			end++
		}
		// A wrapper that blocks by itself, on a lock of its own say, is where the wait starts.
		if i <= k.Inner || end == len(k.Symbols) || ownRequest(k.Symbols[i-1], k.Symbols[i]) || ownWait(k.Symbols[i-1]) || !k.hooked(end) && !delegates(k.Symbols[i-1], k.Symbols[end-1], k.Symbols[end]) {
			k.Reach = i
			return wrapper
		}
		wrapper, i = i, end
	}
	k.Reach = len(k.Symbols)
	return wrapper
}

var httpCalls = rules.Frames{"net/http.(*Client).*", "net/http.Get", "net/http.Head", "net/http.Post", "net/http.PostForm"}

// ownRequest reports whether a function makes a request of its own, as a wrapper does for a token,
// rather than passing on the one that it was given.
func ownRequest(callee, own *Symbol) bool {
	return httpCalls.Match(callee.Name) && !own.Closure() && !own.mentions("roundtrip")
}

// localPackages wait for things on this host, which no wrapper of a client passes a call on to.
var localPackages = set("os/exec os/user golang.org/x/sync/singleflight golang.org/x/sync/semaphore golang.org/x/sync/errgroup golang.org/x/time/rate")

// ownWait reports whether a function that calls callee starts a wait of its own, as a wrapper does that runs a plugin.
func ownWait(callee *Symbol) bool {
	return localPackages[callee.Pkg] || callee.Pkg == "sync" || callee.Pkg == "os" && callee.Receiver() != "os.(*File)"
}

// hooked reports whether the frames inside position end are within a call that a rule lists as hooks.
func (k *Class) hooked(end int) bool {
	for _, s := range k.Symbols[end:] {
		if s.Name == RunFunc || HandlerHosts.Match(s.Name) {
			break
		}
		if s.Hosts {
			return true
		}
	}
	return false
}

var (
	// ioVerbs start the methods of the interfaces through which a library reaches its transport.
	ioVerbs = []string{"Read", "Write", "Flush", "Sync", "Accept", "Dial", "RecvMsg", "SendMsg"}
	// runners call a function that they were given, whatever its name.
	runners = set("ServeHTTP Run Next Call Do Go")
)

// delegates reports whether the program's function own, which a library's caller called and which
// has called callee, only passes that call on.
func delegates(callee, own, caller *Symbol) bool {
	if own.Method() == "RoundTrip" || caller.Method() == "RoundTrip" {
		return true
	}
	if caller.Primitive || caller.Origin == Generated || caller.Name == RunFunc || runners[caller.Method()] {
		return false
	}
	called := callee.Name[strings.LastIndexByte(callee.Name, '.')+1:]
	switch {
	case strings.HasPrefix(called, "Dial") && caller.mentions("dial", "connect"):
		return true
	case callee.Pkg == caller.Pkg && caller.mentions("hook", "intercept"):
		return true
	case caller.Closure() && !strings.HasPrefix(own.Method(), "Dial"), called == "ReadAll":
		return false
	}
	return slices.ContainsFunc(ioVerbs, func(verb string) bool {
		return strings.HasPrefix(own.Method(), verb) && strings.HasPrefix(called, verb)
	})
}

func (k *Class) findSite(wrapper int) stackdump.Frame {
	switch {
	case !k.Foreign:
		return k.Stack.Frames[k.Reach]
	case wrapper >= 0 && (k.Symbols[wrapper].Method() != "RoundTrip" || k.Creator.Origin != Dependency):
		return k.Stack.Frames[wrapper]
	case k.Creator.Origin == User:
		return k.Stack.CreatedBy
	}
	return k.libraryCaller()
}

// libraryCaller stands in for the site of a goroutine that runs none of the program's own code.
func (k *Class) libraryCaller() stackdump.Frame {
	if len(k.Symbols) == 0 {
		return k.Stack.CreatedBy
	}
	// Where no rule knows the library, its own line that waits says more than that of its caller.
	if i := slices.IndexFunc(k.Symbols, func(s *Symbol) bool { return s.Origin == Dependency }); i == k.Inner && k.Row == rules.General(k.Park) && !k.Rule.Network() {
		return k.Stack.Frames[i]
	}
	from := min(max(k.Anchor, k.Inner), len(k.Symbols)-1)
	for i, s := range k.Symbols {
		if s.Hosts {
			from = max(from, i)
		}
	}
	for i := from + 1; i < len(k.Symbols); i++ {
		if s := k.Symbols[i]; !s.Primitive && s.Pkg != k.Symbols[from].Pkg && s.Origin != Generated {
			return k.Stack.Frames[i]
		}
	}
	return k.Stack.Frames[from]
}

// maxCallers bounds what a deep stack adds to an alert.
const maxCallers = 16

// Callers are the program's own frames outward from the site, up to the job's function. A line
// that recursion repeats is there once. The frames beyond a panic did not make the call.
func (k *Class) Callers() (callers []stackdump.Frame) {
	for i := k.Reach + 1; i < len(k.Symbols) && k.Names[i] != RunFunc && k.Names[i] != PanicFunc && len(callers) < maxCallers; i++ {
		if f := k.Stack.Frames[i]; k.Symbols[i].Origin == User && !k.Symbols[i].wrapsStatement() && f != k.Site && !slices.Contains(callers, f) {
			callers = append(callers, f)
		}
	}
	return slices.Clip(callers)
}

// PanicFunc is on the stack while a panic runs deferred calls.
const PanicFunc = "runtime.gopanic"

// Panics reports whether a panic is under way, so that the wait is in a deferred call.
func (k *Class) Panics() bool { return slices.Contains(k.Names, PanicFunc) }

// PanicSite is the program's own frame that the first panic came from. It is zero if there is none.
func (k *Class) PanicSite() stackdump.Frame {
	for at, name := range slices.Backward(k.Names) {
		if name != PanicFunc {
			continue
		}
		outer := k.Symbols[at:]
		i := slices.IndexFunc(outer, func(s *Symbol) bool { return s.Origin == User })
		if i < 0 {
			i = slices.IndexFunc(outer, func(s *Symbol) bool { return !s.Primitive })
		}
		if i >= 0 {
			return k.Stack.Frames[at+i]
		}
	}
	return stackdump.Frame{}
}
