package flow

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

const (
	maxPasses = 16
	// maxPaths is how many lists of effects may lead to one block, and maxEffects the length of one.
	maxPaths, maxEffects = 24, 16
	// stateCost is the work of copying and joining a state.
	stateCost = 8
)

// A Path is what is known on all the ways to an op that have had the same effects.
type Path[E comparable] struct {
	*State
	// Effects is shared between paths, so it is replaced and never changed.
	Effects []E
}

// Rules say what effects code has.
type Rules[E comparable] interface {
	// Step is Walk.Step with effects. It returns further paths if the op has more than one outcome.
	Step(*Path[E]) []*Path[E]
	// Repeat returns effects for the next time round a loop, when some values will stand for other numbers.
	Repeat(effects []E, changes func(Value) bool) []E
}

// Solve returns the paths with which a walk from s returns. It fails if the code is beyond the limits.
func Solve[E comparable](w *Walk, s *State, rules Rules[E]) (paths []*Path[E], ok bool) {
	returns := slices.DeleteFunc(slices.Clone(w.blocks), func(b *Block) bool { return b.last().Kind != machine.Return })
	return solve(w, s, rules, returns, func(o *machine.Op) bool { return o.Kind == machine.Return })
}

// SolveTo returns the paths to the instruction at pc or, for a return address, to the call before
// it. It leaves the walk there.
func SolveTo[E comparable](w *Walk, s *State, rules Rules[E], pc uint64, isReturnAddress bool) []*Path[E] {
	goal := opAt(w.Ops(w.Function), pc)
	if isReturnAddress {
		goal--
	}
	i := slices.IndexFunc(w.blocks, func(b *Block) bool { return b.first <= goal && goal < b.first+len(b.Ops) })
	if i < 0 {
		return nil
	}
	b := w.blocks[i]
	op := &b.Ops[goal-b.first]
	if isReturnAddress && op.Kind != machine.Call {
		return nil
	}
	paths, _ := solve(w, s, rules, []*Block{b}, func(o *machine.Op) bool { return o == op })
	w.Block, w.Index = b, goal-b.first
	return paths
}

// A solver visits the blocks that lead to its goals in order, again and again while a loop has more to add.
type solver[E comparable] struct {
	*Walk
	rules  Rules[E]
	isGoal func(*machine.Op) bool
	// needed and in are by a block's Order. in has the paths at its start.
	needed []bool
	in     [][]*Path[E]
	loops  map[*Block]*loop[E]
	found  []*Path[E]
}

func solve[E comparable](w *Walk, start *State, rules Rules[E], goals []*Block, isGoal func(*machine.Op) bool) ([]*Path[E], bool) {
	defer w.recycle(start)
	s := solver[E]{Walk: w, rules: rules, isGoal: isGoal, needed: w.leadingTo(goals), in: make([][]*Path[E], len(w.blocks)), loops: map[*Block]*loop[E]{}}
	for range maxPasses {
		// Each pass starts afresh, so that nothing is left of what was only true the first time round a loop.
		s.found, s.in[0] = nil, []*Path[E]{{State: w.Clone(start)}}
		for _, b := range w.blocks {
			if s.needed[b.Order] && !s.visit(b) {
				return nil, false
			}
		}
		if s.settleLoops() {
			return s.found, true
		}
	}
	return nil, false
}

func (s *solver[E]) visit(b *Block) bool {
	s.now++
	paths := s.enterLoop(b, s.in[b.Order])
	s.in[b.Order] = nil
	exits := slices.DeleteFunc(slices.Clone(b.Next), func(next *Block) bool { return !s.needed[next.Order] })
	for i := range b.Ops {
		if len(paths) > maxPaths || !s.Spend(len(paths)) {
			return false
		}
		if s.isGoal(&b.Ops[i]) {
			for _, p := range paths {
				s.found = Join(s.Reader, s.found, p.Clone(s.Reader))
			}
			if len(exits) == 0 {
				break
			}
		}
		s.Block, s.Index = b, i
		for _, p := range paths {
			if len(p.Effects) > maxEffects {
				return false
			}
			paths = append(paths, s.rules.Step(p)...)
		}
	}
	for _, p := range paths {
		s.leave(b, p, exits)
	}
	return true
}

// leave takes a path from the end of b to each of the exits that it can take.
func (s *solver[E]) leave(b *Block, p *Path[E], exits []*Block) {
	if len(exits) == 0 {
		s.recycle(p.State)
	}
	for i, next := range exits {
		s.Spend(stateCost)
		out := &Path[E]{s.forExit(p.State, i, exits), p.Effects}
		tested, isZero, isTest := b.test(out.State, slices.Index(b.Next, next))
		switch {
		case isTest && b.Next[0] != b.Next[1] && !out.assume(tested, isZero):
			s.recycle(out.State)
		case next.Order <= b.Order:
			s.goRound(next, out)
		default:
			if same := withEffects(s.in[next.Order], out.Effects); same != nil {
				s.nameCopies(next, same.State, out.State)
			}
			s.in[next.Order] = Join(s.Reader, s.in[next.Order], out)
		}
	}
}

// nameCopies gives one name to a register and its copy in the frame, if two states that are about to
// join at b differ in them. Otherwise it would be forgotten that they are the same.
func (w *Walk) nameCopies(b *Block, s, other *State) {
	for r, v := range s.Registers[:machine.Zero] {
		if v == other.Registers[r] || v.Is(Unknown) {
			continue
		}
		for i, c := range s.cells {
			if c.content != v || c.size != wordSize {
				continue
			}
			if j := slices.Index(other.cells, cell{c.addr, other.Registers[r], c.size}); j >= 0 {
				name := w.name(joined, w.id.Plus(uint64(b.first)), uint64(r))
				s.Registers[r], other.Registers[r], s.cells[i].content, other.cells[j].content = name, name, name, name
			}
		}
	}
}

// Clone returns a copy of p.
func (p *Path[E]) Clone(r *Reader) *Path[E] { return &Path[E]{r.Clone(p.State), p.Effects} }

// Join adds p, which it takes over, to paths.
func Join[E comparable](r *Reader, paths []*Path[E], p *Path[E]) []*Path[E] {
	same := withEffects(paths, p.Effects)
	if same == nil {
		return append(paths, p)
	}
	same.KeepCommon(p.State)
	r.recycle(p.State)
	return paths
}

// withEffects returns the one of paths that has these effects, or nil.
func withEffects[E comparable](paths []*Path[E], effects []E) *Path[E] {
	for _, p := range paths {
		if slices.Equal(p.Effects, effects) {
			return p
		}
	}
	return nil
}
