package proc

import (
	"hash/maphash"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/symtab"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// maxFrames is how many physical frames are kept of a deep stack: half from each end.
	maxFrames = 1024
	// maxCachedFrames bounds the traces that are kept for reuse.
	maxCachedFrames = 1 << 17
	// maxStackSlack is how much of a stack may lie beyond its outermost frame. Before Go 1.17 the
	// arguments of the go statement were there.
	maxStackSlack = 2048
	// signalSlot is what a signal handler adds to an arm64 stack, to save the link register before it fakes a call.
	signalSlot = 16
)

// A step is a frame as the walk finds it, with its stack pointer as an offset in the copy.
type step struct {
	place *symtab.Place
	sp    uint64
}

// A walk is the outcome of following a stack.
type walk struct {
	steps []step
	// skipped is set if frames were left out of the middle.
	skipped, reachesStart bool
}

// An unwinder turns copies of stacks into shared Traces.
type unwinder struct {
	table *symtab.Table
	walk  walk
	// traces is keyed by a hash of the pcs.
	traces       map[uint64]*Trace
	stacks       map[uint64]*stackdump.Stack
	seed         maphash.Seed
	cachedFrames int
}

func newUnwinder(table *symtab.Table) unwinder {
	return unwinder{table: table, seed: maphash.MakeSeed(), traces: map[uint64]*Trace{}, stacks: map[uint64]*stackdump.Stack{}}
}

// unwind walks a stack that was copied from its stack pointer up. If the frames do not follow one
// from another right to the goroutine's start, the trace has those that do.
func (u *unwinder) unwind(pc, lr uint64, stack []byte, goPC uint64) *Trace {
	u.follow(u.table.At(pc, false), lr, stack)
	return u.share(goPC)
}

// empty returns the trace of a goroutine whose frames are not known.
func (u *unwinder) empty(goPC uint64) *Trace {
	u.walk = walk{steps: u.walk.steps[:0], reachesStart: true}
	return u.share(goPC)
}

// follow goes by each function's frame size, as the runtime does. Frame pointers would miss the
// caller of a function that has no frame.
func (u *unwinder) follow(here *symtab.Place, lr uint64, stack []byte) {
	w, size, hasLR := &u.walk, uint64(len(stack)), u.table.Arch.HasLinkRegister()
	*w = walk{steps: w.steps[:0]}
	for sp := uint64(0); here != nil; {
		if len(w.steps) == 2*maxFrames {
			w.skipMiddle()
		}
		w.steps = append(w.steps, step{here, sp})
		if here.Outermost {
			w.reachesStart = size-sp <= maxStackSlack
			break
		}
		var pc uint64
		switch {
		case !hasLR:
			pc, sp = space.Word(stack, sp+here.FrameSize), sp+here.FrameSize+space.WordSize
		case here.FrameSize == 0:
			pc, lr = lr, 0
		default:
			pc, sp, lr = space.Word(stack, sp), sp+here.FrameSize, 0
		}
		if hasLR && here.Interrupts {
			lr, sp = space.Word(stack, sp), sp+signalSlot
		}
		caller := u.table.Caller(here, pc)
		if sp > size || caller != nil && caller.Callee != 0 && caller.Callee != here.Func.Entry {
			break
		}
		here = caller
	}
	w.skipMiddle()
}

func (w *walk) skipMiddle() {
	if n := len(w.steps); n > maxFrames {
		w.steps, w.skipped = slices.Delete(w.steps, maxFrames/2, n-maxFrames/2), true
	}
}

// share returns the Trace for the last walk, which goroutines with the same frames have in common.
func (u *unwinder) share(goPC uint64) *Trace {
	w, hash := &u.walk, goPC
	for _, s := range w.steps {
		hash = space.Mix(hash, s.place.PC+s.sp<<32)
	}
	if t := u.traces[hash]; t != nil && t.goPC == goPC && t.reachesStart == w.reachesStart &&
		slices.EqualFunc(t.Frames, w.steps, func(f Frame, s step) bool { return f.Place == s.place && f.SP == s.sp }) {
		return t
	}
	if u.cachedFrames += len(w.steps) + 1; u.cachedFrames > maxCachedFrames {
		clear(u.traces)
		clear(u.stacks)
		u.cachedFrames = 0
	}
	t := u.newTrace(goPC)
	u.traces[hash] = t
	return t
}
