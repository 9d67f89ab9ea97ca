package uses

import (
	"math/bits"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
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
	// Deferred is set for a call that the frame has deferred already.
	Deferred bool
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

// An evaluation gives plans the values that they have in one goroutine.
type evaluation struct {
	*Reader
	// g is nil for a function that no goroutine runs yet.
	g        *proc.Goroutine
	trace    *tracePlan
	deferred []proc.Deferred
	// current has the fields that all the uses of the current lead share.
	current Use
	left    int
}

func (r *Reader) evaluate(g *proc.Goroutine, deferred []proc.Deferred) evaluation {
	r.stack.SP, r.stack.Words = g.SP, g.Stack
	return evaluation{Reader: r, g: g, trace: r.planTrace(g.Trace), deferred: deferred, left: maxEvaluated}
}

// Of returns what lies ahead of a goroutine.
func (r *Reader) Of(g *proc.Goroutine, deferred []proc.Deferred) *Ahead {
	if r.begin() {
		e := r.evaluate(g, deferred)
		r.ahead.Open, r.ahead.Globals = e.trace.open, append(r.ahead.Globals, e.trace.globals...)
		for lead := range e.trace.leads {
			e.follow(lead)
		}
	}
	return &r.ahead
}

// Along is Of for only some leads, in rising order, that Uses of a goroutine with the same Trace had.
func (r *Reader) Along(g *proc.Goroutine, deferred []proc.Deferred, leads []int) []Use {
	if r.begin() {
		e := r.evaluate(g, deferred)
		for _, lead := range leads {
			if lead < len(e.trace.leads) {
				e.follow(lead)
			}
		}
	}
	return r.ahead.Uses
}

// OfClosure returns what a call of a func() does.
func (r *Reader) OfClosure(closure uint64) *Ahead {
	if r.begin() {
		r.stack.Words = nil
		e := evaluation{Reader: r, left: maxEvaluated}
		e.callClosure(closure)
	}
	return &r.ahead
}

func (e *evaluation) follow(lead int) {
	g, l := e.g, &e.trace.leads[lead]
	e.current = Use{Frame: l.frame, Lead: lead, Again: l.step != nil && l.step.again, Deferred: l.step == nil}
	sp := g.SP + g.Trace.Frames[l.frame].SP
	if l.step != nil {
		var in flow.Inputs
		in[e.code.Arch.SP] = sp
		e.take(l.step, &in, 0)
		return
	}
	for pending := space.Integer(g.Stack, l.deferBits, 1); l.deferBits != 0 && pending != 0; {
		last := bits.Len64(pending) - 1
		pending &^= 1 << last
		e.callClosure(space.Word(g.Stack, l.deferSlots+uint64(last)*wordSize))
	}
	for _, d := range e.deferred {
		if d.SP == sp {
			e.callClosure(d.Closure)
		}
	}
}

func (e *evaluation) take(s *step, in *flow.Inputs, depth int) {
	if e.isBarred(&s.condition, in) {
		return
	}
	var operand uint64
	if e.left--; e.left > 0 && depth+s.depth <= maxCallDepth {
		operand = e.value(s.operand, in)
	}
	if s.use != 0 || operand == 0 {
		e.use(s.use, operand)
		return
	}
	var passed flow.Inputs
	for _, a := range s.arguments {
		passed[a.register] = e.value(a.value, in)
	}
	e.call(operand, &passed, depth+s.depth+1)
}

func (e *evaluation) use(kind stackdump.Use, addr uint64) {
	if addr < space.PageSize {
		// If it is nil now, the code may be about to receive it, or have a call fill it in.
		e.ahead.Open = true
		return
	}
	e.current.Kind, e.current.Addr = kind, addr
	e.ahead.Uses = append(e.ahead.Uses, e.current)
}

// isBarred reports whether a step is under a Once that is done, or behind a test of a local variable
// that fails and that the frames will not change. That is how code gives a thing up early, and not again.
func (e *evaluation) isBarred(c *condition, in *flow.Inputs) bool {
	if once := e.value(c.once, in); once != 0 {
		if word, _ := e.stack.Word(once); uint32(word) != 0 { // a Once starts with its flag
			return true
		}
	}
	variable, ok := c.guard.Tested.Source()
	if !ok {
		return false
	}
	addr := e.value(variable, in)
	if !e.stack.Contains(addr) || (e.value(c.guard.Tested, in) == 0) == c.guard.IsZero ||
		slices.ContainsFunc(e.trace.written, func(part space.Range) bool { return part.Contains(addr - e.g.SP) }) {
		return false
	}
	e.ahead.Open = true // a callee may still change it
	return true
}

func (e *evaluation) callClosure(closure uint64) {
	var in flow.Inputs
	in[e.code.Arch.Closure] = closure
	code, _ := e.stack.Word(closure)
	e.call(code, &in, 1)
}

func (e *evaluation) call(pc uint64, in *flow.Inputs, depth int) {
	f := e.code.FunctionAt(pc)
	if op, ok := operations[f.Name]; ok && f.Name != addFunc {
		e.use(op.use, in[e.code.Arch.Arguments[op.operand]])
	} else if e.isFollowed(f) {
		p := e.planFrom(pc)
		e.ahead.Open = e.ahead.Open || p.open
		for i := range p.steps {
			e.take(&p.steps[i], in, depth)
		}
	}
}

// value returns zero for what is not known. No object is at that address.
func (e *evaluation) value(v flow.Value, in *flow.Inputs) uint64 {
	if n, ok := e.stack.Before(in).Resolve(v); ok {
		return n
	}
	return 0
}
