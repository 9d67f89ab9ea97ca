package flow

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

// A loop is what the passes so far have shown of going round to a block.
type loop[E comparable] struct {
	// varies are the registers, and variesAt the cells, that change on the way.
	varies   [machine.RegisterCount]bool
	variesAt map[Value]bool
	// effects are those that only come of going round.
	effects [][]E

	// These are of the current pass: the paths at the block's start, the time of that, and what it has added.
	start      []*Path[E]
	began      int
	variesMore bool
	newEffects [][]E
}

// enterLoop makes the paths at the start of b true of every time round, if a later block leads to it.
func (s *solver[E]) enterLoop(b *Block, paths []*Path[E]) []*Path[E] {
	if len(paths) == 0 || !slices.ContainsFunc(b.previous, func(from *Block) bool { return from.Order >= b.Order }) {
		return paths
	}
	l := s.loops[b]
	if l == nil {
		l = &loop[E]{variesAt: map[Value]bool{}}
		s.loops[b] = l
	}
	for _, p := range paths {
		for r, varies := range l.varies {
			if varies {
				p.Registers[r] = unknown
			}
		}
		p.cells = slices.DeleteFunc(p.cells, func(c cell) bool { return l.variesAt[c.addr] })
	}
	for _, effects := range l.effects {
		if withEffects(paths, effects) == nil {
			paths = append(paths, &Path[E]{s.Clone(paths[0].State), effects})
		}
	}
	l.began = s.now
	for _, p := range paths {
		l.start = append(l.start, p.Clone(s.Reader))
	}
	return paths
}

// goRound takes a path back to b, and notes how it differs from those that began there.
func (s *solver[E]) goRound(b *Block, p *Path[E]) {
	defer s.recycle(p.State)
	l := s.loops[b]
	if l == nil || len(l.start) == 0 {
		return
	}
	effects := s.rules.Repeat(p.Effects, func(v Value) bool { return v.isSince(l.began) })
	before := withEffects(l.start, effects)
	if before == nil {
		before, l.newEffects = l.start[0], append(l.newEffects, effects)
	}
	for r, v := range &before.Registers {
		if v != p.Registers[r] && !v.Is(Unknown) {
			l.varies[r], l.variesMore = true, true
		}
	}
	has := p.finder()
	for _, c := range before.cells {
		if !has(c) {
			l.variesAt[c.addr], l.variesMore = true, true
		}
	}
}

// settleLoops ends a pass, and reports whether no loop had anything to add.
func (s *solver[E]) settleLoops() bool {
	var variesMore, hasNewEffects bool
	for _, l := range s.loops {
		variesMore, hasNewEffects = variesMore || l.variesMore, hasNewEffects || len(l.newEffects) > 0
	}
	for _, l := range s.loops {
		// Effects may be on values that have turned out to vary.
		if l.effects = append(l.effects, l.newEffects...); variesMore {
			l.effects = nil
		}
		for _, p := range l.start {
			s.recycle(p.State)
		}
		l.start, l.variesMore, l.newEffects = nil, false, nil
	}
	return !variesMore && !hasNewEffects
}
