package locks

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
)

const (
	// maxHelperSize is the largest function that is followed although it uses no lock itself.
	maxHelperSize = 384
	// maxDeferrerSize is the largest that is followed because it defers a call, which may be one to unlock.
	maxDeferrerSize = 2048
	maxCallDepth    = 16
	maxOutcomes     = 2
)

// A summary says whether a call of a function needs to be followed.
type summary struct {
	method method
	// changesLocks is set unless it leaves locks as it found them.
	changesLocks bool
	// releases are those that it may make, and isCertain is set if it always does the same.
	releases  []effect
	isCertain bool
	lookup    *lookup
	// forwards is set if it calls a method of an interface that its caller gives it, and makes no other indirect call.
	forwards bool
}

var neutral = new(summary)

// isRuntime leaves out semacquire1, whose frame has the address of the lock that a writer waits on.
func isRuntime(f *flow.Function) bool {
	return f.Role != flow.Ordinary || strings.HasPrefix(f.Name, "internal/runtime/") ||
		strings.HasPrefix(f.Name, "runtime.") && f.Name != "runtime.semacquire1"
}

func (s *search) summarize(f *flow.Function) *summary {
	if known := s.summaries[f.Entry]; known != nil {
		return known
	}
	if isRuntime(f) || s.depth == maxCallDepth {
		return neutral
	}
	// This is all that a call of itself sees.
	found := &summary{method: methodOf(f.Name)}
	if s.summaries[f.Entry] = found; found.method != noMethod {
		return found
	}
	s.depth++
	defer func() { s.depth-- }()
	usesLocks, mayForward := s.scan(f)
	if !usesLocks && !mayForward {
		return found
	}
	a, entry := s.analyze(f, binding{})
	if a == nil {
		return found
	}
	exits, _ := flow.Solve(a.Walk, entry, a)
	if !usesLocks {
		found.forwards = a.forwards()
		return found
	}
	found.lookup = a.lookup(exits)
	outcomes := a.outcomes(exits)
	for _, p := range outcomes {
		found.changesLocks = found.changesLocks || len(p.Effects) > 0
		found.releases = append(found.releases, without(p.Effects, effect.isAcquire)...)
	}
	found.isCertain = len(outcomes) == 1
	return found
}

// scan tells from a function's calls alone whether it is worth decoding. Few are.
func (s *search) scan(f *flow.Function) (usesLocks, mayForward bool) {
	isHelper := f.Size() <= maxHelperSize
	for callee := range s.code.Callees(f) {
		switch {
		case callee.Role == flow.NotFound:
			mayForward = isHelper
		case methodOf(callee.Name) != noMethod,
			callee.Role == flow.RunsDeferred && f.Size() <= maxDeferrerSize,
			isHelper && s.summarize(callee).changesLocks:
			return true, false
		}
	}
	return false, mayForward
}

func (a *analysis) forwards() bool {
	for _, target := range a.unbound {
		// A closure's code is at offset 0, and an interface's methods are further on.
		addr, ok := target.Source()
		return len(a.unbound) == 1 && ok && addr.Offset != 0 && !target.IsLocal()
	}
	return false
}

// outcomes returns the ways in which the function returns, as far as its caller cares.
func (a *analysis) outcomes(exits []*path) (outcomes []*path) {
	for _, p := range exits {
		p.Effects = a.netEffects(p.Effects)
		outcomes = flow.Join(a.Reader, outcomes, p)
	}
	if len(outcomes) <= maxOutcomes {
		return outcomes
	}
	// Make one of many. A lock that some take and others release is one that is taken and released on the same condition.
	var all []effect
	one := &path{State: outcomes[0].State}
	for _, p := range outcomes {
		all = append(all, p.Effects...)
		one.KeepCommon(p.State)
	}
	for _, e := range all {
		if e.kind == release && !slices.ContainsFunc(all, func(held effect) bool { return held.takes(e) }) {
			one.Effects = moveToEnd(one.Effects, e)
		}
	}
	return []*path{one}
}

// asRelease returns how a caller sees a release of the effect's lock.
func (a *analysis) asRelease(e effect) effect {
	if a.IsOwn(e.lock) {
		e.lock = e.lock.Blank()
	}
	return effect{kind: release, shared: e.shared, byCallee: true, ofAny: e.ofAny, lock: e.lock}
}

func (a *analysis) netEffects(effects []effect) (net []effect) {
	for _, e := range effects {
		released := a.asRelease(e)
		givenUp := slices.Index(net, released)
		switch {
		case e.kind == release && givenUp < 0 && !slices.Contains(a.lookedUp, released):
			net = append(net, released)
		case e.kind != acquire:
		case givenUp >= 0:
			net = slices.Delete(net, givenUp, givenUp+1)
		case e.at.order > a.lastIndirect: // or else that call may have released it
			e.at = nil
			net = append(net, e)
		}
	}
	return net
}
