package symtab

import (
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

// A Place is all that a traceback needs to know about one pc. There is one for each pc, so it can key a cache.
type Place struct {
	Func Func
	// Name is Func's.
	Name string
	// PC is a return address, unless the function was Interrupted there or has not started.
	PC          uint64
	Interrupted bool
	// FrameSize is how far the function has moved the stack pointer.
	FrameSize uint64
	// Calls are the inlined calls, innermost first, and then the function itself.
	Calls []Call
	// Arg is where the first argument is, from the start of the arguments.
	Arg Slot
	// AfterCall is set if the instruction before PC is a call.
	AfterCall bool
	// Callee is the only function that can return to this pc, or zero if that cannot be told.
	Callee uint64
	// Interrupts is set if the function is entered by a signal and not by a call.
	Interrupts bool
	// Outermost is set for the function that every goroutine returns to.
	Outermost bool
	// caller is the last answer of Table.Caller.
	caller *Place
}

// A Slot is a value on the stack. Its size is zero if there is none, or if it may be stale.
type Slot struct{ Offset, Size uint64 }

// TablePC is the pc to look up in the function's tables: one inside the call, for a return address.
func (p *Place) TablePC() uint64 {
	if p.Interrupted || p.PC == p.Func.Entry {
		return p.PC
	}
	return p.PC - 1
}

// At describes pc, which is a return address unless it was interrupted. It returns nil if pc is not in Go code.
func (t *Table) At(pc uint64, interrupted bool) *Place {
	if !t.text.Contains(pc) {
		return nil
	}
	key := pc << 1 // one word makes the quickest key
	if interrupted {
		key |= 1
	}
	if p, ok := t.places[key]; ok && p.PC == pc {
		return p
	}
	f, ok := t.FuncAt(pc)
	if !ok {
		return nil
	}
	frameSize := f.FrameSize(pc)
	if frameSize < 0 {
		return nil
	}
	p := &Place{Func: f, Name: f.Name(), PC: pc, Interrupted: interrupted, FrameSize: uint64(frameSize)}
	p.Interrupts = p.Name == "runtime.sigpanic" || p.Name == "runtime.asyncPreempt" || strings.HasPrefix(p.Name, "runtime.debugCallV")
	p.Outermost = p.Name == "runtime.goexit"
	if p.TablePC() != pc {
		p.Callee, p.AfterCall = t.calleeBefore(pc)
	}
	p.Calls, p.Arg = f.Calls(p.TablePC()), firstArg(f, p.TablePC())
	if len(t.places) >= maxPlaces {
		clear(t.places)
	}
	if !t.Exhausted() {
		t.places[key] = p
	}
	return p
}

// Caller is At for the pc that inner returns to. It is quicker, since that is mostly the same as last time.
func (t *Table) Caller(inner *Place, pc uint64) *Place {
	if inner.caller == nil || inner.caller.PC != pc {
		inner.caller = t.At(pc, inner.Interrupts)
	}
	return inner.caller
}

// calleeBefore returns the function that the instruction before pc calls by name. Assembly and
// generated code may jump on to another function, so they prove nothing.
func (t *Table) calleeBefore(pc uint64) (entry uint64, isCall bool) {
	target, isCall := t.Arch.callBefore(t.View, pc)
	f, ok := t.FuncAt(target)
	if !ok || f.Entry != target || f.isWrapper() {
		return 0, isCall
	}
	// The linker's trampolines have no file.
	if file, _ := f.position(target); !strings.HasSuffix(file, ".go") {
		return 0, isCall
	}
	return target, isCall
}

// firstArg finds the first value that the runtime's printArgs would print with no question mark.
func firstArg(f Func, pc uint64) Slot {
	l := f.Layout
	if l.FuncData.Args == layout.Absent { // before Go 1.17, when all arguments were on the stack
		if f.ArgSize() < space.WordSize {
			return Slot{}
		}
		return Slot{0, space.WordSize}
	}
	// The description is (offset, size) pairs among markers: see internal/abi.TraceArgsEndSeq.
	const firstMarker, startAggregate, endAggregate, maxLength = 0xf0, 0xfe, 0xfd, 171
	info := f.Data(l.FuncData.Args)
	if info == 0 {
		return Slot{}
	}
	for end := info + maxLength; info < end && (f.U8(info) == startAggregate || f.U8(info) == endAggregate); {
		info++
	}
	arg := Slot{f.U8(info), f.U8(info + 1)}
	if arg.Offset >= firstMarker || arg.Size > space.WordSize {
		return Slot{}
	}
	// Arguments from some offset on came in registers, and a bitmap says which have been spilled.
	liveness, bitmap := f.Data(l.FuncData.ArgLiveness), f.PCData(l.PCData.ArgLiveness, pc)
	if liveness != 0 && bitmap > 0 && arg.Offset >= f.U8(liveness) && f.U8(liveness+uint64(bitmap))&1 == 0 {
		return Slot{}
	}
	return arg
}
