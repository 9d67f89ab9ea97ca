package flow

import (
	"math"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

// maxTermDepth bounds the work of making a term concrete.
const maxTermDepth = 12

// A Value is a term plus an offset. The zero Value is the constant 0. Values that are equal, and
// not Unknown, are the same number.
type Value struct {
	term   *term
	Offset uint64
}

// A term is a number that is not known until the code runs. Equal terms are one pointer.
type term struct {
	expression
	// born is the time at which the walk last computed any part of it, or 0 if all was fixed before it began.
	born int
	// serial orders the terms.
	serial int32
	depth  uint8
	// mutable is set if it is read from memory that another goroutine may change.
	mutable bool
}

type expression struct {
	kind Kind
	a, b Value
}

// A Kind is a kind of term.
type Kind int

// The kinds, with what the parts a and b of each are.
const (
	Constant     Kind = iota
	Unknown           // differs from everything, itself included
	StackPointer      // as it was where the first walk began
	Input             // register a, as it was there
	Computed          // the result b of the op at a
	Allocated         // the object that the call at a made
	Loaded            // the b bytes at a
	joined            // register b, where paths join at a
	called            // the walk of function b from the call at a
	sum               // a + b
	product           // a * b
	quotient          // a / b
	masked            // a & b
)

var (
	unknown = Value{term: &term{expression: expression{kind: Unknown}}}
	frame   = &term{expression: expression{kind: StackPointer}}
)

// Number returns a constant.
func Number(n uint64) Value { return Value{Offset: n} }

// Is reports whether v's term is of a kind.
func (v Value) Is(kind Kind) bool {
	if v.term == nil {
		return kind == Constant
	}
	return v.term.kind == kind
}

// Plus returns v + n.
func (v Value) Plus(n uint64) Value {
	if v.term == unknown.term {
		return v
	}
	return Value{v.term, v.Offset + n}
}

// Blank returns v as a field of an object that is not known.
func (v Value) Blank() Value { return Value{unknown.term, v.Offset} }

// Source returns the address that v, or the bits that are in it, were loaded from.
func (v Value) Source() (addr Value, ok bool) {
	if v.Is(masked) && v.Offset == 0 {
		v = v.term.a
	}
	if !v.Is(Loaded) || v.Offset != 0 {
		return unknown, false
	}
	return v.term.a, true
}

// IsLocal reports whether v comes of something that the code did, and not only from where it began.
func (v Value) IsLocal() bool { return v.isSince(1) }

func (v Value) isSince(time int) bool { return v.Is(Unknown) || v.term != nil && v.term.born >= time }

// IsSmall reports whether v is a constant that cannot be an address.
func (v Value) IsSmall() bool { return v.Is(Constant) && int64(v.Offset) < 1<<16 }

// isNewSlot reports whether v is in a part of the stack that was not in use where the first walk began.
func (v Value) isNewSlot() bool { return v.term == frame && int64(v.Offset) < 0 }

// truncates reports whether v is the low bytes of whole.
func (v Value) truncates(whole Value) bool {
	if !v.Is(masked) || v.Offset != 0 || v.term.a != whole {
		return false
	}
	mask := v.term.b.Offset
	return mask == math.MaxUint8 || mask == math.MaxUint16 || mask == math.MaxUint32
}

// covers reports whether t is v's term, or some bits of it, and which.
func (v Value) covers(t *term) (mask uint64, ok bool) {
	if t.kind == masked && v.Is(masked) && v.term.a == t.a {
		return t.b.Offset, t.b.Offset&^v.term.b.Offset == 0
	}
	return math.MaxUint64, v.term == t
}

// terms makes the values of a walk, and of those into its callees.
type terms struct {
	known map[expression]*term
	// now goes up with each block that is walked.
	now int
}

func (ts *terms) intern(e expression) *term {
	t := ts.known[e]
	if t == nil {
		t = &term{expression: e, serial: int32(len(ts.known) + 1)}
		ts.known[e] = t
	}
	return t
}

// name returns a term for something that the code does now, at a place.
func (ts *terms) name(kind Kind, place Value, which uint64) Value {
	t := ts.intern(expression{kind, place, Number(which)})
	t.born = ts.now
	return Value{term: t}
}

// combine returns a term that follows from its parts.
func (ts *terms) combine(kind Kind, a, b Value) Value {
	whole := term{mutable: kind == Loaded}
	for _, part := range [...]*term{a.term, b.term} {
		if part == nil {
			continue
		}
		if part == unknown.term || part.depth == maxTermDepth {
			return unknown
		}
		whole.born, whole.depth, whole.mutable = max(whole.born, part.born), max(whole.depth, part.depth+1), whole.mutable || part.mutable
	}
	t := ts.intern(expression{kind, a, b})
	t.born, t.depth, t.mutable = whole.born, whole.depth, whole.mutable
	return Value{term: t}
}

func (ts *terms) add(a, b Value) Value {
	switch {
	case b.Is(Constant):
		return a.Plus(b.Offset)
	case a.Is(Constant):
		return b.Plus(a.Offset)
	case a.term.serial > b.term.serial:
		a, b = b, a
	}
	return ts.combine(sum, Value{term: a.term}, Value{term: b.term}).Plus(a.Offset + b.Offset)
}

func (ts *terms) multiply(a, b Value) Value {
	if a.Is(Constant) {
		a, b = b, a
	}
	switch {
	case !b.Is(Constant):
		return ts.combine(product, a, b)
	case a.Is(Constant) || b.Offset == 1:
		return Value{a.term, a.Offset * b.Offset}
	}
	return ts.combine(product, Value{term: a.term}, b).Plus(a.Offset * b.Offset)
}

func (ts *terms) and(a, b Value) Value {
	if a.Is(Constant) {
		a, b = b, a
	}
	switch {
	case a == b:
		return a
	case !b.Is(Constant):
		return unknown
	case a.Is(Constant) || b.Offset == 0:
		return Number(a.Offset & b.Offset)
	case a.Is(masked) && a.Offset == 0:
		a, b = a.term.a, Number(a.term.b.Offset&b.Offset)
	}
	return ts.combine(masked, a, b)
}

func (ts *terms) truncate(v Value, size uint8) Value {
	if size >= wordSize {
		return v
	}
	return ts.and(v, Number(machine.Mask(int(size))))
}

// apply returns the result of an arithmetic op.
func (ts *terms) apply(kind machine.Kind, a, b Value) Value {
	switch {
	case kind == machine.Add:
		return ts.add(a, b)
	case kind == machine.Multiply:
		return ts.multiply(a, b)
	case kind == machine.And:
		return ts.and(a, b)
	case kind == machine.Divide:
		return ts.combine(quotient, a, b)
	case kind == machine.Subtract && (b.Is(Constant) || b.Is(product) || b.Is(masked) && b.term.a.Is(product)): // as for a remainder
		return ts.add(a, ts.multiply(b, Number(math.MaxUint64)))
	case kind == machine.Or && a.Is(Constant) && b.Is(Constant):
		return Number(a.Offset | b.Offset)
	}
	return unknown
}
