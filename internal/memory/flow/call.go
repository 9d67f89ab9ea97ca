package flow

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

// Callee returns the function that a call of target calls, or one that is NotFound. It looks into
// the closures and method tables that the linker made, which never change.
func (r *Reader) Callee(target Value) *Function {
	if addr, ok := target.Source(); ok && addr.Is(Constant) {
		return r.FunctionAt(r.staticWord(addr.Offset))
	}
	if target.Is(Constant) {
		return r.FunctionAt(target.Offset)
	}
	return notFound
}

// ClosureCode returns a function that is NotFound, unless v is a closure whose code is known.
func (r *Reader) ClosureCode(s *State, v Value) *Function {
	if v.Is(Constant) && !v.IsSmall() {
		return r.FunctionAt(r.staticWord(v.Offset))
	}
	return r.Callee(s.Stored(v))
}

// ArgumentSizes returns those of a function's arguments that come in registers. It saves each of
// them before it asks for more stack, which is the last thing in its code.
func (r *Reader) ArgumentSizes(f *Function) (sizes []uint8) {
	var saved [machine.RegisterCount]uint8
	ops := r.Ops(f)
	call := len(ops) - 1
	for call >= 0 && ops[call].Kind != machine.Call {
		call--
	}
	if call < 0 || !strings.HasPrefix(r.FunctionAt(ops[call].Constant).Name, "runtime.morestack") {
		return nil
	}
	for i := call - 1; i >= 0 && ops[i].Kind < machine.Call; i-- {
		if ops[i].Kind == machine.Store {
			saved[ops[i].A] = ops[i].Size
		}
	}
	for _, register := range r.Arch.Arguments {
		if saved[register] == 0 {
			break
		}
		sizes = append(sizes, saved[register])
	}
	return sizes
}

// Argument returns the nth word that the current call is given.
func (w *Walk) Argument(s *State, n int) Value { return w.Read(s, w.Arch.Arguments[n]) }

// ClosureGiven returns the closure of a go or defer statement, for which the current call is to callee.
func (w *Walk) ClosureGiven(s *State, callee *Function) Value {
	if callee.Role == DefersRecord {
		return w.Load(s, w.Argument(s, 0).Plus(w.DeferFunc), wordSize)
	}
	return w.Argument(s, 0)
}

// CallOf returns the state in which a func() would be called from s, and the target of that call.
func (w *Walk) CallOf(s *State, closure Value) (before *State, target Value) {
	before = w.Clone(s)
	w.ForgetRegisters(before)
	before.Registers[w.Arch.Closure] = closure
	return before, w.Load(before, closure, wordSize)
}

// Enter begins a walk of the function that the current op calls from s, or returns nil if its
// code cannot be read. The callee's values are in the same terms as its caller's.
func (w *Walk) Enter(s *State, callee *Function) (*Walk, *State) {
	inner := &Walk{Reader: w.Reader, terms: w.terms, Function: callee, blocks: w.graph(callee, callee.Entry), began: w.now + 1}
	if inner.blocks == nil || !w.Spend(stateCost) {
		return nil, nil
	}
	inner.id = w.name(called, w.place(), callee.Entry)
	s = w.Clone(s)
	s.Registers[w.Arch.SP] = s.Registers[w.Arch.SP].Plus(-w.Arch.Pushed)
	return inner, s
}

// Return gives a caller's state the results, and the new objects, with which this walk has ended.
func (w *Walk) Return(caller, exit *State) {
	for _, r := range w.Arch.Arguments {
		caller.Registers[r] = exit.Registers[r]
	}
	for _, c := range exit.cells {
		if c.addr.Is(Allocated) && w.IsOwn(c.addr) && !c.isTest() {
			w.store(caller, c.addr, c.content, c.size)
		}
	}
}

// AfterCall leaves the registers as a callee does that is not followed.
func (w *Walk) AfterCall(s *State, callee *Function) {
	if callee.Role == KeepsRegisters {
		for _, r := range w.Arch.HelperWrites {
			s.Registers[r] = unknown
		}
		return
	}
	if w.ForgetRegisters(s); callee.Role == Allocates {
		s.Registers[w.Arch.Arguments[0]] = w.name(Allocated, w.place(), 0)
	}
}

// ForgetWritable forgets the part of the frame that a callee may change: its arguments, and the
// flags and counters among the variables whose address it may have.
func (w *Walk) ForgetWritable(s *State, callee *Function) {
	if callee.Role == KeepsRegisters {
		return
	}
	escapes := func(v Value) {
		if v.term == frame {
			s.escaped = min(s.escaped, int64(v.Offset))
		}
	}
	escapes(s.Registers[w.Arch.Closure])
	for _, r := range w.Arch.Arguments {
		escapes(s.Registers[r])
	}
	for i := range s.cells {
		escapes(s.cells[i].content)
	}
	arguments, size := s.Registers[w.Arch.SP].Plus(w.Arch.ArgumentsAt), callee.ArgSize
	// The arguments of a callee that is not known are what has been stored for it.
	for callee.Role == NotFound && s.cellIn(arguments.Plus(size), 1) != nil {
		size += wordSize
	}
	s.cells = slices.DeleteFunc(s.cells, func(c cell) bool {
		return size > 0 && c.overlaps(arguments, size) || c.inFrame() && int64(c.addr.Offset) >= s.escaped && c.content.IsSmall()
	})
}
