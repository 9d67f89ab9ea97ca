package symtab

import (
	"math"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

const maxInlineDepth = 1000

// A Func is one entry of a module's table.
type Func struct {
	*Module
	Entry, End uint64
	// record is the address of its _func.
	record uint64
}

func (f Func) field(offset uint64) uint64 { return f.U32(f.record + offset) }

// Name is the function's symbol.
func (f Func) Name() string { return f.nameAt(f.field(f.Layout.Func.Name)) }

// isWrapper reports whether the compiler made the function to adapt a call to another.
func (f Func) isWrapper() bool { return f.U8(f.record+f.Layout.Func.ID) == f.Layout.WrapperID }

// valueAt returns what one of the function's pc-value tables holds for pc, or -1. A table is
// pairs of varints: a zig-zag change of value, and the length of code for which it holds.
func (f Func) valueAt(table, pc uint64) int32 {
	if table == 0 {
		return -1
	}
	value := int32(-1)
	for at, end := f.pcTables+table, f.Entry; ; {
		var change, length uint64
		if change, at = f.Uvarint(at); change == 0 && end != f.Entry {
			return -1
		}
		if length, at = f.Uvarint(at); length == 0 && change == 0 {
			return -1
		}
		value += int32(change>>1) ^ -int32(change&1)
		if end += length * f.Arch.quantum(); pc < end {
			return value
		}
	}
}

// trailer is the address of the offsets of the function's further tables, and then of its data.
func (f Func) trailer() uint64 { return f.record + f.Layout.Func.FuncDataCount + 1 }

// PCData returns what one of the function's numbered tables holds for pc, or -1.
func (f Func) PCData(index, pc uint64) int32 {
	if index >= f.field(f.Layout.Func.PCDataCount) {
		return -1
	}
	return f.valueAt(f.U32(f.trailer()+4*index), pc)
}

// Data returns the address of one of the function's attachments, or zero.
func (f Func) Data(index uint64) uint64 {
	if index >= f.U8(f.record+f.Layout.Func.FuncDataCount) {
		return 0
	}
	start := f.trailer() + 4*f.field(f.Layout.Func.PCDataCount)
	if f.Layout.Module.FuncData == layout.Absent {
		return f.U64((start+space.WordSize-1)&^(space.WordSize-1) + index*space.WordSize)
	}
	if offset := f.U32(start + 4*index); offset != math.MaxUint32 {
		return f.funcData + offset
	}
	return 0
}

// position returns the line of the instruction at pc, which may be in an inlined function.
func (f Func) position(pc uint64) (file string, line int) {
	number, line32 := f.valueAt(f.field(f.Layout.Func.File), pc), f.valueAt(f.field(f.Layout.Func.Line), pc)
	if number < 0 || line32 < 0 {
		return "?", 0
	}
	if f.Layout.Func.Unit == layout.Absent {
		return f.nameAt(f.U32(f.files + 4*uint64(number))), int(line32)
	}
	offset := f.U32(f.units + 4*(f.field(f.Layout.Func.Unit)+uint64(number)))
	if offset == math.MaxUint32 {
		return "?", int(line32)
	}
	return f.CString(f.files+offset, maxName), int(line32)
}

// Code returns the function's instructions, or their first limit bytes.
func (f Func) Code(limit uint64) []byte { return f.Bytes(f.Entry, min(f.End-f.Entry, limit)) }

// FrameSize returns how far the function has moved the stack pointer when it is at pc, or -1.
func (f Func) FrameSize(pc uint64) int32 { return f.valueAt(f.field(f.Layout.Func.SP), pc) }

// ArgSize is the size of the function's arguments and results on the stack, or negative if it varies.
func (f Func) ArgSize() int32 { return int32(f.field(f.Layout.Func.ArgSize)) }

// CallsByName reports whether the function's code has a direct call of callee.
func (f Func) CallsByName(callee Func) bool {
	const maxCode = 64 << 10
	for pc := f.Entry + f.Arch.quantum(); pc <= min(f.End, f.Entry+maxCode); pc += f.Arch.quantum() {
		if target, _ := f.Arch.callBefore(f.View, pc); target == callee.Entry {
			return true
		}
	}
	return false
}

// A Call is a function in the source, at the line that it has reached.
type Call struct {
	stackdump.Frame
	// Symbol is the name as the linker wrote it.
	Symbol  string
	Wrapper bool
}

// Calls returns the inlined calls that the instruction at pc is in, innermost first, and then the function itself.
func (f Func) Calls(pc uint64) []Call {
	var calls []Call
	add := func(symbol string, wrapper bool) {
		file, line := f.position(pc)
		calls = append(calls, Call{dumpops.NewFrame(symbol, file, line), symbol, wrapper})
	}
	l := f.Layout
	for tree := f.Data(l.FuncData.Inline); tree != 0 && len(calls) < maxInlineDepth; {
		index := f.PCData(l.PCData.Inline, pc)
		if index < 0 {
			break
		}
		inlined := tree + uint64(index)*l.Inlined.Size
		add(f.nameAt(f.U32(inlined+l.Inlined.Name)), f.U8(inlined+l.Inlined.ID) == l.WrapperID)
		pc = f.Entry + f.U32(inlined+l.Inlined.ParentPC)
	}
	add(f.Name(), f.isWrapper())
	return calls
}
