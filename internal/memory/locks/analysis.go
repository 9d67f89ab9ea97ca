package locks

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

// An analysis follows one call of a function, and notes what that does to locks.
type analysis struct {
	*flow.Walk
	search *search
	// callers starts with the function in question, and is empty for that itself.
	callers []*analysis
	// bound has the indirect calls whose targets are known, and unbound gets the targets of the others.
	bound   binding
	unbound map[callSite]flow.Value
	// lastIndirect is the order of the last block that calls, or defers, who knows what, or -1.
	lastIndirect int
	positions    []*position
	// lookedUp has, as releases, the fields in which the function takes locks that it has looked up.
	// If it releases such a lock, that is taken to be its own.
	lookedUp []effect
}

// A callSite is the pc of a call, and that of the call in the function in question that leads to it, if any.
type callSite struct{ outer, inner uint64 }

// analyze starts at a function's entry, or returns nil if it cannot be read.
func (s *search) analyze(f *flow.Function, bound binding) (*analysis, *flow.State) {
	w, entry := s.code.Start(f.Entry)
	if w == nil {
		return nil, nil
	}
	return &analysis{Walk: w, search: s, bound: bound, unbound: map[callSite]flow.Value{}, lastIndirect: -1}, entry
}

// Step implements flow.Rules.
func (a *analysis) Step(p *path) []*path {
	switch o := a.Op(); o.Kind {
	case machine.Call:
		return a.call(p, a.Operand(p.State))
	case machine.Atomic:
		a.atomic(p, a.Operand(p.State))
	case machine.IsZero: // which is how the result of a compare-and-swap is read
		if n := len(p.Effects) - 1; n >= 0 && p.Effects[n].kind == attempt {
			tried := p.Effects[n]
			p.Effects = p.Effects[:n]
			return a.try(p, o.Dst, tried)
		}
	case machine.Store:
		a.handOverStored(p, a.Operand(p.State), a.Read(p.State, o.A))
	}
	a.Walk.Step(p.State)
	return nil
}

// call applies a call of target, and returns the paths of its further outcomes.
func (a *analysis) call(p *path, target flow.Value) []*path {
	callee, receiver := a.callee(target), a.Argument(p.State, 0)
	a.beginCall(p, callee)
	if callee.Role == flow.Defers || callee.Role == flow.DefersRecord {
		a.deferCall(p, a.ClosureGiven(p.State, callee))
	}
	summary := a.search.summarize(callee)
	if summary.changesLocks || summary.forwards {
		return a.follow(p, callee, summary)
	}
	a.endCall(p, callee)
	switch m := summary.method; {
	case m == tries || m == triesRead:
		return a.try(p, a.Arch.Arguments[0], m.effect(receiver, a.position(a.Op().PC)))
	case m.isPublic():
		a.record(p, m.effect(receiver, a.position(a.Op().PC)))
	}
	return nil
}

// beginCall applies what a callee may have done to locks at any time since it was called.
func (a *analysis) beginCall(p *path, callee *flow.Function) {
	switch callee.Role {
	case flow.Defers, flow.DefersRecord:
	case flow.RunsDeferred:
		a.runDeferred(p)
	default:
		a.handOverArguments(p, callee)
	}
}

func (a *analysis) endCall(p *path, callee *flow.Function) {
	a.ForgetWritable(p.State, callee)
	a.AfterCall(p.State, callee)
}

// callee returns the function that the current op calls, and notes the call if that is not known.
func (a *analysis) callee(target flow.Value) *flow.Function {
	static := a.Callee(target)
	if static.Role != flow.NotFound {
		return static
	}
	site := callSite{inner: a.Op().PC}
	if len(a.callers) > 0 {
		site.outer = a.callers[0].Op().PC
	}
	if entry := a.bound.target(site); entry != 0 {
		return a.FunctionAt(entry)
	}
	a.unbound[site], a.lastIndirect = target, max(a.lastIndirect, a.Block.Order)
	return static
}

// follow goes into a callee. It leaves p as the first outcome of that, and returns the rest.
func (a *analysis) follow(p *path, callee *flow.Function, s *summary) []*path {
	inner, outcomes := a.enter(p, callee)
	if s.lookup != nil {
		a.position(a.Op().PC).call = a.search.keyedCall(callee, p.State)
	}
	if a.endCall(p, callee); inner == nil {
		if len(s.releases) > 0 {
			a.record(p, effect{kind: release, ofAny: true})
		}
		return nil
	}
	if s.forwards && inner.lastIndirect >= 0 {
		a.lastIndirect = max(a.lastIndirect, a.Block.Order)
	}
	paths := []*path{p}
	for len(paths) < len(outcomes) {
		paths = append(paths, p.Clone(a.Reader))
	}
	for i, outcome := range outcomes {
		for _, e := range outcome.Effects {
			if e.kind == acquire {
				e.at = a.position(a.Op().PC)
			}
			a.record(paths[i], e)
		}
		inner.Return(paths[i].State, outcome.State)
		// A caller must be able to tell whether it got the lock. So an error is not nil if the other outcome's is.
		for _, r := range a.Arch.Arguments {
			if len(outcomes) == 2 && outcomes[1-i].Registers[r] == flow.Number(0) {
				a.AssumeNotZero(paths[i].State, r)
			}
		}
	}
	return paths[1:]
}

// enter returns nil if the callee is beyond the limits, or a call of it is already being followed.
func (a *analysis) enter(p *path, callee *flow.Function) (inner *analysis, outcomes []*path) {
	callers := append(slices.Clip(a.callers), a)
	if len(callers) > maxCallDepth || slices.ContainsFunc(callers[1:], func(outer *analysis) bool { return outer.Function.Entry == callee.Entry }) {
		return nil, nil
	}
	w, entry := a.Enter(p.State, callee)
	if w == nil {
		return nil, nil
	}
	inner = &analysis{Walk: w, search: a.search, callers: callers, bound: a.bound, unbound: a.unbound, lastIndirect: -1}
	exits, ok := flow.Solve(w, entry, inner)
	if !ok {
		return nil, nil
	}
	return inner, inner.outcomes(exits)
}

// try leaves p as an attempt that failed, and returns one that succeeded.
func (a *analysis) try(p *path, result machine.Register, e effect) []*path {
	taken := p.Clone(a.Reader)
	e.kind = acquire
	a.record(taken, e)
	taken.Set(result, flow.Number(1))
	p.Set(result, flow.Number(0))
	return []*path{taken}
}
