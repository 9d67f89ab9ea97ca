package locks

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A site is what is known about locks at one pc.
type site struct {
	siteKey
	function *flow.Function
	// paths are the ways of getting there, and common is what they all know. It is nil if they are not known.
	paths  []*path
	common *flow.State
	// takes and releases say whether any path does.
	takes, releases bool
	deferred        []deferredUnlock
	// indirect are the indirect calls that may have been made by now.
	indirect []indirectCall
	// frames are those outside package sync.
	frames []stackdump.Frame
	// pending is where an RWMutex is being locked, if that has got as far as to wait for readers.
	pending *position
}

type indirectCall struct {
	callSite
	target flow.Value
}

// A siteKey is all that decides a site.
type siteKey struct {
	// pc is a return address, unless a signal interrupted the function there.
	pc          uint64
	interrupted bool
	// bound is the last of the indirect calls whose targets are known.
	bound binding
}

// A binding is the target of an indirect call. It is in addition to those of an earlier site, if there is one.
type binding struct {
	callSite
	entry   uint64
	earlier *site
}

// target returns the entry of what a call is bound to, or zero.
func (b binding) target(call callSite) uint64 {
	if b.earlier == nil || b.callSite == call {
		return b.entry
	}
	return b.earlier.bound.target(call)
}

func (s *search) site(key siteKey) *site {
	here := s.sites[key]
	if here == nil {
		here = s.newSite(key)
		s.sites[key] = here
	}
	return here
}

func (s *search) newSite(key siteKey) *site {
	pc := key.pc
	if !key.interrupted {
		pc-- // into the call
	}
	here := &site{siteKey: key, function: s.code.FunctionAt(pc)}
	if isRuntime(here.function) || methodOf(here.function.Name) == slowPath {
		return here
	}
	source := s.sourceAt(pc)
	here.frames = source.frames
	if a, entry := s.analyze(here.function, key.bound); a != nil {
		here.paths = a.pathsTo(key, entry)
		for call, target := range a.unbound {
			if !target.Is(flow.Unknown) && len(here.paths) > 0 {
				here.indirect = append(here.indirect, indirectCall{call, target})
			}
		}
	}
	if len(here.paths) == 0 {
		here.releases, _ = s.scan(here.function)
		return here
	}
	if here.common = here.paths[0].State; len(here.paths) > 1 {
		here.common = s.code.Clone(here.common)
	}
	for _, p := range here.paths {
		here.common.KeepCommon(p.State)
		// Inside a lock's method the last effect is that method's own, which is not complete.
		if n := len(p.Effects) - 1; n >= 0 && p.Effects[n].kind == acquire && slices.Equal(p.Effects[n].at.frames, here.frames) {
			if source.method == locksRWMutex {
				here.pending = p.Effects[n].at
			} else if source.method != noMethod {
				p.Effects = p.Effects[:n]
			}
		}
		for _, e := range p.Effects {
			here.takes, here.releases = here.takes || e.kind == acquire, here.releases || e.kind == release
		}
	}
	here.deferred = deferredUnlocks(here.paths)
	return here
}

// pathsTo returns the ways in which a frame may be at a site, with its call under way.
func (a *analysis) pathsTo(key siteKey, entry *flow.State) []*path {
	paths := flow.SolveTo(a.Walk, entry, a, key.pc, !key.interrupted)
	for _, p := range paths {
		a.useDeferredAddresses(p)
		if key.interrupted {
			a.ForgetRegisters(p.State)
			continue
		}
		callee := a.Callee(a.Operand(p.State))
		a.beginCall(p, callee)
		a.ForgetWritable(p.State, callee)
	}
	return paths
}
