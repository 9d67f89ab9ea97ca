package flow

import (
	"math"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

// A Walk goes through the code of one call of a function.
type Walk struct {
	*Reader
	*terms
	Function *Function
	// Block and Index are where it is.
	Block *Block
	Index int

	blocks []*Block
	// id makes its names differ from those of other walks, and began is the time of its first block.
	id    Value
	began int
	// exploring is set by Explore. A walk of one path names nothing, and notes stores to any memory.
	exploring bool
}

// Start begins a walk at a function's entry, where its arguments are in registers, or at a later
// pc, where no register is known. It returns nil if the code cannot be read.
func (r *Reader) Start(pc uint64) (*Walk, *State) {
	f := r.FunctionAt(pc)
	w := &Walk{Reader: r, terms: &terms{known: map[expression]*term{}}, Function: f, blocks: r.graph(f, pc), began: 1}
	if w.blocks == nil {
		return nil, nil
	}
	s := r.Clone(&State{escaped: math.MaxInt64})
	w.ForgetRegisters(s)
	s.Registers[r.Arch.SP] = Value{term: frame}
	if pc == f.Entry {
		for _, register := range append([]machine.Register{r.Arch.Closure}, r.Arch.Arguments...) {
			s.Registers[register] = w.combine(Input, Number(uint64(register)), Value{})
		}
	}
	return w, s
}

// Op returns the op that the walk is at.
func (w *Walk) Op() *machine.Op { return &w.Block.Ops[w.Index] }

// IsOwn reports whether v comes of something that this call did, and not only from its caller.
func (w *Walk) IsOwn(v Value) bool { return v.isSince(w.began) }

// Step applies the current op to s. A callee is taken to change only the registers.
func (w *Walk) Step(s *State) {
	switch o := w.Op(); o.Kind {
	case machine.Forget:
		s.Set(o.Dst, unknown)
	case machine.Add, machine.Subtract, machine.Multiply, machine.Divide, machine.And, machine.Or:
		s.Set(o.Dst, w.apply(o.Kind, w.Read(s, o.A), w.Operand(s)))
	case machine.IsZero:
		s.Set(o.Dst, isZero(s.Registers[machine.Flags]))
	case machine.Load:
		s.Set(o.Dst, w.Load(s, w.Operand(s), o.Size))
	case machine.Store:
		w.store(s, w.Operand(s), w.Read(s, o.A), o.Size)
	case machine.Call:
		w.AfterCall(s, w.Callee(w.Operand(s)))
	case machine.JumpIfZero, machine.JumpIfNotZero:
		w.Read(s, o.A)
	}
}

func isZero(v Value) Value {
	switch {
	case v == Number(0):
		return Number(1)
	case v.Is(Constant):
		return Number(0)
	}
	return unknown
}

// Operand returns the current op's x: the address that it uses, or the function that it calls.
func (w *Walk) Operand(s *State) Value { return w.Read(s, w.Op().B).Plus(w.Op().Constant) }

// Read returns a register. One that is Unknown is given a name, so that its copies are known to be equal.
func (w *Walk) Read(s *State, r machine.Register) Value {
	if s.Registers[r].term == unknown.term && r < machine.Zero {
		s.Registers[r] = w.result(uint64(r))
	}
	return s.Registers[r]
}

// place identifies the current op.
func (w *Walk) place() Value { return w.id.Plus(uint64(w.Block.first + w.Index)) }

// result returns the value that stands for one of the current op's results.
func (w *Walk) result(which uint64) Value {
	if w.exploring {
		return unknown
	}
	return w.name(Computed, w.place(), which)
}

// inMemory is the result of an op that is not in a register.
const inMemory = uint64(machine.RegisterCount)

// ForgetRegisters leaves only the stack pointer.
func (w *Walk) ForgetRegisters(s *State) {
	sp := s.Registers[w.Arch.SP]
	for r := range s.Registers {
		s.Registers[r] = unknown
	}
	s.Registers[machine.Zero], s.Registers[w.Arch.SP] = Number(0), sp
}

// Load returns the size bytes at addr. It takes memory with no cell not to change, so that an object
// which is reached twice in the same way is the same object.
func (w *Walk) Load(s *State, addr Value, size uint8) Value {
	c := s.cellIn(addr, uint64(size))
	switch {
	case size == 0 || size > wordSize:
		return unknown
	case c != nil && c.addr == addr && c.size >= size:
		return w.truncate(c.content, size)
	case c == nil && !addr.isNewSlot() && !s.overflowed && (size == wordSize || w.exploring):
		return w.combine(Loaded, addr, Number(uint64(size)))
	case addr.term != frame || w.exploring:
		return unknown
	}
	content := w.truncate(w.result(inMemory), size)
	w.store(s, addr, content, size)
	return content
}

// store notes what goes into the frame, and the pointers that go into objects which the code has made.
func (w *Walk) store(s *State, addr, content Value, size uint8) {
	isNew := addr.isNewSlot() || addr.Is(Allocated)
	if !isNew && addr.term != frame && (!w.exploring || addr.IsLocal()) {
		return
	}
	s.forgetCells(addr, uint64(size))
	switch isKnown := size <= wordSize && !content.Is(Unknown); {
	case size == 0:
	case addr.Is(Allocated) && (size < wordSize || content.IsSmall()):
	case isKnown:
		s.addCell(cell{addr, w.truncate(content, size), size})
	case !isNew:
		// It must not be taken for what was there before.
		for at := uint64(0); at < uint64(size); at += wordSize {
			s.addCell(cell{addr.Plus(at), w.truncate(w.result(inMemory+at), size), min(size, wordSize)})
		}
	}
}

// AssumeNotZero makes later tests of a register go one way.
func (w *Walk) AssumeNotZero(s *State, r machine.Register) {
	if v := s.Registers[r]; v.term != nil && v.term.mutable {
		s.Registers[r] = unknown
	}
	s.assume(w.Read(s, r), false)
}
