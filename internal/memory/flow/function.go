package flow

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

// A Function is an entry of a program's function table.
type Function struct {
	Name       string
	Entry, End uint64
	// ArgSize is how much of its caller's frame it may write to.
	ArgSize uint64
	Role    Role
	// ops and blocks are set once it has been walked from its entry.
	ops    []machine.Op
	blocks []*Block
}

// Size is the length of the function's code.
func (f *Function) Size() uint64 { return f.End - f.Entry }

// A Role is what the compiler calls a function of the runtime for.
type Role uint8

// The roles.
const (
	// Ordinary is that of all other functions.
	Ordinary Role = iota
	// NotFound stands for an address that is not in Go code, or is not known.
	NotFound
	// NeverReturns has no code after its calls.
	NeverReturns
	// WriteBarrier is on a branch that only tells the collector of a store, so the other branch says all.
	WriteBarrier
	// KeepsRegisters is a helper for copying.
	KeepsRegisters
	Allocates
	// Starts and Defers are given a closure, and DefersRecord a runtime._defer that has one.
	Starts
	Defers
	DefersRecord
	RunsDeferred
)

var notFound = &Function{Role: NotFound}

var roles = map[string]Role{
	"runtime.block":          NeverReturns,
	"runtime.newobject":      Allocates,
	"runtime.newproc":        Starts,
	"runtime.deferproc":      Defers,
	"runtime.deferprocStack": DefersRecord,
	"runtime.deferreturn":    RunsDeferred,
}

func roleOf(name string) Role {
	hasPrefix := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	switch {
	case hasPrefix("runtime.panic", "runtime.goPanic", "runtime.gopanic", "runtime.Goexit", "runtime.throw", "runtime.morestack"):
		return NeverReturns
	case hasPrefix("runtime.gcWriteBarrier", "gcWriteBarrier"):
		return WriteBarrier
	case hasPrefix("runtime.duff"):
		return KeepsRegisters
	case hasPrefix("runtime.mallocgc"):
		return Allocates
	}
	return roles[name]
}
