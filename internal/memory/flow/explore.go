package flow

import "github.com/stuckdump/stuckdump/internal/memory/machine"

// A Guard is a test of a variable that the code has to pass to get somewhere.
type Guard struct {
	// Tested has a Source, unless there is no guard.
	Tested Value
	IsZero bool
}

// Explore visits each op that lies ahead once, in the state of the first path that leads to it, and
// with the innermost guard that all do. So it goes once round a loop. It takes over s.
func (w *Walk) Explore(s *State, visit func(*State, Guard)) {
	type branch struct {
		block *Block
		state *State
		guard Guard
	}
	w.exploring = true
	visited := make([]bool, len(w.blocks))
	for left := []branch{{block: w.blocks[0], state: s}}; len(left) > 0; {
		b := left[len(left)-1]
		if left = left[:len(left)-1]; visited[b.block.Order] || !w.Spend(len(b.block.Ops)+stateCost) {
			w.recycle(b.state)
			continue
		}
		if visited[b.block.Order] = true; len(b.block.previous) > 1 {
			b.guard = Guard{}
		}
		w.Block, w.now = b.block, w.now+1
		for w.Index = range b.block.Ops {
			visit(b.state, b.guard)
			w.Step(b.state)
		}
		for i, next := range b.block.Next {
			if tested, isZero, ok := b.block.test(b.state, i); ok {
				if _, isVariable := tested.Source(); isVariable {
					b.guard = Guard{tested, isZero}
				}
			}
			left = append(left, branch{next, w.forExit(b.state, i, b.block.Next), b.guard})
		}
		if len(b.block.Next) == 0 {
			w.recycle(b.state)
		}
	}
}

// forExit returns a state for the ith of a block's exits: s itself for the last.
func (w *Walk) forExit(s *State, i int, exits []*Block) *State {
	if i < len(exits)-1 {
		return w.Clone(s)
	}
	return s
}

// test returns what a conditional jump at the end of b tests, and what that is at its ith exit.
func (b *Block) test(s *State, i int) (tested Value, isZero, ok bool) {
	o := b.last()
	return s.Registers[o.A], (i == 0) == (o.Kind == machine.JumpIfZero), o.Kind == machine.JumpIfZero || o.Kind == machine.JumpIfNotZero
}

// Repeats marks, by their Order, the blocks from which the code can come round to where the walk began.
func (w *Walk) Repeats() []bool { return w.leadingTo(w.blocks[0].previous) }
