package uses

import (
	"math/bits"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// maxCallDepth counts the calls in plans and those that only a goroutine's values can name.
	maxCallDepth = 7
	// maxEvaluated bounds the steps for one goroutine.
	maxEvaluated = 1 << 11
)

// A Use is an operation on the object at an address.
type Use struct {
	Kind stackdump.Use
	Addr uint64
	// Frame indexes the frame of the Trace whose code leads to it, and Lead numbers the place in that code.
	Frame, Lead int
	// Again is set if that frame can come round from the use to the call that it is in now.
	Again bool
}

// Ahead is what a goroutine's code goes on to do. It is good until the Reader's next call.
type Ahead struct {
	// Uses are in an order in which the goroutine can come to them.
	Uses []Use
	// Open is set if there may be others, whose operands or code could not be found.
	Open bool
	// Globals are the addresses of variables that the code reads.
	Globals []uint64
}

// A Deferred is a call that a goroutine's list of defers has, with the stack pointer of the frame that will make it.
type Deferred = proc.Deferred

// An evaluation gives plans the values that they have in one goroutine.
type evaluation struct {
	*Reader
	// g is nil for a function that no goroutine runs yet.
	g           *proc.Goroutine
	written     []space.Range
	frame, lead int
	again       bool
	left        int
}

// inputs are the registers where a plan starts. Zero is unknown.
type inputs struct {
	sp        uint64
	arguments [keptArguments + 1]uint64
}

// Of returns what lies ahead of a goroutine.
func (r *Reader) Of(g *proc.Goroutine, deferred []Deferred) *Ahead {
	if r.begin() {
		p := r.planTrace(g.Trace)
		e := evaluation{Reader: r, g: g, written: p.written, left: maxEvaluated}
		r.ahead.Open, r.ahead.Globals = p.open, append(r.ahead.Globals, p.globals...)
		for e.lead = range p.leads {
			e.follow(&p.leads[e.lead], deferred)
		}
	}
	return &r.ahead
}

// Along is Of for only some leads, in rising order, that Uses of a goroutine with the same Trace had.
func (r *Reader) Along(g *proc.Goroutine, deferred []Deferred, leads []int) []Use {
	if r.begin() {
		p := r.planTrace(g.Trace)
		e := evaluation{Reader: r, g: g, written: p.written, left: maxEvaluated}
		for _, e.lead = range leads {
			if e.lead < len(p.leads) {
				e.follow(&p.leads[e.lead], deferred)
			}
		}
	}
	return r.ahead.Uses
}

// OfClosure returns what a call of a func() does.
func (r *Reader) OfClosure(closure uint64) *Ahead {
	if r.begin() {
		e := evaluation{Reader: r, left: maxEvaluated}
		e.callClosure(closure)
	}
	return &r.ahead
}

func (e *evaluation) follow(l *lead, deferred []Deferred) {
	g := e.g
	e.frame, e.again = l.frame, l.step != nil && l.step.again
	in := inputs{sp: g.SP + g.Trace.Frames[l.frame].SP}
	if l.step != nil {
		e.take(l.step, &in, 0)
		return
	}
	for pending := space.Integer(g.Stack, l.deferBits, 1); l.deferBits != 0 && pending != 0; {
		last := bits.Len64(pending) - 1
		pending &^= 1 << last
		e.callClosure(space.Word(g.Stack, l.deferSlots+uint64(last)*wordSize))
	}
	for _, d := range deferred {
		if d.SP == in.sp {
			e.callClosure(d.Closure)
		}
	}
}

func (e *evaluation) take(s *step, in *inputs, depth int) {
	if e.isBarred(&s.condition, in) {
		return
	}
	var operand uint64
	if e.left--; e.left > 0 && depth+s.depth <= maxCallDepth {
		operand = e.value(s.operand, in)
	}
	switch {
	case operand == 0:
		// If it is nil now, the code may be about to receive it, or have a call fill it in.
		e.ahead.Open = true
	case s.arguments != nil:
		e.call(operand, s.arguments, in, depth+s.depth+1)
	default:
		e.ahead.Uses = append(e.ahead.Uses, Use{s.use, operand, e.frame, e.lead, e.again})
	}
}

// isBarred reports whether a step is under a Once that is done, or behind a test of a local variable
// that fails and that the frames will not change. That is how code gives a thing up early, and not again.
func (e *evaluation) isBarred(c *condition, in *inputs) bool {
	const doneSize = 4 // a Once starts with its flag
	if once := e.value(c.once, in); once != 0 && e.load(once, doneSize) != 0 {
		return true
	}
	if e.g == nil || !c.guard.tested.known() {
		return false
	}
	addr := e.value(c.guard.tested.from, in)
	if addr < e.g.SP || addr >= e.g.Bounds.End || (e.load(addr, c.guard.tested.size) == 0) == c.guard.isZero ||
		slices.ContainsFunc(e.written, func(part space.Range) bool { return part.Contains(addr - e.g.SP) }) {
		return false
	}
	e.ahead.Open = true // a callee may still change it
	return true
}

// closureCall is the arguments of a call of a func(), whose address is the caller's own closure.
var closureCall = arguments{closureArgument: {term: &term{kind: input, argument: closureArgument}}}

func (e *evaluation) callClosure(closure uint64) {
	var in inputs
	in.arguments[closureArgument] = closure
	e.call(e.load(closure, wordSize), &closureCall, &in, 1)
}

func (e *evaluation) call(pc uint64, passed *arguments, caller *inputs, depth int) {
	role := e.roleAt(pc)
	if use := simpleUses[role]; use != 0 {
		e.take(&step{use: use, operand: passed[0]}, caller, depth)
	}
	if role != followed {
		return
	}
	p := e.planFrom(pc)
	e.ahead.Open = e.ahead.Open || p.open
	if len(p.steps) == 0 {
		return
	}
	var in inputs
	for i, v := range passed {
		in.arguments[i] = e.value(v, caller)
	}
	for i := range p.steps {
		e.take(&p.steps[i], &in, depth)
	}
}

// value returns zero for what is not known. No object is at that address.
func (e *evaluation) value(v value, in *inputs) uint64 {
	var base uint64
	switch {
	case !v.known():
	case v.kind == constant:
		return v.offset
	case v.kind == stackPointer:
		base = in.sp
	case v.kind == input:
		base = in.arguments[v.argument]
	case v.kind == loaded:
		base = e.load(e.value(v.from, in), v.size)
	}
	if base == 0 {
		return 0
	}
	return base + v.offset
}

func (e *evaluation) load(addr uint64, size uint8) uint64 {
	switch {
	case addr < space.PageSize:
		return 0
	case e.g != nil && e.g.Bounds.Contains(addr):
		return space.Integer(e.g.Stack, addr-e.g.SP, uint64(size))
	case e.readOnly.Contains(addr):
		return e.Table.U64(addr) & machine.Mask(int(size))
	}
	return e.Heap.U64(addr) & machine.Mask(int(size))
}
