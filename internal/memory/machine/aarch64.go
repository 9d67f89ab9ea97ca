package machine

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

const (
	// temporary is the assembler's own register.
	temporary Register = 27
	// Register 31 is the stack pointer in an address or an addition, and elsewhere zero.
	armSP Register = 31
)

const armSize = 4

// ARM64 is AArch64. It is decoded here because arm64asm knows no LSE atomics, and hides the
// offsets of loads and stores.
var ARM64 = &Arch{
	decode: decodeARM, Targets: targetsARM,
	SP: armSP, Closure: 26, Arguments: []Register{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
	HelperWrites: []Register{25, temporary, Flags}, ArgumentsAt: wordSize,
}

// An arm is an instruction that is being turned into ops. Its forms are named as in Arm's manual.
type arm struct {
	*emitter
	word uint32
}

func (in arm) is(mask, pattern uint32) bool { return in.word&mask == pattern }
func (in arm) bits(low, count int) uint64   { return uint64(in.word) >> low & (1<<count - 1) }
func (in arm) bit(n int) bool               { return in.bits(n, 1) == 1 }
func (in arm) signed(low, count int) uint64 {
	return uint64(int64(in.bits(low, count)) << (64 - count) >> (64 - count))
}
func (in arm) registerOrSP(low int) Register { return Register(in.bits(low, 5)) }

func (in arm) register(low int) Register {
	if r := in.registerOrSP(low); r != armSP {
		return r
	}
	return Zero
}

func (in arm) isBranch() bool       { return in.is(0x7c000000, 0x14000000) }
func (in arm) isIndirectCall() bool { return in.is(0xfffffc1f, 0xd63f0000) }
func (in arm) isIndirectJump() bool { return in.is(0xfffffc1f, 0xd61f0000) }

func (in arm) isPage() bool { return in.is(0x9f000000, 0x90000000) }

// page is the result of an ADRP at pc.
func (in arm) page(pc uint64) uint64 { return pc&^0xfff + (in.signed(5, 19)<<2|in.bits(29, 2))<<12 }

func targetsARM(code []byte, pc uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		var previous arm
		for i := 0; i+armSize <= len(code); i += armSize {
			in, at, more := arm{word: binary.LittleEndian.Uint32(code[i:])}, pc+uint64(i), true
			switch {
			case in.isBranch():
				more = yield(at + in.signed(0, 26)*armSize)
			case in.isIndirectCall() || in.isIndirectJump():
				more = yield(0)
			case previous.isPage() && in.is(0xffc00000, 0x91000000): // ADD
				more = yield(previous.page(at-armSize) + in.bits(10, 12))
			}
			if previous = in; !more {
				return
			}
		}
	}
}

func decodeARM(e *emitter, code []byte) int {
	if len(code) < armSize {
		return 0
	}
	switch in := (arm{e, binary.LittleEndian.Uint32(code)}); {
	case in.is(0x1c000000, 0x10000000):
		in.immediate()
	case in.is(0x1c000000, 0x14000000):
		e.copying = [2]int{}
		in.control()
	case in.is(0x0a000000, 0x08000000):
		in.memory()
	case in.is(0x0e000000, 0x0a000000):
		in.registers()
	case in.is(0x5f20fc00, 0x1e200000), in.is(0xbfe0ec00, 0x0e002c00): // from a floating-point or vector register
		e.forget(in.register(0))
	case in.is(0x0e000000, 0x0e000000):
		e.copying = [2]int{}
		e.forget(Flags)
	default:
		e.emit(Trap, Zero, Zero, Zero, 0)
	}
	return armSize
}

func (in arm) control() {
	conditional := func(ifZero bool, r Register, offset uint64) {
		kind := JumpIfNotZero
		if ifZero {
			kind = JumpIfZero
		}
		in.emit(kind, Zero, r, Zero, in.pc+offset*armSize)
	}
	switch {
	case in.isBranch() && in.bit(31):
		in.emit(Call, Zero, Zero, Zero, in.pc+in.signed(0, 26)*armSize)
	case in.isBranch():
		in.emit(Jump, Zero, Zero, Zero, in.pc+in.signed(0, 26)*armSize)
	case in.is(0xff00001e, 0x54000000): // B.EQ, B.NE
		conditional(!in.bit(0), Flags, in.signed(5, 19))
	case in.is(0xff000000, 0x54000000):
		conditional(true, Undefined, in.signed(5, 19))
	case in.is(0x7f80001f, 0x35800000|uint32(temporary)):
		// This retries a store-exclusive, and the whole loop counts as one atomic instruction.
	case in.is(0x7e000000, 0x34000000): // CBZ, CBNZ
		in.move(operand, in.register(0))
		in.truncate(operand, in.width())
		conditional(!in.bit(24), operand, in.signed(5, 19))
	case in.is(0x7e000000, 0x36000000): // TBZ, TBNZ
		in.emit(And, operand, in.register(0), Zero, 1<<(in.bits(31, 1)<<5|in.bits(19, 5)))
		conditional(!in.bit(24), operand, in.signed(5, 14))
	case in.isIndirectCall():
		in.emit(Call, Zero, Zero, in.register(5), 0)
	case in.isIndirectJump() && in.register(5) == temporary: // a switch
		in.emit(Jump, Zero, Zero, temporary, 0)
	case in.isIndirectJump():
		in.tailCall(in.register(5))
	case in.is(0xfffffc1f, 0xd65f0000):
		in.emit(Return, Zero, Zero, Zero, 0)
	case in.is(0xfff00000, 0xd5300000): // MRS
		in.forget(in.register(0))
	case in.is(0xffe00000, 0xd4200000): // BRK
		in.emit(Trap, Zero, Zero, Zero, 0)
	}
}

func (in arm) width() int { return 4 << in.bits(31, 1) }

// result computes a op (b + constant) into dst, and into the flags if they are set.
func (in arm) result(kind Kind, dst, a, b Register, constant uint64, setsFlags bool) {
	in.emit(kind, operand, a, b, constant)
	in.truncate(operand, in.width())
	if setsFlags {
		in.move(Flags, operand)
		dst = in.register(0)
	}
	in.move(dst, operand)
}

var (
	armAdditions = [...]Kind{Add, Subtract}
	armLogic     = [...]Kind{And, Or, Forget, And}
)

func (in arm) immediate() {
	dst, size := in.register(0), uint64(8*in.width())
	switch shift, rotation, top := 16*in.bits(21, 2), in.bits(16, 6), in.bits(10, 6); {
	case in.isPage():
		in.set(dst, in.page(in.pc))
	case in.is(0x1f800000, 0x11000000): // ADD, SUB
		in.result(armAdditions[in.bits(30, 1)], in.registerOrSP(0), in.registerOrSP(5), Zero, in.bits(10, 12)<<(12*in.bits(22, 1)), in.bit(29))
	case in.is(0x1f800000, 0x12000000): // AND, ORR, EOR, ANDS
		in.result(armLogic[in.bits(29, 2)], in.registerOrSP(0), in.register(5), Zero, in.bitmask(), in.bits(29, 2) == 3)
	case in.is(0x7f800000, 0x52800000): // MOVZ
		in.set(dst, in.bits(5, 16)<<shift)
	case in.is(0x7f800000, 0x12800000): // MOVN
		in.result(Add, dst, Zero, Zero, ^(in.bits(5, 16) << shift), false)
	case in.is(0x7f800000, 0x53000000) && rotation == 0: // UBFM, as a zero extension
		in.result(And, dst, in.register(5), Zero, 2<<top-1, false)
	case in.is(0x7f800000, 0x53000000) && top < rotation: // UBFM, as LSL or UBFIZ
		in.move(scratch, in.register(5))
		if top+1 < rotation {
			in.emit(And, scratch, scratch, Zero, 2<<top-1)
		}
		in.result(Multiply, dst, scratch, Zero, 1<<(size-rotation), false)
	default:
		in.forget(dst)
	}
}

// bitmask decodes a logical immediate: a run of ones in an element, rotated, and repeated to fill a word.
func (in arm) bitmask() uint64 {
	size := uint64(1) << max(bits.Len64(in.bits(22, 1)<<6|^in.bits(10, 6)&63)-1, 0)
	mask := uint64(2)<<(in.bits(10, 6)%size) - 1
	for ; size < 64; size *= 2 {
		mask |= mask << size
	}
	return bits.RotateLeft64(mask, -int(in.bits(16, 6)))
}

func (in arm) registers() {
	dst, a, b := in.register(0), in.register(5), in.register(16)
	switch {
	case in.is(0x7fe0ffe0, 0x2a0003e0): // MOV
		in.result(Add, dst, b, Zero, 0, false)
	case in.is(0x1fe0fc00, 0x0a000000): // AND, ORR, EOR, ANDS
		in.result(armLogic[in.bits(29, 2)], dst, a, b, 0, in.bits(29, 2) == 3)
	case in.is(0x1fe00000, 0x0b000000): // ADD, SUB, with a left shift
		in.emit(Multiply, scratch, b, Zero, 1<<in.bits(10, 6))
		in.result(armAdditions[in.bits(30, 1)], dst, a, scratch, 0, in.bit(29))
	case in.is(0x9fe0fc00, 0x8b206000): // ADD, SUB, with the stack pointer
		in.result(armAdditions[in.bits(30, 1)], in.registerOrSP(0), in.registerOrSP(5), b, 0, in.bit(29))
	case in.is(0x7fe0f800, 0x1ac00800): // UDIV, SDIV
		in.result(Divide, dst, a, b, 0, false)
	case in.is(0x7fe00000, 0x1b000000): // MADD, MSUB
		in.emit(Multiply, scratch, a, b, 0)
		in.result(armAdditions[in.bits(15, 1)], dst, in.register(10), scratch, 0, false)
	case in.is(0x7fffffe0, 0x1a9f17e0): // CSET EQ
		in.emit(IsZero, dst, Zero, Zero, 0)
	case in.is(0x1fe00000, 0x1a400000): // CCMP
		in.forget(Flags)
	default:
		in.forget(dst)
		in.forget(Flags)
	}
}

func (in arm) memory() {
	base, size := in.registerOrSP(5), 1<<in.bits(30, 2)
	atomic := func(result Register) {
		if size == 4 {
			in.emit(Atomic, Zero, Zero, base, 0)
		}
		in.forget(result)
	}
	switch {
	case in.is(0x3fe00000, 0x08400000), in.is(0x3f200c00, 0x38200000): // LDAXR; LDADD and its like
		atomic(in.register(0))
	case in.is(0x3fa00000, 0x08a00000): // CAS
		atomic(in.register(16))
	case in.is(0x3fe00000, 0x08000000): // STLXR
		in.forget(in.register(16))
	case in.is(0x3fa00000, 0x08800000): // LDAR, STLR
		in.transfer(0, base, 0, size)
	case in.is(0x3a000000, 0x28000000):
		in.pair()
	case in.is(0x3a000000, 0x38000000):
		in.single()
	case !in.bit(26):
		in.forget(in.register(0))
	}
}

// transfer loads or stores the register whose number is at bit low.
func (in arm) transfer(low int, base Register, offset uint64, size int) {
	switch isLoad, isVector, number := in.bit(22), in.bit(26), int(in.bits(low, 5)); {
	case !isVector && isLoad:
		in.load(in.register(low), base, offset, size)
	case !isVector:
		in.store(in.register(low), base, offset, size)
	case size == 2*wordSize && isLoad:
		in.loadVector(min(low, 1), number, base, offset)
	case size == 2*wordSize:
		in.storeVector(number, base, offset)
	case isLoad:
		in.copying = [2]int{}
	default:
		in.store(Undefined, base, offset, size)
	}
}

// indexed applies the modes that write the address back, and returns the offset of the access from scratch.
func (in arm) indexed(mode, offset uint64) uint64 {
	const after, before = 1, 3
	base := in.registerOrSP(5)
	in.move(scratch, base)
	if mode == after || mode == before {
		in.emit(Add, base, base, Zero, offset)
	}
	if mode == after {
		return 0
	}
	return offset
}

func (in arm) pair() {
	size := in.width()
	if in.bit(26) {
		size = 4 << in.bits(30, 2)
	}
	base, offset := scratch, in.indexed(in.bits(23, 2), in.signed(15, 7)*uint64(size))
	in.transfer(0, base, offset, size)
	in.transfer(10, base, offset+uint64(size), size)
}

func (in arm) single() {
	size, extends := 1<<in.bits(30, 2), in.bit(23)
	if in.bit(26) && extends {
		size, extends = 16, false
	}
	base, offset := in.registerOrSP(5), in.bits(10, 12)*uint64(size)
	switch {
	case extends:
		in.forget(in.register(0))
		return
	case in.bit(24):
	case in.bit(21):
		in.emit(Multiply, scratch, in.register(16), Zero, max(1, in.bits(12, 1)*uint64(size)))
		in.emit(Add, scratch, scratch, base, 0)
		base, offset = scratch, 0
	default:
		base, offset = scratch, in.indexed(in.bits(10, 2), in.signed(12, 9))
	}
	in.transfer(0, base, offset, size)
}
