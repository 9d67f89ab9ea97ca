package flow

import (
	"encoding/binary"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

// maxResolveSteps bounds the work of making one value concrete.
const maxResolveSteps = 200

// A Stack makes values concrete, from a copy of a goroutine's stack and the rest of its process's memory.
type Stack struct {
	Arch *machine.Arch
	// Memory reads a word outside the stack, or zero.
	Memory func(addr uint64) uint64
	// Words is the stack from SP up.
	SP    uint64
	Words []byte
	// Frames are innermost first. They are needed only for a Scope of one of them.
	Frames []Frame
	steps  int
}

// A Frame is a call that has yet to return.
type Frame struct {
	// SP is an offset in the stack's Words.
	SP uint64
	// State is what is known of it on every path from its function's entry, or nil.
	State *State
}

// Inputs are the registers where a walk begins. Zero is not known.
type Inputs [machine.Zero]uint64

// A Scope says what the terms of one walk stand for.
type Scope struct {
	stack *Stack
	// inputs is set for a walk that has yet to happen. Otherwise the frame at index has come to state.
	inputs *Inputs
	index  int
	state  *State
	// liveOnly sets stackOnly for the other frames.
	liveOnly, stackOnly bool
}

// Before returns the scope of a walk that the goroutine has yet to take.
func (s *Stack) Before(in *Inputs) Scope { return Scope{stack: s, inputs: in} }

// In returns the scope of a frame, given that it is in a state.
func (s *Stack) In(index int, state *State) Scope { return Scope{stack: s, index: index, state: state} }

// Live returns the scope without the heap behind other frames. The pointers there may be dead, and
// their objects collected and used again.
func (sc Scope) Live() Scope {
	sc.liveOnly = true
	return sc
}

// Resolve returns the number that v is.
func (sc Scope) Resolve(v Value) (uint64, bool) {
	sc.stack.steps = maxResolveSteps
	return sc.value(v)
}

// Allows reports whether the frame's words allow it to be in the scope's state. Only what sets that
// state apart from the frame's others is looked at.
func (sc Scope) Allows() bool {
	for _, c := range sc.state.cells {
		sc.stack.steps = maxResolveSteps
		switch {
		case !c.content.Is(Constant) || slices.Contains(sc.stack.Frames[sc.index].State.cells, c):
		case c.isTest():
			if n, ok := sc.value(c.addr); ok && (n == 0) != (c.content.Offset == 0) {
				return false
			}
		case c.inFrame():
			if n, ok := sc.load(c.addr, uint64(c.size)); ok && n != c.content.Offset {
				return false
			}
		}
	}
	return true
}

func (sc *Scope) value(v Value) (n uint64, ok bool) {
	switch sc.stack.steps--; {
	case v.Is(Constant):
		return v.Offset, true
	case v.Is(Unknown) || sc.stack.steps < 0:
	case sc.inputs != nil:
		n, ok = sc.compute(v.term)
	default:
		n, ok = sc.find(v.term)
	}
	return n + v.Offset, ok
}

// find prefers the frame's own copy of a term, which is what its function will go on to use.
func (sc *Scope) find(t *term) (uint64, bool) {
	if t == frame {
		sp := sc.state.Registers[sc.stack.Arch.SP]
		return sc.stack.SP + sc.stack.Frames[sc.index].SP - sp.Offset, sp.term == frame
	}
	if n, found, agree := sc.stored(t, true); found && !sc.pointsIntoStack(t) {
		return n, agree
	}
	if n, ok := sc.compute(t); ok {
		return n, true
	}
	if n, found, agree := sc.stored(t, false); found {
		return n, agree
	}
	return sc.passedOn(t)
}

// pointsIntoStack reports whether t is an argument that is the address of a caller's variable. A
// copy of that is not updated when the stack moves, unless it is still to be used.
func (sc *Scope) pointsIntoStack(t *term) bool {
	for i := sc.index + 1; t != nil && t.kind == Input; i++ {
		caller, ok := sc.neighbor(i)
		if !ok {
			return false
		}
		t = caller.state.Registers[t.a.Offset].term
	}
	return t == frame
}

// stored reads a term from the cells that have it, in the frame or else in the heap.
func (sc *Scope) stored(t *term, inFrame bool) (n uint64, found, agree bool) {
	for _, c := range sc.state.cells {
		mask, has := c.content.covers(t)
		if !has || c.isTest() || c.inFrame() != inFrame {
			continue
		}
		if content, ok := sc.load(c.addr, uint64(c.size)); ok {
			if content = (content - c.content.Offset) & mask; found && n != content {
				return 0, true, false
			}
			n, found = content, true
		}
	}
	return n, found, true
}

func (sc *Scope) compute(t *term) (uint64, bool) {
	switch t.kind {
	case StackPointer:
		return sc.input(sc.stack.Arch.SP)
	case Input:
		return sc.input(machine.Register(t.a.Offset))
	case Loaded:
		return sc.load(t.a, t.b.Offset)
	case sum, product, quotient, masked:
		a, ok := sc.value(t.a)
		if !ok {
			break
		}
		b, ok := sc.value(t.b)
		switch t.kind {
		case sum:
			return a + b, ok
		case product:
			return a * b, ok
		case quotient:
			return a / max(b, 1), ok && int64(a) >= 0 && int64(b) > 0
		}
		return a & b, ok
	}
	return 0, false
}

// input returns what a register was where the walk began.
func (sc *Scope) input(r machine.Register) (uint64, bool) {
	if sc.inputs != nil {
		return sc.inputs[r], sc.inputs[r] != 0
	}
	if caller, ok := sc.neighbor(sc.index + 1); ok {
		return caller.value(caller.state.Registers[r])
	}
	return 0, false
}

// passedOn finds a term that the frame has no more use for among the arguments that its callee saved.
func (sc *Scope) passedOn(t *term) (uint64, bool) {
	callee, ok := sc.neighbor(sc.index - 1)
	if !ok {
		return 0, false
	}
	for _, r := range sc.stack.Arch.Arguments {
		if passed := sc.state.Registers[r]; passed.term == t {
			if n, ok := callee.argument(r); ok {
				return n - passed.Offset, true
			}
		}
	}
	return 0, false
}

// argument returns what a frame was given in a register, from its own copy or from a callee's.
func (sc *Scope) argument(r machine.Register) (uint64, bool) {
	if sc.stack.steps--; sc.stack.steps < 0 {
		return 0, false
	}
	isArgument := func(v Value) bool { return v.Is(Input) && v.term.a.Offset == uint64(r) }
	for v := range sc.state.Slots() {
		if isArgument(v) {
			n, found, agree := sc.stored(v.term, true)
			return n, found && agree
		}
	}
	if i := slices.IndexFunc(sc.state.Registers[:], isArgument); i >= 0 {
		return sc.passedOn(sc.state.Registers[i].term)
	}
	return 0, false
}

func (sc *Scope) neighbor(index int) (Scope, bool) {
	if index < 0 || index >= len(sc.stack.Frames) {
		return Scope{}, false
	}
	state := sc.stack.Frames[index].State
	return Scope{stack: sc.stack, index: index, state: state, liveOnly: sc.liveOnly, stackOnly: sc.liveOnly}, state != nil
}

func (sc *Scope) load(at Value, size uint64) (uint64, bool) {
	addr, ok := sc.value(at)
	if !ok || sc.stackOnly && !sc.stack.Contains(addr) {
		return 0, false
	}
	word, ok := sc.stack.Word(addr)
	return word & machine.Mask(int(size)), ok
}

// Contains reports whether addr is in the copy of the stack.
func (s *Stack) Contains(addr uint64) bool { return addr-s.SP < uint64(len(s.Words)) }

// Word reads memory. Outside the stack a zero may be a failed read, and counts as one.
func (s *Stack) Word(addr uint64) (uint64, bool) {
	if s.Contains(addr) && s.Contains(addr+wordSize-1) {
		return binary.LittleEndian.Uint64(s.Words[addr-s.SP:]), true
	}
	word := s.Memory(addr)
	return word, word != 0
}
