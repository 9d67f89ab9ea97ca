package machine

import (
	"iter"
	"slices"
)

const maxJumpTable = 1024

// An Arch is an instruction set, with Go's use of it.
type Arch struct {
	// SP is the stack pointer, and Closure has a called closure's address.
	SP, Closure Register
	// Arguments have results too.
	Arguments []Register
	// HelperWrites are those that code may read, and find changed, after one of the runtime's helpers for copying.
	HelperWrites []Register
	// Pushed is what a call takes off the stack pointer, and ArgumentsAt the offset from it of a call's stack arguments.
	Pushed, ArgumentsAt uint64
	// Targets yields, without decoding, at least all the functions that code calls or makes a closure
	// of: 0 for a call through a register.
	Targets func(code []byte, pc uint64) iter.Seq[uint64]
	// decode appends the ops of the first instruction of code, and returns its length: 0 if it is none.
	decode func(e *emitter, code []byte) int
}

// Archs has each Arch by its GOARCH.
var Archs = map[string]*Arch{"amd64": AMD64, "arm64": ARM64}

// Decode returns the ops of a function, which end with a Trap, or nil if it is not all instructions.
func (a *Arch) Decode(code []byte, entry uint64) []Op {
	e := emitter{pc: entry, ops: make([]Op, 0, len(code)*2/5)}
	for length := uint64(len(code)); len(code) > 0; {
		size := a.decode(&e, code)
		if size == 0 {
			return nil
		}
		// A jump to another function is a call of it that returns for this one.
		if n := len(e.ops) - 1; n >= 0 && e.ops[n].Kind == Jump && e.ops[n].B == Zero && e.ops[n].Constant-entry >= length {
			e.ops[n].Kind = Call
			e.emit(Return, Zero, Zero, Zero, 0)
		}
		code, e.pc = code[size:], e.pc+uint64(size)
	}
	e.emit(Trap, Zero, Zero, Zero, 0)
	return e.ops
}

// Addresses returns those of the data that ops refer to, among some other numbers. Data comes after the code.
func Addresses(ops []Op) (addresses []uint64) {
	var known [RegisterCount]uint64
	for _, o := range ops {
		n := known[o.B] + o.Constant
		if o.Kind == Add {
			n += known[o.A]
		}
		if known[o.Dst] = 0; int64(n) < int64(o.PC) || o.Kind != Add && o.Kind != Load && o.Kind != Store {
			continue
		}
		if addresses = append(addresses, n); o.Kind == Add && o.Dst != Zero {
			known[o.Dst] = n
		}
	}
	return slices.Compact(addresses)
}

// JumpTargets returns where the Jump that ends ops goes, in the function from entry to end. One
// through a register is a switch, whose table is the last address to be worked out before it.
func JumpTargets(ops []Op, entry, end uint64, word func(addr uint64) uint64) (targets []uint64) {
	const setupOps = 12
	if jump := ops[len(ops)-1]; jump.B == Zero {
		return []uint64{jump.Constant}
	}
	tables := Addresses(ops[max(0, len(ops)-setupOps):])
	for i := uint64(0); i < maxJumpTable && len(tables) > 0; i++ {
		target := word(tables[len(tables)-1] + i*wordSize)
		if target < entry || target >= end {
			break
		}
		targets = append(targets, target)
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}
