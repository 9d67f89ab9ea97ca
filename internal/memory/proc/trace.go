package proc

import (
	"go/token"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/symtab"
	"github.com/stuckdump/stuckdump/stackdump"
)

// ShownFrames is how many frames are shown at each end of a deep stack, as in the runtime's traceback.
const ShownFrames = 50

// A Trace is the physical frames of a stack. Goroutines that are at the same pcs share one, from
// dump to dump, so what follows from the code alone can be worked out once and kept in its Notes.
type Trace struct {
	// Frames are innermost first, and include the runtime's own.
	Frames []Frame
	// Whole is set if Frames has every frame, right to the goroutine's start.
	Whole bool
	// Stack is what a traceback would show.
	Stack *stackdump.Stack
	// Digest is the same for equal Stacks, for as long as the Program lasts.
	Digest                    uint64
	notes                     []any
	goPC                      uint64
	reachesStart, onlyRuntime bool
	// helpsCollector is set if an allocation has drawn the goroutine into a collection.
	helpsCollector bool
}

// A Frame is one call that was not inlined. Its positions are offsets from the goroutine's SP, and so into its Stack.
type Frame struct {
	*symtab.Place
	// SP is the frame's stack pointer, as its code sees it at PC.
	SP uint64
	// Locals is where its local variables end, and Args where its arguments start: the runtime's varp and argp.
	Locals, Args uint64
	// Index and Count are the frames of Trace.Stack that it became. If Count is zero, Index is that
	// of the next one outward, or of the last.
	Index, Count int
	// ownShown is set if the last of those is the function itself, and not one inlined in it.
	ownShown bool
}

// Note returns the trace's one value of type T, which it calls compute to make the first time.
func Note[T any](t *Trace, compute func(*Trace) T) T {
	for _, note := range t.notes {
		if value, ok := note.(T); ok {
			return value
		}
	}
	value := compute(t)
	t.notes = append(t.notes, value)
	return value
}

// A shownCall is a call that a traceback shows, with the index of its physical frame.
type shownCall struct {
	*symtab.Call
	frame int
	own   bool
}

func (u *unwinder) newTrace(goPC uint64) *Trace {
	w := &u.walk
	t := &Trace{Frames: make([]Frame, len(w.steps)), Whole: w.reachesStart && !w.skipped && len(w.steps) > 0, goPC: goPC, reachesStart: w.reachesStart}
	for i, s := range w.steps {
		top := s.sp + s.place.FrameSize
		t.Frames[i] = Frame{Place: s.place, SP: s.sp, Locals: top, Args: top + space.WordSize}
		t.helpsCollector = t.helpsCollector || s.place.Name == "runtime.mallocgc"
		if s.place.FrameSize > 0 {
			t.Frames[i].Locals -= space.WordSize // a frame pointer is saved there
		}
	}
	shown := shownCalls(t.Frames, false)
	if len(shown) == 0 && w.reachesStart {
		shown = shownCalls(t.Frames, true) // as the runtime does when it would show nothing
	}
	stack := &stackdump.Stack{CreatedBy: u.creator(goPC), Elided: w.skipped}
	if n := len(shown); !w.reachesStart {
		// The middle of a stack must not be taken for its outer end.
		shown, stack.Elided = shown[:min(n, ShownFrames)], true
	} else if n > 2*ShownFrames {
		shown, stack.Elided = slices.Delete(shown, ShownFrames, n-ShownFrames), true
	}
	t.onlyRuntime = true
	for _, c := range shown {
		stack.Frames = append(stack.Frames, c.Frame)
		t.Frames[c.frame].Count++
		t.Frames[c.frame].ownShown = c.own
		t.onlyRuntime = t.onlyRuntime && c.Package == "runtime"
	}
	next := 0
	for i := range t.Frames {
		t.Frames[i].Index = min(next, max(len(shown)-1, 0))
		next += t.Frames[i].Count
	}
	t.Stack, t.Digest = u.shareStack(stack)
	return t
}

// shownCalls follows the runtime's showframe.
func shownCalls(frames []Frame, all bool) []shownCall {
	var shown []shownCall
	var showWrapper bool
	for i, f := range frames {
		for j := range f.Calls {
			c := &f.Calls[j]
			isPanic := c.Symbol == "runtime.gopanic"
			hidden := c.Wrapper && !showWrapper || isInternal(c.Symbol) && (!isPanic || len(shown) == 0)
			// A wrapper that called one of these did so in place of the function that it wraps.
			showWrapper = isPanic || c.Symbol == "runtime.sigpanic" || c.Symbol == "runtime.panicwrap"
			if all || !hidden {
				shown = append(shown, shownCall{c, i, j == len(f.Calls)-1})
			}
		}
	}
	return shown
}

// isInternal follows the runtime's showfuncinfo: of package runtime, only what is exported is shown.
func isInternal(name string) bool {
	rest, inRuntime := strings.CutPrefix(name, "runtime.")
	if !inRuntime {
		return !strings.Contains(name, ".")
	}
	if rest == "runFinalizers" || rest == "runCleanups" {
		return false
	}
	return !token.IsExported(strings.TrimPrefix(rest, "(*")) || !token.IsExported(rest[strings.LastIndexByte(rest, '.')+1:])
}

// creator returns the go statement at pc, or nothing if the runtime's traceback would not show it.
func (u *unwinder) creator(pc uint64) stackdump.Frame {
	p := u.table.At(pc, false)
	if p == nil {
		return stackdump.Frame{}
	}
	innermost, function := p.Calls[0], p.Calls[len(p.Calls)-1]
	if isInternal(function.Symbol) || function.Wrapper {
		return stackdump.Frame{}
	}
	// The runtime names the function that the statement was inlined into, at the statement's own line.
	function.File, function.Line = innermost.File, innermost.Line
	return function.Frame
}

// shareStack returns the one Stack that is equal to stack, and its digest. Different pcs can be on the same lines.
func (u *unwinder) shareStack(stack *stackdump.Stack) (*stackdump.Stack, uint64) {
	var digest maphash.Hash
	digest.SetSeed(u.seed)
	maphash.WriteComparable(&digest, stack.CreatedBy)
	for _, f := range stack.Frames {
		maphash.WriteComparable(&digest, f)
	}
	key := digest.Sum64()
	if known := u.stacks[key]; known != nil && known.CreatedBy == stack.CreatedBy && known.Elided == stack.Elided && slices.Equal(known.Frames, stack.Frames) {
		return known, key
	}
	u.stacks[key] = stack
	return stack, key
}
