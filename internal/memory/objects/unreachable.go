package objects

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

// maxMarkedWords bounds what FindUnreachable reads.
const maxMarkedWords = 1 << 22

// FindUnreachable follows a Search of every goroutine. It marks the awaited sends whose channels
// nothing leads to, however indirectly. In a heap too large to go through it marks none.
func (in *Inspector) FindUnreachable() {
	s := in.lastSearch
	if s == nil || len(s.waits) == 0 || !in.heap.found() {
		return
	}
	isCandidate := func(o stackdump.Object) bool {
		t := s.targets.Get(o.Addr)
		return o.Kind == stackdump.Channel && o.Exclusive && !o.Unsearched && t != nil && !t.found
	}
	hasCandidate := func(awaits []stackdump.Object) bool { return slices.ContainsFunc(awaits, isCandidate) }
	if !slices.ContainsFunc(s.waits, hasCandidate) || !s.markReachable() {
		return
	}
	for _, awaits := range s.waits {
		for i := range awaits {
			awaits[i].Unreachable = isCandidate(awaits[i])
		}
	}
}

// markReachable goes through the heap as a collector does, from the global variables and the roots.
// It sets found in the targets that it comes to, and reports whether it got through.
func (s *search) markReachable() bool {
	// The list of goroutines is long, and leads only to bookkeeping.
	marked := map[uint64]bool{s.heap.at(s.Heap.U64(s.AllGs)).start: true}
	words, left := s.roots, maxMarkedWords
	scan := func(r space.Range) {
		for at := r.Start; at < r.End && left > 0; at, left = at+wordSize, left-1 {
			if word := s.Heap.U64(at); mayBeHeap(word) {
				words = append(words, word)
			}
		}
	}
	for scan(s.Globals); len(words) > 0; {
		// In order of address, each page is read once for all that are as far from the roots.
		level := slices.Compact(slices.Sorted(slices.Values(words)))
		words = words[:0]
		for _, word := range level {
			if left == 0 {
				return false
			}
			if t := s.targets.Get(word); t != nil {
				t.found = true
			}
			if object := s.heap.at(word); object.hasPointers && !marked[object.start] {
				if marked[object.start] = true; !s.isBookkeeping(object.start) {
					scan(space.Range{Start: object.start, End: object.start + object.size})
				}
			}
		}
	}
	return left > 0 && !s.Heap.Exhausted()
}

// awaitsSend reports whether the goroutine is parked on a send, alone or in a select.
func (s *search) awaitsSend() bool {
	w := proc.Note(s.g.Trace, s.classify)
	return w.parking == onChannels && slices.ContainsFunc(s.awaits(s.g, w), func(o stackdump.Object) bool { return o.Exclusive })
}
