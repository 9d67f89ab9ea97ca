package locks

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A path is what is known on all the ways to an op that have done the same to locks.
type path = flow.Path[effect]

// An effect is a lock taken and still held, or the release of one that the function may not have taken.
type effect struct {
	kind   effectKind
	shared bool
	// byCallee is set for a release that a function which has returned made.
	byCallee bool
	// ofAny is set for a release in code that could not be followed, which may be of any lock.
	ofAny bool
	lock  flow.Value
	// at is where a lock was taken.
	at *position
	// by is the entry of the closure that makes a deferred release.
	by uint64
}

type effectKind uint8

const (
	acquire effectKind = iota
	// attempt is a TryLock whose compare-and-swap has yet to be tested.
	attempt
	release
	deferredRelease
)

// A position is a line outside package sync, with the calls that it is inlined in.
type position struct {
	frames []stackdump.Frame
	// order is that of the first block there.
	order int
	// call is set if a lock is taken there by key.
	call *keyedCall
}

func (e effect) isAcquire() bool { return e.kind == acquire }

// takes reports whether e acquires the lock that another effect is on.
func (e effect) takes(other effect) bool {
	return e.kind == acquire && e.shared == other.shared && e.lock == other.lock
}

// without returns a copy of effects, less those that match.
func without(effects []effect, matches func(effect) bool) []effect {
	return slices.DeleteFunc(slices.Clone(effects), matches)
}

// moveToEnd adds an effect in place of any repeat, so that a loop adds nothing the second time round.
func moveToEnd(effects []effect, e effect) []effect {
	return append(without(effects, func(old effect) bool { return old == e }), e)
}

// record adds an effect to a path. A release cancels the acquisition that it matches.
func (a *analysis) record(p *path, e effect) {
	if e.kind == acquire && a.IsOwn(e.lock) {
		a.lookedUp = moveToEnd(a.lookedUp, a.asRelease(e))
	}
	if e.kind == release && e.ofAny {
		p.Effects = without(p.Effects, effect.isAcquire)
	}
	if e.kind != release || e.ofAny {
		p.Effects = moveToEnd(p.Effects, e)
		return
	}
	for i, held := range slices.Backward(p.Effects) {
		if held.takes(e) && !e.lock.Is(flow.Unknown) {
			p.Effects = slices.Concat(p.Effects[:i], p.Effects[i+1:])
			return
		}
	}
	// If the address was worked out again, as by a second lookup in a map, it is any in the same field.
	rest := without(p.Effects, func(held effect) bool {
		return a.IsOwn(e.lock) && held.kind == acquire && held.shared == e.shared && held.lock.Offset == e.lock.Offset &&
			(a.IsOwn(held.lock) || !held.lock.Is(flow.Constant) && !e.byCallee)
	})
	if len(rest) == len(p.Effects) {
		rest = moveToEnd(rest, e)
	}
	p.Effects = rest
}

// runDeferred carries out the releases that were deferred.
func (a *analysis) runDeferred(p *path) {
	all := p.Effects
	p.Effects = without(all, func(e effect) bool { return e.kind == deferredRelease })
	for _, e := range slices.Backward(all) {
		if e.kind == deferredRelease {
			e.kind, e.by = release, 0
			a.record(p, e)
		}
	}
}

// Repeat implements flow.Rules.
func (*analysis) Repeat(effects []effect, changes func(flow.Value) bool) (next []effect) {
	for _, e := range effects {
		if changes(e.lock) {
			e.lock = e.lock.Blank()
		}
		next = moveToEnd(next, e)
	}
	return next
}
