package flow

import (
	"iter"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

const maxCells = 128

// A State is what is known of the machine at an op.
type State struct {
	Registers [machine.RegisterCount]Value
	cells     []cell
	// escaped is the lowest offset in the frame whose address a callee may have.
	escaped int64
	// overflowed is set if a store was not noted, so that memory which has no cell may still have changed.
	overflowed bool
}

// A cell is what has been stored at an address. With no size it is the outcome of a test: its
// content is 0 if addr is, and otherwise 1.
type cell struct {
	addr, content Value
	size          uint8
}

func (c *cell) isTest() bool  { return c.size == 0 }
func (c *cell) inFrame() bool { return c.addr.term == frame && !c.isTest() }

func (c *cell) overlaps(addr Value, size uint64) bool {
	return c.addr.term == addr.term && !c.isTest() && (c.addr.Offset-addr.Offset < size || addr.Offset-c.addr.Offset < uint64(c.size))
}

// Clone returns a copy of s.
func (r *Reader) Clone(s *State) *State {
	var c *State
	if n := len(r.spare) - 1; n >= 0 {
		c, r.spare = r.spare[n], r.spare[:n]
	} else {
		c = new(State)
	}
	cells := c.cells[:0]
	*c = *s
	c.cells = cells
	c.cells = append(c.cells, s.cells...)
	return c
}

// recycle takes a state that is no longer needed.
func (r *Reader) recycle(s *State) { r.spare = append(r.spare, s) }

// KeepCommon forgets what other does not know too.
func (s *State) KeepCommon(other *State) {
	for r, v := range &s.Registers {
		// A narrow value that one path has saved and loaded again is still the same value.
		switch w := other.Registers[r]; {
		case v == w || v.truncates(w):
		case w.truncates(v):
			s.Registers[r] = w
		default:
			s.Registers[r] = unknown
		}
	}
	has := other.finder()
	s.cells = slices.DeleteFunc(s.cells, func(c cell) bool { return !has(c) })
	s.escaped, s.overflowed = min(s.escaped, other.escaped), s.overflowed || other.overflowed
}

// finder returns a test of whether s has a cell. It is quick if they are asked for in order.
func (s *State) finder() func(cell) bool {
	next := 0
	return func(c cell) bool {
		for range s.cells {
			next %= len(s.cells)
			if next++; s.cells[next-1] == c {
				return true
			}
		}
		return false
	}
}

// cellIn returns a cell that overlaps the size bytes at addr, or nil.
func (s *State) cellIn(addr Value, size uint64) *cell {
	for i := range s.cells {
		if s.cells[i].overlaps(addr, size) {
			return &s.cells[i]
		}
	}
	return nil
}

// Stored returns the word that the code has put at addr, or Unknown.
func (s *State) Stored(addr Value) Value {
	if c := s.cellIn(addr, wordSize); c != nil && c.addr == addr && c.size == wordSize {
		return c.content
	}
	return unknown
}

// IsAsItWas reports whether the size bytes at addr are as they were where the first walk began.
func (s *State) IsAsItWas(addr Value, size uint64) bool {
	return !addr.isNewSlot() && !s.overflowed && s.cellIn(addr, size) == nil
}

// Slots yields what is known to be in the frame.
func (s *State) Slots() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for _, c := range s.cells {
			if c.inFrame() && !yield(c.content) {
				return
			}
		}
	}
}

// Keeps reports whether v's term has been stored somewhere.
func (s *State) Keeps(v Value) bool {
	return slices.ContainsFunc(s.cells, func(c cell) bool { return c.content.term == v.term })
}

func (s *State) addCell(c cell) {
	if len(s.cells) == maxCells {
		// A function saves its arguments first, and most is reached from those.
		i := slices.IndexFunc(s.cells[maxCells/2:], func(c cell) bool { return c.isTest() || c.addr.isNewSlot() || c.addr.Is(Allocated) })
		if i < 0 {
			s.overflowed = true
			return
		}
		s.cells = slices.Delete(s.cells, maxCells/2+i, maxCells/2+i+1)
	}
	s.cells = append(s.cells, c)
}

// forgetCells forgets those that overlap the size bytes at addr.
func (s *State) forgetCells(addr Value, size uint64) {
	if s.cellIn(addr, size) != nil {
		s.cells = slices.DeleteFunc(s.cells, func(c cell) bool { return c.overlaps(addr, size) })
	}
}

// assume records whether v is zero, and reports whether it can be so.
func (s *State) assume(v Value, isZero bool) bool {
	switch {
	case v.Is(Constant):
		return isZero == (v.Offset == 0)
	case v.Is(Unknown) || v.term.mutable:
		return true
	}
	test := cell{addr: v}
	if !isZero {
		test.content = Number(1)
	}
	for _, c := range s.cells {
		if c.isTest() && c.addr == v {
			return c == test
		}
	}
	s.addCell(test)
	return true
}

// Set puts a value in a register.
func (s *State) Set(r machine.Register, v Value) {
	if r != machine.Zero && r != machine.Undefined {
		s.Registers[r] = v
	}
}
