package machine

import (
	"encoding/binary"
	"iter"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

const (
	ax Register = iota
	cx
	dx
	bx
	rsp
	_
	si
	di
)

// AMD64 is x86-64.
var AMD64 = &Arch{
	decode: decodeX86, Targets: targetsX86,
	SP: rsp, Closure: dx, Arguments: []Register{ax, bx, cx, di, si, 8, 9, 10, 11},
	HelperWrites: []Register{11, Flags}, Pushed: wordSize,
}

func targetsX86(code []byte, pc uint64) iter.Seq[uint64] {
	const call, jump, lea, indirect = 0xe8, 0xe9, 0x8d, 0xff
	const callRegister, jumpRegister, fromPC, functionAlignment = 0xd0, 0xe0, 0x05, 16
	return func(yield func(uint64) bool) {
		for i := 0; i+1 < len(code); i++ {
			offsetAt := i + 1
			switch opcode, form := code[i], code[i+1]; {
			case opcode == call || opcode == jump:
			case opcode == lea && form&0xc7 == fromPC:
				offsetAt++
			case opcode == indirect && (form&^7 == callRegister || form&^7 == jumpRegister) && !yield(0):
				return
			default:
				continue
			}
			if end := offsetAt + 4; end <= len(code) {
				target := pc + uint64(end) + uint64(int32(binary.LittleEndian.Uint32(code[offsetAt:])))
				if target%functionAlignment == 0 && !yield(target) {
					return
				}
			}
		}
	}
}

// An x86 is an instruction that is being turned into ops.
type x86 struct {
	*emitter
	x86asm.Inst
}

var x86Arithmetic = map[x86asm.Op]Kind{
	x86asm.ADD: Add, x86asm.SUB: Subtract, x86asm.AND: And, x86asm.OR: Or, x86asm.CMP: Subtract, x86asm.TEST: And,
}

func decodeX86(e *emitter, code []byte) int {
	if code[0] == 0xcc { // INT3, of which a run pads a function to the start of the next
		e.emit(Trap, Zero, Zero, Zero, 0)
		traps := 1
		for traps < len(code) && code[traps] == code[0] {
			traps++
		}
		return traps
	}
	inst, err := x86asm.Decode(code, 64)
	if err != nil || inst.Op == 0 {
		return 0
	}
	if in := (x86{e, inst}); !in.data() {
		if e.copying = [2]int{}; !in.control() {
			in.other()
		}
	}
	return inst.Len
}

func (in *x86) control() bool {
	rel, direct := in.Args[0].(x86asm.Rel)
	target := in.pc + uint64(in.Len) + uint64(rel)
	inRegister, _ := in.register(in.Args[0])
	switch {
	case in.Op == x86asm.RET:
		in.emit(Return, Zero, Zero, Zero, 0)
	case in.Op == x86asm.INT || in.Op == x86asm.UD2:
		in.emit(Trap, Zero, Zero, Zero, 0)
	case in.Op == x86asm.JMP && inRegister != Undefined:
		in.tailCall(inRegister)
	case in.Op == x86asm.CALL || in.Op == x86asm.JMP:
		kind, base := Jump, Zero
		if in.Op == x86asm.CALL {
			kind = Call
		}
		if !direct {
			base, target = in.read(in.Args[0], scratch)
		}
		in.emit(kind, Zero, Zero, base, target)
	case !direct:
		return false
	case in.Op == x86asm.JE:
		in.emit(JumpIfZero, Zero, Flags, Zero, target)
	case in.Op == x86asm.JNE:
		in.emit(JumpIfNotZero, Zero, Flags, Zero, target)
	default:
		in.emit(JumpIfZero, Zero, Undefined, Zero, target)
	}
	return true
}

func (in *x86) data() bool {
	dst, src := in.Args[0], in.Args[1]
	if slices.ContainsFunc(in.Prefix[:4], func(p x86asm.Prefix) bool { return p&0xff == x86asm.PrefixLOCK }) {
		if m, ok := dst.(x86asm.Mem); ok && in.MemBytes == 4 {
			base, offset := in.address(m)
			in.emit(Atomic, Zero, Zero, base, offset)
		}
		return false
	}
	switch in.Op {
	case x86asm.NOP:
	case x86asm.MOV, x86asm.MOVZX:
		in.copy(dst, src)
	case x86asm.MOVUPS:
		return in.copyVector()
	case x86asm.LEA:
		m, _ := src.(x86asm.Mem)
		base, offset := in.address(m)
		r, size := in.register(dst)
		in.emit(Add, r, Zero, base, offset)
		in.truncate(r, size)
	case x86asm.SETE:
		in.emit(IsZero, operand, Zero, Zero, 0)
		in.write(dst)
	case x86asm.PUSH:
		in.emit(Subtract, rsp, rsp, Zero, wordSize)
	case x86asm.POP:
		in.emit(Add, rsp, rsp, Zero, wordSize)
		in.forget(operand)
		in.write(dst)
	case x86asm.DIV, x86asm.IDIV:
		divisor, _ := in.read(dst, operand)
		in.emit(Divide, scratch, ax, divisor, 0)
		in.emit(Multiply, operand, scratch, divisor, 0)
		in.emit(Subtract, dx, ax, operand, 0)
		in.move(ax, scratch)
		in.forget(Flags)
	default:
		return in.arithmetic()
	}
	return true
}

func (in *x86) copy(dst, src x86asm.Arg) {
	to, size := in.register(dst)
	from, offset := in.read(src, to)
	if m, inMemory := dst.(x86asm.Mem); inMemory {
		if offset != 0 {
			in.set(operand, offset)
			from = operand
		}
		base, at := in.address(m)
		in.store(from, base, at, in.MemBytes)
	} else if _, loaded := src.(x86asm.Mem); !loaded {
		in.emit(Add, to, Zero, from, offset)
		in.truncate(to, min(size, in.width(src)))
	}
}

func (in *x86) copyVector() bool {
	for i, arg := range in.Args[:2] {
		m, inMemory := arg.(x86asm.Mem)
		if r, _ := in.Args[1-i].(x86asm.Reg); inMemory {
			if base, offset := in.address(m); i == 0 {
				in.storeVector(int(r), base, offset)
			} else {
				in.loadVector(0, int(r), base, offset)
			}
			return true
		}
	}
	return false
}

func (in *x86) arithmetic() bool {
	dst, src := in.Args[0], in.Args[1]
	left := dst
	kind, known := x86Arithmetic[in.Op]
	shift, isConstant := src.(x86asm.Imm)
	switch {
	case known:
	case in.Op == x86asm.XOR && dst == src:
		kind, src = And, x86asm.Imm(0)
	case in.Op == x86asm.SHL && isConstant:
		kind, src = Multiply, x86asm.Imm(1)<<(shift&63)
	case in.Op == x86asm.IMUL && in.Args[2] != nil:
		kind, left, src = Multiply, src, in.Args[2]
	default:
		return false
	}
	a, _ := in.read(left, operand)
	b, constant := in.read(src, scratch)
	in.emit(kind, operand, a, b, constant)
	in.truncate(operand, in.width(dst))
	in.move(Flags, operand)
	if in.Op != x86asm.CMP && in.Op != x86asm.TEST {
		in.write(dst)
	}
	return true
}

// other forgets all that the instruction may write.
func (in *x86) other() {
	in.forget(Flags)
	in.forget(operand)
	switch in.Op {
	case x86asm.BT:
		return
	case x86asm.XCHG, x86asm.XADD, x86asm.MULX:
		in.write(in.Args[1])
	case x86asm.CMPXCHG:
		in.forget(ax)
	case x86asm.CQO, x86asm.CDQ, x86asm.CWD:
		in.forget(dx)
	case x86asm.MUL, x86asm.IMUL:
		if in.Args[1] == nil {
			in.forget(ax)
			in.forget(dx)
			return
		}
	case x86asm.MOVSQ, x86asm.STOSQ:
		in.write(in.Args[0])
		in.forget(cx)
		in.forget(si)
		in.forget(di)
		return
	}
	in.write(in.Args[0])
}

// x86Register returns a general register's number and width, or undefined.
func x86Register(r x86asm.Reg) (Register, int) {
	switch {
	case x86asm.AL <= r && r <= x86asm.BL:
		return Register(r - x86asm.AL), 1
	case x86asm.SPB <= r && r <= x86asm.R15B:
		return rsp + Register(r-x86asm.SPB), 1
	case x86asm.AX <= r && r <= x86asm.R15:
		return Register(r-x86asm.AX) % 16, 2 << ((r - x86asm.AX) / 16)
	}
	return Undefined, wordSize
}

func (in *x86) register(arg x86asm.Arg) (Register, int) {
	r, _ := arg.(x86asm.Reg)
	return x86Register(r)
}

func (in *x86) width(arg x86asm.Arg) int {
	if _, inMemory := arg.(x86asm.Mem); inMemory {
		return in.MemBytes
	}
	_, size := in.register(arg)
	return size
}

// address may use scratch.
func (in *x86) address(m x86asm.Mem) (base Register, offset uint64) {
	base, _ = x86Register(m.Base)
	offset = uint64(int32(m.Disp))
	switch {
	case m.Segment == x86asm.FS:
		return Undefined, 0
	case m.Base == x86asm.RIP:
		return Zero, in.pc + uint64(in.Len) + offset
	case m.Base == 0:
		base = Zero
	}
	if m.Index == 0 {
		return base, offset
	}
	index, _ := x86Register(m.Index)
	in.emit(Multiply, scratch, index, Zero, uint64(m.Scale))
	in.emit(Add, scratch, scratch, base, 0)
	return scratch, offset
}

// read returns an operand as a register plus a constant. One in memory is loaded into spare.
func (in *x86) read(arg x86asm.Arg, spare Register) (Register, uint64) {
	switch arg := arg.(type) {
	case x86asm.Imm:
		return Zero, uint64(arg)
	case x86asm.Reg:
		r, _ := x86Register(arg)
		return r, 0
	case x86asm.Mem:
		base, offset := in.address(arg)
		in.load(spare, base, offset, in.MemBytes)
		return spare, 0
	}
	return Undefined, 0
}

// write copies operand to arg. Go never relies on the rest of a register that it writes a part of.
func (in *x86) write(arg x86asm.Arg) {
	switch arg := arg.(type) {
	case x86asm.Reg:
		r, size := x86Register(arg)
		in.move(r, operand)
		in.truncate(r, size)
	case x86asm.Mem:
		base, offset := in.address(arg)
		in.store(operand, base, offset, in.MemBytes)
	}
}
