package locks

import (
	"math"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
)

// releases returns what a call of a closure may release, at any time from now on.
func (a *analysis) releases(p *path, closure flow.Value) (effects []effect) {
	code := a.ClosureCode(p.State, closure)
	if code.Role != flow.NotFound && isRuntime(code) {
		return nil
	}
	state, target := a.CallOf(p.State, closure)
	a.ForgetWritable(state, code)
	caller := &path{State: state}
	for _, after := range append(a.call(caller, target), caller) {
		for _, e := range after.Effects {
			if e.kind == release {
				effects = moveToEnd(effects, e)
			}
		}
	}
	return effects
}

func (a *analysis) closureSummary(p *path, closure flow.Value) *summary {
	return a.search.summarize(a.ClosureCode(p.State, closure))
}

// handOver takes a lock to be given up once a closure that releases it has been passed on, as to a
// go statement or a sync.Once. There is no telling when that will run.
func (a *analysis) handOver(p *path, closure flow.Value) {
	if a.closureSummary(p, closure).changesLocks {
		for _, e := range a.releases(p, closure) {
			a.record(p, e)
		}
	}
}

// handOverStored is for a closure that goes into a new object, or whose variable is captured.
func (a *analysis) handOverStored(p *path, addr, content flow.Value) {
	if addr.Is(flow.Allocated) {
		a.handOver(p, content)
	} else {
		a.handOverVariable(p, content)
	}
}

// handOverVariable is for the address of a variable that has a closure, which is how one is captured or sent.
func (a *analysis) handOverVariable(p *path, addr flow.Value) {
	if addr.Is(flow.StackPointer) {
		a.handOver(p, p.Stored(addr))
	}
}

func (a *analysis) handOverArguments(p *path, callee *flow.Function) {
	for _, r := range a.Arch.Arguments[:min(callee.ArgSize/wordSize, uint64(len(a.Arch.Arguments)))] {
		a.handOver(p, p.Registers[r])
		a.handOverVariable(p, p.Registers[r])
	}
}

func (a *analysis) deferCall(p *path, closure flow.Value) {
	code := a.ClosureCode(p.State, closure)
	for _, e := range a.releases(p, closure) {
		e.kind, e.by = deferredRelease, code.Entry
		a.record(p, e)
	}
	if code.Role == flow.NotFound || a.search.summarize(code).forwards {
		a.lastIndirect = math.MaxInt // it will be made after all else
	}
}

// frameReleases returns what the closures in the frame may release. The compiler keeps no list of
// most deferred calls, but their closures are among these.
func (a *analysis) frameReleases(p *path) (effects []effect) {
	for closure := range p.Slots() {
		if a.closureSummary(p, closure).changesLocks {
			for _, e := range a.releases(p, closure) {
				effects = moveToEnd(effects, e)
			}
		}
	}
	return effects
}

// useDeferredAddresses is for a lock that was looked up once to take it, and again to defer its
// release. Only the closure that releases it has kept its address.
func (a *analysis) useDeferredAddresses(p *path) {
	for i, held := range p.Effects {
		if held.kind != acquire || !held.lock.Is(flow.Computed) || held.at.call != nil || p.Keeps(held.lock) {
			continue
		}
		released := slices.DeleteFunc(a.frameReleases(p), func(e effect) bool {
			isHeld := slices.ContainsFunc(p.Effects, func(other effect) bool { return other.kind == acquire && other.lock == e.lock })
			return isHeld || e.shared != held.shared || !e.lock.Is(flow.Computed) || e.lock.Offset != held.lock.Offset
		})
		if len(released) == 1 {
			p.Effects = slices.Clone(p.Effects)
			p.Effects[i].lock = released[0].lock
		}
	}
}
