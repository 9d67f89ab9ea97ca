package objects

import (
	"iter"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/uses"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// maxSteps leads from a struct through a large map to a channel in one of its entries.
	maxSteps = 6
	// A walk from one goroutine reads up to longWalk words. Once a search has read longWalks of them,
	// the first few goroutines with each stack still get a shortWalk, until it has read allWalks.
	longWalk, shortWalk = 1 << 13, 1 << 11
	longWalks, allWalks = 1 << 15, 1 << 19
	shortWalkers        = 4
	// maxInReach is how many goroutines are listed for an object, since all that they show is that somebody has it.
	maxInReach = 4
)

// A walk follows pointers from the goroutines of one search.
type walk struct {
	// visitors has, for each object, the first two kinds of goroutine that went through it, by what they await.
	// A third could find nothing that both of those passed over as their own.
	visitors map[uint64][2]uint64
	queue    []pointer
	spent    int
}

type pointer struct {
	addr         uint64
	steps, frame int
}

// limit returns what spent may come to in the walk from the nth goroutine with its stack.
func (w *walk) limit(nth int) int {
	switch {
	case w.spent < longWalks:
		return w.spent + longWalk
	case w.spent < allWalks && nth <= shortWalkers:
		return w.spent + shortWalk
	}
	return w.spent
}

// enter reports whether a kind of goroutine, which is not zero, has yet to go through an object.
func (w *walk) enter(object, kind uint64) bool {
	seen := w.visitors[object]
	if seen[0] == kind || seen[1] != 0 {
		return false
	}
	w.visitors[object] = [2]uint64{kind, seen[0]}
	return true
}

// findInReach looks for targets among the goroutine's live words. If its code is open, so that it may
// use what cannot be named, it goes on through the heap.
func (s *search) findInReach(ahead *uses.Ahead, nth int) {
	w := &s.walk
	w.queue = w.queue[:0]
	kind, keepsRoots := uint64(1), ahead.Open && !s.awaitsSend()
	for at, word := range s.liveWords(s.g) {
		if t := s.targets.Get(word); t != nil && s.awaitsItself(t) {
			kind = max(kind, t.addr)
		} else if s.isRoot(at) {
			w.queue = append(w.queue, pointer{word, 0, at.frame})
			if keepsRoots {
				s.roots = append(s.roots, word)
			}
		}
	}
	for _, global := range ahead.Globals {
		w.queue = append(w.queue, pointer{s.Heap.U64(global), 1, 0})
	}
	for i, limit := 0, w.limit(nth); i < len(w.queue); i++ {
		p := w.queue[i]
		object := s.heap.at(p.addr)
		if t := s.targets.Get(p.addr); t != nil && (p.steps == 0 || ahead.Open) {
			s.noteInReach(t, p)
		}
		if !ahead.Open || object.size == 0 {
			continue
		}
		for _, t := range s.within[object.start] {
			s.noteInReach(t, pointer{steps: p.steps + 1, frame: p.frame})
		}
		if object.hasPointers && p.steps < maxSteps && w.spent < limit && w.enter(object.start, kind) {
			for _, word := range s.follow(p.addr) {
				if w.spent++; s.heap.at(word).hasPointers || s.targets.Get(word) != nil || s.within[s.heap.at(word).start] != nil {
					w.queue = append(w.queue, pointer{word, p.steps + 1, p.frame})
				}
			}
		}
	}
}

// isRoot leaves out what follow does, and the frames of the runtime and of the watchdog.
func (s *search) isRoot(at slot) bool {
	f := &s.g.Trace.Frames[at.frame]
	return isOutsideRuntime(f) && !strings.HasPrefix(f.Name, watchdogPackage+".") && !s.isContextItab(space.Word(s.g.Stack, at.offset-wordSize))
}

func (s *search) noteInReach(t *target, p pointer) {
	if t.kind == stackdump.Pool || slices.Contains(s.settled, t.addr) {
		return
	}
	if s.settled = append(s.settled, t.addr); t.inReach < maxInReach && !s.awaitsItself(t) {
		t.inReach++
		s.refer(stackdump.Reference{Addr: t.addr, Frame: p.frame})
	}
}

// follow yields the words of an object that may lead to a channel that the program's code will use.
// A context is left out, since all that is in use hangs from one.
func (s *search) follow(addr uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(at, word uint64) bool) {
		if object := s.heap.at(addr); !object.hasPointers || s.isBookkeeping(object.start) {
			return
		}
		var context uint64
		for at, word := range s.heap.words(addr) {
			if s.isContextItab(word) {
				context = at + wordSize
			} else if at != context && !yield(at, word) {
				return
			}
		}
	}
}

// bookkeepers are packages whose objects have addresses in them that no code of the program's can get at.
var bookkeepers = []string{"runtime.", "watchdog.", "incident.", "stackdump."}

// isBookkeeping reports whether an object is a goroutine, its place in a queue of waiters, or one
// that is large enough to start with its type and is a bookkeeper's.
func (s *search) isBookkeeping(object uint64) bool {
	isGoroutine := func(addr uint64) bool {
		return s.heap.holds(s.gType.At(addr)) && s.Heap.U64(addr+s.Layout.G.Sched+s.Layout.Sched.G) == addr
	}
	if isGoroutine(object) {
		return true
	}
	if s.heap.at(object).size > maxHeaderless {
		t := s.Types.At(s.Heap.U64(object))
		return t != nil && slices.ContainsFunc(bookkeepers, func(pkg string) bool { return strings.HasPrefix(t.Name, pkg) })
	}
	return s.heap.holds(s.sudog.At(object)) && isGoroutine(s.Heap.U64(object))
}
