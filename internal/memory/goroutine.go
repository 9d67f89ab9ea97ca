package memory

import "slices"

// A Goroutine identifies a goroutine of this process.
type Goroutine struct {
	// ID is the one in a dump.
	ID uint64
	// addr is that of its g, which the runtime reuses for others.
	addr uint64
}

// A Status is the little that can be told of a goroutine without reading its stack.
type Status struct {
	// Alive is false once it has ended, and where that cannot be told. The rest is then zero.
	Alive bool
	// Parks is as in stackdump.Facts.
	Parks uint8
	// Entry is the pc that it was started at, which the workers of a pool share.
	Entry uint64
}

// locate returns the addresses of the goroutines in rising order, and their ids. One that has ended
// may have left its address to another.
func locate(goroutines []Goroutine) (addresses []uint64, ids map[uint64]bool) {
	addresses, ids = make([]uint64, 0, len(goroutines)), make(map[uint64]bool, len(goroutines))
	for _, g := range goroutines {
		if g.addr != 0 {
			addresses, ids[g.ID] = append(addresses, g.addr), true
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), ids
}

// A Scope is how much is sought in the stacks of other goroutines.
type Scope uint8

// The scopes.
const (
	// CausesAndDependents is for a dump on whose word a connection may be reset.
	CausesAndDependents Scope = iota
	// Causes leaves out who else waits for the goroutines that were followed.
	Causes
)
