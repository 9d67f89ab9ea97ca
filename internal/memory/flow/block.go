package flow

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

// A Block is a run of ops that is entered only at its start.
type Block struct {
	Ops []machine.Op
	// Next has where a conditional jump goes, and then where it does not.
	Next []*Block
	// Order is its place in reverse postorder, so that only a loop leads to a lower one.
	Order int
	// first is the index of its first op among the function's.
	first    int
	previous []*Block
}

func (b *Block) last() *machine.Op { return &b.Ops[len(b.Ops)-1] }

// opAt returns the index of the first op at or after pc.
func opAt(ops []machine.Op, pc uint64) int {
	i, _ := slices.BinarySearchFunc(ops, pc, func(o machine.Op, pc uint64) int { return cmp.Compare(o.PC, pc) })
	return min(i, len(ops)-1)
}

// graph returns, in order, the blocks of a function that can be reached from pc.
func (r *Reader) graph(f *Function, pc uint64) []*Block {
	if pc == f.Entry && f.blocks != nil {
		return f.blocks
	}
	ops := r.Ops(f)
	if ops == nil || !r.Spend(len(ops)) {
		return nil
	}
	blocks := r.split(f, ops, opAt(ops, pc))
	if pc == f.Entry {
		f.blocks = blocks
	}
	return blocks
}

func (r *Reader) split(f *Function, ops []machine.Op, start int) (blocks []*Block) {
	startsBlock := make([]bool, len(ops)+1)
	startsBlock[start] = true
	var targets []int
	for i := range ops {
		var ends bool
		if targets, ends = r.exits(targets[:0], f, ops[:i+1], ops); ends {
			startsBlock[i+1] = true
			for _, target := range targets {
				startsBlock[target] = true
			}
		}
	}
	visited := make([]*Block, len(ops))
	var visit func(first int) *Block
	visit = func(first int) *Block {
		if visited[first] != nil {
			return visited[first]
		}
		end := first + 1 + slices.Index(startsBlock[first+1:], true)
		b := &Block{Ops: ops[first:end], first: first}
		visited[first] = b
		targets, _ := r.exits(make([]int, 0, 2), f, ops[:end], ops)
		b.Next = make([]*Block, len(targets))
		for i, target := range targets {
			b.Next[i] = visit(target)
			b.Next[i].previous = append(b.Next[i].previous, b)
		}
		blocks = append(blocks, b)
		return b
	}
	visit(start)
	slices.Reverse(blocks)
	for i, b := range blocks {
		b.Order = i
	}
	return blocks
}

// exits appends the ops that can follow the last of upTo, and reports whether that ends a block.
func (r *Reader) exits(targets []int, f *Function, upTo, all []machine.Op) ([]int, bool) {
	switch o := &upTo[len(upTo)-1]; o.Kind {
	case machine.JumpIfZero, machine.JumpIfNotZero:
		return append(targets, opAt(all, o.Constant), len(upTo)), true
	case machine.Jump:
		for _, target := range machine.JumpTargets(upTo, f.Entry, f.End, r.staticWord) {
			targets = append(targets, opAt(all, target))
		}
		return targets, true
	case machine.Return, machine.Trap:
		return targets, true
	case machine.Call:
		if o.B == machine.Zero {
			if role := r.FunctionAt(o.Constant).Role; role == NeverReturns || role == WriteBarrier {
				return targets, true
			}
		}
	}
	return append(targets, len(upTo)), false
}

// leadingTo marks, by their Order, some blocks and all those from which control can come to them.
func (w *Walk) leadingTo(goals []*Block) []bool {
	leads := make([]bool, len(w.blocks))
	for left := slices.Clone(goals); len(left) > 0; {
		b := left[len(left)-1]
		if left = left[:len(left)-1]; !leads[b.Order] {
			leads[b.Order], left = true, append(left, b.previous...)
		}
	}
	return leads
}
