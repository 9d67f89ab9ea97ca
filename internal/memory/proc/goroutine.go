package proc

import (
	"iter"

	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Goroutine is a copy of one goroutine at one moment. Its Raw and Stack are good only during a visit.
type Goroutine struct {
	G
	// State is the wait reason or status, as in stackdump.Goroutine.
	State string
	// Stack is the memory from SP up to Bounds.End.
	Stack []byte
	// Trace is never nil, but may have no frames.
	Trace *Trace
	// OnCPU is set if it was running. Any frames are then inferred, and their words may be changing.
	OnCPU bool
	// Loss is why the trace is not whole.
	Loss Loss
	// steady is set if it stayed the same while it was copied.
	steady   bool
	copySize uint64
}

// A Loss is a way in which a goroutine could not be read. It is zero for none.
type Loss uint8

// The losses.
const (
	// Unreadable is a g that is not one. The rest of the Goroutine is empty.
	Unreadable Loss = iota + 1
	// Broken is a stack whose frames do not lead to its start.
	Broken
	// TooDeep is a stack past Program.MaxStack, whose outer frames were not copied.
	TooDeep
)

// Word returns the word at an address in the goroutine's stack, or zero for one outside the copy.
func (g *Goroutine) Word(addr uint64) uint64 { return space.Word(g.Stack, addr-g.SP) }

// Arg returns the first argument word of a frame, or zero if it is absent or may be stale.
func (g *Goroutine) Arg(f *Frame) uint64 {
	if f.Arg.Size == space.WordSize {
		return space.Word(g.Stack, f.Args+f.Arg.Offset)
	}
	return space.Integer(g.Stack, f.Args+f.Arg.Offset, f.Arg.Size)
}

// Model returns what a traceback would show of the goroutine, and whether its labels could be read.
func (p *Program) Model(g *Goroutine) (model stackdump.Goroutine, hasLabels bool) {
	model = stackdump.Goroutine{
		ID: g.ID, Count: 1, State: g.State, Wait: p.Waited(p.Mark(&g.G)), Leaked: g.Status == p.Layout.Status.Leaked,
		Stack: g.Trace.Stack, Args: make([]uint64, len(g.Trace.Stack.Frames)),
	}
	for i := range g.Trace.Frames {
		if f := &g.Trace.Frames[i]; f.ownShown {
			model.Args[f.Index+f.Count-1] = g.Arg(f)
		}
	}
	if model.Stack.CreatedBy.Func != "" {
		model.Parent = g.Parent
	}
	model.Labels, hasLabels = p.labels.read(g.labelSet)
	return model, hasLabels
}

// A Deferred is a call in a goroutine's list of defers, with the stack pointer of the frame that will make it.
type Deferred struct{ Closure, SP uint64 }

// Defers yields the goroutine's list of defers, the latest first. Its records are in the stack or in the heap.
func (p *Program) Defers(g *Goroutine) iter.Seq[Deferred] {
	const maxDeferred = 1 << 10
	word := func(addr uint64) uint64 {
		if g.Bounds.Contains(addr) {
			return g.Word(addr)
		}
		return p.Heap.U64(addr)
	}
	return func(yield func(Deferred) bool) {
		l := &p.Layout.Defer
		d := space.Word(g.Raw, l.First)
		for i := 0; d != 0 && i < maxDeferred && yield(Deferred{Closure: word(d + l.Func), SP: word(d + l.SP)}); i++ {
			d = word(d + l.Link)
		}
	}
}
