package locks

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A hold is a lock that the frames so far have taken.
type hold struct {
	stackdump.HeldLock
	// field is the offset at which the code found it.
	field uint64
}

// applyFrame returns what is held after a frame's effects, on every path that it may have taken.
func (s *search) applyFrame(index int, before []hold) (held []hold) {
	here, first := s.frames[index], true
	for _, p := range here.paths {
		if len(here.paths) > 1 && !s.stack.In(index, p.State).Allows() {
			continue
		}
		after := s.applyEffects(index, p, slices.Clone(before))
		if first {
			held, first = after, false
			continue
		}
		held = slices.DeleteFunc(held, func(h hold) bool { return !remove(&after, h.Addr, h.Shared) })
	}
	return held
}

func (s *search) addHold(held []hold, index int, e effect, addr uint64) []hold {
	if len(held) == maxHeld || !s.wanted(addr) {
		return held
	}
	lock := stackdump.HeldLock{Addr: addr, Shared: e.shared, Pending: e.at == s.frames[index].pending, At: s.line(index, e.at)}
	return append(held, hold{lock, e.lock.Offset})
}

func (s *search) applyEffects(index int, p *path, held []hold) []hold {
	scope := s.stack.In(index, p.State)
	for _, e := range p.Effects {
		switch e.kind {
		case acquire:
			addr, ok := scope.Live().Resolve(e.lock)
			if !ok && e.lock.IsLocal() {
				addr, ok = s.resolveKey(scope, e.at.call)
			}
			if ok {
				held = s.addHold(held, index, e, addr)
			}
		case release:
			held = applyRelease(scope, e, held)
		}
	}
	return held
}

func applyRelease(scope flow.Scope, e effect, held []hold) []hold {
	if e.ofAny || len(held) == 0 {
		return nil
	}
	if addr, ok := scope.Resolve(e.lock); ok {
		remove(&held, addr, e.shared)
		return held
	}
	// It may be any that is in the same field, or any at all if the function was handed the lock itself.
	isParameter := e.lock.Is(flow.Input) && e.lock.Offset == 0
	return slices.DeleteFunc(held, func(h hold) bool { return h.Shared == e.shared && (h.field == e.lock.Offset || isParameter) })
}

// remove takes the last hold of a lock out of held, and reports whether there was one.
func remove(held *[]hold, addr uint64, shared bool) bool {
	for i, h := range slices.Backward(*held) {
		if h.Addr == addr && h.Shared == shared {
			*held = slices.Delete(*held, i, i+1)
			return true
		}
	}
	return false
}

// line returns the line that took a lock, in the innermost function that has yet to return.
func (s *search) line(index int, at *position) stackdump.Frame {
	then, now := at.frames, s.frames[index].frames
	if len(then) == 0 {
		// Package sync took it, for its caller.
		for _, outer := range s.frames[index+1:] {
			if len(outer.frames) > 0 {
				return outer.frames[0]
			}
		}
		return stackdump.Frame{}
	}
	for len(then) > 1 && len(now) > 1 && then[len(then)-1] == now[len(now)-1] {
		then, now = then[:len(then)-1], now[:len(now)-1]
	}
	return then[len(then)-1]
}
