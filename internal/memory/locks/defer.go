package locks

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
)

// A deferredUnlock is of a lock that is held for as long as a deferred call of a closure has yet to run.
type deferredUnlock struct {
	// closure is the entry of its code.
	closure uint64
	effect
}

// deferredUnlocks finds the deferred releases that every path which has them makes of a lock that it holds.
// The goroutine's list of deferred calls then tells which are held, however often a loop went round.
func deferredUnlocks(paths []*path) (found []deferredUnlock) {
	var unmatched []uint64
	for _, p := range paths {
		for _, e := range p.Effects {
			held := slices.IndexFunc(p.Effects, func(held effect) bool { return held.takes(e) })
			switch {
			case e.kind == release:
				return nil
			case e.kind != deferredRelease:
			case held < 0:
				unmatched = append(unmatched, e.by)
			default:
				found = append(found, deferredUnlock{e.by, p.Effects[held]})
			}
		}
	}
	return slices.DeleteFunc(found, func(d deferredUnlock) bool { return slices.Contains(unmatched, d.closure) })
}

// closureAt returns the entry and the summary of what may be a closure, and the scope of a call of it.
func (s *search) closureAt(addr uint64) (uint64, *summary, flow.Scope) {
	var inputs flow.Inputs
	inputs[s.code.Arch.Closure] = addr
	entry, _ := s.stack.Word(addr)
	if code := s.code.FunctionAt(entry); code.Entry == entry {
		return entry, s.summarize(code), s.stack.Before(&inputs)
	}
	return 0, neutral, flow.Scope{}
}

// applyDefers adds the locks that a frame's listed defers will release.
func (s *search) applyDefers(index int, held []hold) []hold {
	for _, d := range slices.Backward(slices.Collect(s.defers(s.g))) {
		if d.SP != s.stack.SP+s.stack.Frames[index].SP {
			continue
		}
		entry, does, scope := s.closureAt(d.Closure)
		unlocks := s.frames[index].deferred
		i := slices.IndexFunc(unlocks, func(u deferredUnlock) bool { return u.closure == entry })
		if i < 0 || len(does.releases) != 1 || !does.isCertain {
			continue
		}
		addr, ok := scope.Resolve(does.releases[0].lock)
		if ok && !slices.ContainsFunc(held, func(h hold) bool { return h.Addr == addr }) {
			held = s.addHold(held, index, unlocks[i].effect, addr)
		}
	}
	return held
}

// unwind gives up all that a frame's deferred calls may release, since a panic is running them. The
// compiler keeps no list of most, but their closures are in the frame, or its words point to them.
func (s *search) unwind(index int, held []hold) []hold {
	const maxFrameSize = 64 << 10
	here, frame := s.frames[index], s.g.Trace.Frames[index]
	if len(held) == 0 || frame.Locals-frame.SP > maxFrameSize {
		return nil
	}
	for _, p := range here.paths {
		for _, e := range p.Effects {
			if e.kind == deferredRelease {
				held = applyRelease(s.stack.In(index, p.State), e, held)
			}
		}
	}
	for addr := s.stack.SP + frame.SP; addr < s.stack.SP+frame.Locals; addr += wordSize {
		word, _ := s.stack.Word(addr)
		for _, closure := range [...]uint64{addr, word} {
			_, does, scope := s.closureAt(closure)
			if does.forwards && here.bound.entry != 0 {
				return nil // it may unlock what an interface has locked
			}
			for _, e := range does.releases {
				held = applyRelease(scope, e, held)
			}
		}
	}
	return held
}
