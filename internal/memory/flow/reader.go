package flow

import (
	"encoding/binary"
	"iter"

	"github.com/stuckdump/stuckdump/internal/memory/machine"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/symtab"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	wordSize        = 8
	maxFunctionSize = 256 << 10
	// maxCachedCode bounds the bytes of code whose ops and blocks are kept, at about 20 bytes for each.
	maxCachedCode = 1 << 19
	// lookupCost is the work of finding a function, where a unit is about one op.
	lookupCost = 32
)

// Text is the part of a program that never changes.
type Text interface {
	// Function returns the function that holds pc, without its Role.
	Function(pc uint64) (Function, bool)
	// Frames returns the calls that are inlined at pc, innermost first, and then the function itself.
	Frames(pc uint64) []stackdump.Frame
	// Bytes returns size bytes, with zeros for what cannot be read.
	Bytes(addr, size uint64) []byte
}

// A Program is the code of a Go program that passes arguments in registers.
type Program struct {
	Text
	Arch *machine.Arch
	// DeferFunc is where a runtime._defer has its closure.
	DeferFunc uint64
}

// ProgramOf returns the code of a process.
func ProgramOf(p *proc.Program) Program {
	return Program{table{p.Table}, machine.Archs[string(p.Table.Arch)], p.Layout.Defer.Func}
}

// A table is a function table as Text.
type table struct{ *symtab.Table }

func (t table) Function(pc uint64) (Function, bool) {
	f, ok := t.FuncAt(pc)
	if !ok {
		return Function{}, false
	}
	return Function{Name: f.Name(), Entry: f.Entry, End: f.End, ArgSize: uint64(max(f.ArgSize(), 0))}, true
}

func (t table) Frames(pc uint64) (frames []stackdump.Frame) {
	if f, ok := t.FuncAt(pc); ok {
		for _, call := range f.Calls(pc) {
			frames = append(frames, call.Frame)
		}
	}
	return frames
}

// A Reader reads a Program until it has done a given amount of work. It keeps much of what it has
// read, so it is for one search, and is not safe for concurrent use.
type Reader struct {
	Program
	// Work is what it may still do. A unit is about one op.
	Work      int
	functions map[uint64]*Function
	// cached is the size of the code that those have the ops of.
	cached int
	// spare are states to use again, since a walk makes one for every branch.
	spare []*State
}

// NewReader returns a Reader that has yet to read any code.
func NewReader(p Program, work int) *Reader {
	return &Reader{Program: p, Work: work, functions: map[uint64]*Function{}}
}

// Spend counts some work, and reports whether that was allowed.
func (r *Reader) Spend(work int) bool {
	r.Work -= work
	return !r.Exhausted()
}

// Exhausted reports whether the work has run out. What was found since then is not complete.
func (r *Reader) Exhausted() bool { return r.Work < 0 }

// FunctionAt returns the function that holds pc, or one whose Role is NotFound.
func (r *Reader) FunctionAt(pc uint64) *Function {
	if f := r.functions[pc]; f != nil {
		return f
	}
	r.Spend(lookupCost)
	found, ok := r.Function(pc)
	if !ok {
		return notFound
	}
	f := r.functions[found.Entry]
	if f == nil {
		found.Role, f = roleOf(found.Name), &found
	}
	r.functions[pc], r.functions[f.Entry] = f, f
	return f
}

// code returns a function's instructions, or nil if they are too many.
func (r *Reader) code(f *Function) []byte {
	if f.Size() > maxFunctionSize || !r.Spend(int(f.Size()/wordSize)) {
		return nil
	}
	return r.Bytes(f.Entry, f.Size())
}

// Callees yields, without decoding a function, at least all the others that it calls or makes a
// closure of. One that is NotFound stands for a call through a register.
func (r *Reader) Callees(f *Function) iter.Seq[*Function] {
	return func(yield func(*Function) bool) {
		for target := range r.Arch.Targets(r.code(f), f.Entry) {
			if f.Entry <= target && target < f.End {
				continue
			}
			if callee := r.FunctionAt(target); (callee != notFound || target == 0) && !yield(callee) {
				return
			}
		}
	}
}

// Ops returns nil if the function is too large, or is not all instructions.
func (r *Reader) Ops(f *Function) []machine.Op {
	if f.ops != nil || f.Role == NotFound {
		return f.ops
	}
	if code := r.code(f); code != nil && r.Spend(len(code)) {
		if r.cached += len(code); r.cached > maxCachedCode {
			r.cached = 0
			clear(r.functions)
		}
		f.ops = r.Arch.Decode(code, f.Entry)
	}
	return f.ops
}

// staticWord reads a word that the linker wrote.
func (r *Reader) staticWord(addr uint64) uint64 {
	if !r.Spend(1) {
		return 0
	}
	return binary.LittleEndian.Uint64(r.Bytes(addr, wordSize))
}
