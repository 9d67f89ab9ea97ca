package objects

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/values"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// maxDoneWork bounds the words and contexts that are read for one goroutine.
	maxDoneWork = 1 << 11
	// maxFruitless is how many goroutines with one stack show that theirs is some other kind of channel.
	maxFruitless = 4
	// maxHolderSize is that of the largest struct or closure that a context is looked for in.
	maxHolderSize = 384
	// maxStackContexts is how many different contexts are taken from a stack.
	maxStackContexts = 16
)

// A doneSearch looks for the contexts whose Done channels a goroutine awaits. A channel does not
// point to its context, so it tries those that are near. Only the channel's address can make a match.
type doneSearch struct {
	*Inspector
	awaits []stackdump.Object
	// candidates are the awaited channels that have the form of a Done channel.
	candidates []uint64
	runs       []values.Value
	left       int
	result     doneContexts
}

// doneContexts is what a doneSearch has found.
type doneContexts struct {
	found bool
	// context joins them all. It is nil if one could not be read.
	context *stackdump.Context
	// noRun is set if it is certain, with none found, that the goroutine awaits no run's context.
	noRun bool
}

// findDone marks the Done channels among awaits. The trace is nil for a stack that was not unwound.
func (in *Inspector) findDone(trace *proc.Trace, stack []byte, awaits []stackdump.Object) doneContexts {
	if len(awaits) == 0 || awaits[0].Kind != stackdump.Channel {
		return doneContexts{}
	}
	s := doneSearch{Inspector: in, awaits: awaits, left: maxDoneWork, candidates: make([]uint64, 0, 4)}
	for _, o := range awaits {
		if o.Addr != 0 && o.Cap == 0 && !o.Exclusive && in.hchan.At(o.Addr).Field("elemsize").Uint() == 0 {
			s.candidates = append(s.candidates, o.Addr)
		}
	}
	s.tryStack(stack)
	for _, run := range s.runs {
		if len(s.candidates) > 0 && isCancellable(run) {
			in.descendants(run, s.spend, s.try)
		}
	}
	// A run that cannot be cancelled may have a nil Done channel, which leaves no trace in a select.
	s.result.noRun = (len(s.candidates) == 0 || len(s.runs) > 0 && s.left > 0) && s.allCancellable()
	for _, o := range awaits {
		if !o.ContextDone && slices.Contains(s.candidates, o.Addr) {
			if addr := cmp.Or(in.nearContexts[o.Addr], in.runningTimers().contexts[o.Addr].addr); addr != 0 {
				s.try(in.cancelContextAt(addr))
			}
		}
	}
	if !s.result.found && len(s.candidates) > 0 && (trace == nil || in.fruitless[trace] < maxFruitless) {
		if s.tryNear(stack); !s.result.found {
			in.fruitless[trace]++
		}
	}
	return s.result
}

func (s *doneSearch) allCancellable() bool {
	return !slices.ContainsFunc(s.runs, func(run values.Value) bool { return !isCancellable(run) })
}

func (s *doneSearch) spend() bool {
	s.left--
	return s.left > 0
}

// tryStack tries every context in a stack, even one that a finished call left there, and notes the runs that they derive from.
func (s *doneSearch) tryStack(stack []byte) {
	seen := make([][2]uint64, 0, maxStackContexts)
	for offset := uint64(0); offset < min(uint64(len(stack)), maxSlots*wordSize); offset += wordSize {
		pair := [2]uint64{space.Word(stack, offset), space.Word(stack, offset+wordSize)}
		if !s.isContextItab(pair[0]) || slices.Contains(seen, pair) {
			continue
		}
		ctx := s.contextAt(stack, offset)
		if len(seen) < maxStackContexts {
			seen = append(seen, pair)
		}
		s.try(ctx)
		for ancestor := range s.ancestors(ctx) {
			if !s.watched || !s.spend() {
				break
			}
			if ancestor.Is(runType) && !slices.ContainsFunc(s.runs, func(run values.Value) bool { return run.Addr == ancestor.Addr }) {
				s.runs = append(s.runs, ancestor)
			}
		}
	}
}

func (s *doneSearch) try(ctx values.Value) {
	if len(s.candidates) == 0 {
		return
	}
	done := s.doneChannel(ctx)
	if !slices.Contains(s.candidates, done) {
		return
	}
	c := s.readContext(ctx)
	if s.result.found {
		s.result.context = join(s.result.context, c)
	} else {
		s.result.found, s.result.context = true, c
	}
	for i := range s.awaits {
		if o := &s.awaits[i]; o.Addr == done {
			if o.ContextDone = true; c != nil {
				o.Timer = earlier(o.Timer, c.Deadline)
			}
		}
	}
}

// tryNear tries what the stack's words point to and what those point to, such as a cancel function's context.
func (s *doneSearch) tryNear(stack []byte) {
	stack = stack[:min(len(stack), maxSlots*wordSize)]
	tryAt := func(addr uint64) bool {
		if ctx := s.cancelContextAt(addr); ctx.Found() {
			if s.try(ctx); s.result.found {
				s.nearContexts[s.doneChannel(ctx)] = addr
			}
		}
		return s.result.found || !s.spend()
	}
	for offset := uint64(0); offset < uint64(len(stack)); offset += wordSize {
		if tryAt(space.Word(stack, offset)) {
			return
		}
	}
	seen := make([]uint64, 0, 64)
	for offset := uint64(0); offset < uint64(len(stack)); offset += wordSize {
		near := space.Word(stack, offset)
		if s.heap.at(near).size > maxHolderSize || slices.Contains(seen, near) {
			continue
		}
		if len(seen) < cap(seen) && s.heap.at(near).hasPointers {
			seen = append(seen, near)
		}
		for _, far := range s.heap.words(near) {
			if tryAt(far) {
				return
			}
		}
	}
}
