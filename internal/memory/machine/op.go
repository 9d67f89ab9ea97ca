package machine

import "slices"

// A Register is one of the machine's, by its number, or one of those below.
type Register uint8

const (
	// Zero always reads as 0. Writes to it are lost.
	Zero Register = 32 + iota
	// Undefined reads as anything. Writes to it are lost.
	Undefined
	// Flags is 0 if the machine's zero flag is set.
	Flags
	// scratch and operand are for an instruction that takes several ops.
	scratch
	operand
	// vector is the first word of the two vector registers that a copy may go through.
	vector
	// RegisterCount is above every register.
	RegisterCount = vector + 4
)

// An Op is a step of the instruction at PC.
type Op struct {
	Kind      Kind
	Dst, A, B Register
	Size      uint8
	PC        uint64
	Constant  uint64
}

// A Kind is what an op does.
type Kind uint8

// The kinds of op, in which x stands for B + Constant. Those from JumpIfZero on end a block.
const (
	Forget   Kind = iota // Dst = anything
	Add                  // Dst = A + x
	Subtract             // Dst = A - x
	Multiply             // Dst = A * x
	Divide               // Dst = A / x, if neither is negative
	And                  // Dst = A & x
	Or                   // Dst = A | x
	IsZero               // Dst = 1 if Flags is 0, else 0
	Load                 // Dst = the Size bytes at x
	Store                // the Size bytes at x = A
	Atomic               // read, modify and write the 4 bytes at x
	Call                 // call x

	JumpIfZero    // go to Constant if A is 0
	JumpIfNotZero // go to Constant unless A is 0
	Jump          // go to x
	Return
	Trap
)

// An emitter collects the ops of a function.
type emitter struct {
	ops []Op
	pc  uint64
	// copying has the numbers, plus one, of the vector registers that have just been loaded.
	copying [2]int
}

func (e *emitter) emit(kind Kind, dst, a, b Register, constant uint64) {
	e.ops = append(e.ops, Op{Kind: kind, Dst: dst, A: a, B: b, Constant: constant, PC: e.pc})
}

func (e *emitter) forget(dst Register)        { e.emit(Forget, dst, Zero, Zero, 0) }
func (e *emitter) move(dst, src Register)     { e.emit(Add, dst, src, Zero, 0) }
func (e *emitter) set(dst Register, n uint64) { e.emit(Add, dst, Zero, Zero, n) }

// tailCall is a jump to the function in a register, as from a wrapper to the method of an interface.
func (e *emitter) tailCall(target Register) {
	e.emit(Call, Zero, Zero, target, 0)
	e.emit(Return, Zero, Zero, Zero, 0)
}

// truncate keeps the low size bytes of r.
func (e *emitter) truncate(r Register, size int) {
	if size < wordSize {
		e.emit(And, r, r, Zero, Mask(size))
	}
}

func (e *emitter) load(dst, base Register, offset uint64, size int) {
	e.ops = append(e.ops, Op{Kind: Load, Dst: dst, B: base, Constant: offset, Size: uint8(size), PC: e.pc})
}

func (e *emitter) store(src, base Register, offset uint64, size int) {
	e.ops = append(e.ops, Op{Kind: Store, A: src, B: base, Constant: offset, Size: uint8(size), PC: e.pc})
}

// loadVector and storeVector follow a copy of two words. A load takes one of the two places in copying.
func (e *emitter) loadVector(place, number int, base Register, offset uint64) {
	e.copying[place] = number + 1
	for i := range 2 {
		e.load(vector+Register(2*place+i), base, offset+uint64(i)*wordSize, wordSize)
	}
}

func (e *emitter) storeVector(number int, base Register, offset uint64) {
	place := slices.Index(e.copying[:], number+1)
	if place < 0 {
		e.store(Undefined, base, offset, 2*wordSize)
		return
	}
	for i := range 2 {
		e.store(vector+Register(2*place+i), base, offset+uint64(i)*wordSize, wordSize)
	}
}

const wordSize = 8

// Mask has the low size bytes set.
func Mask(size int) uint64 { return 1<<(8*uint(size)) - 1 }
