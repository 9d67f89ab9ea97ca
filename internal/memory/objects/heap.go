package objects

import (
	"iter"

	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/values"
)

// These have been the same on 64-bit Linux since Go 1.11. findHeap checks them on a known object.
const (
	wordSize    = space.WordSize
	pageSize    = 8192
	arenaSize   = 64 << 20
	addressBits = 48
	spanInUse   = 1
	// maxHeaderless is the largest object that does not start with its type, as larger ones do since Go 1.22.
	maxHeaderless = 512
	noScanFlag    = 1
)

const (
	recentSpans = 1 << 10
	// maxObjectBytes is how much of a large object is searched for pointers.
	maxObjectBytes = 16 << 10
)

// A heap is the runtime's index from an address to the object there. The zero heap has no objects.
type heap struct {
	mem *space.View
	// arenas is the array of pointers to heapArenas, plus the bias of the architecture's addresses.
	arenas uint64
	// spansAt is the offset of the spans in a heapArena, and the rest are offsets in an mspan.
	spansAt, startAt, limitAt, sizeAt, classAt, stateAt uint64
	recent                                              [recentSpans]span
}

// A span is what an mspan says of one page. Its size is zero if the page has no objects.
type span struct {
	page, start, limit, size uint64
	hasPointers              bool
}

// An allocation is one object in the heap. Its size is zero if there is none.
type allocation struct {
	start, size uint64
	hasPointers bool
}

// findHeap returns the heap whose mheap.arenas is among the candidates, which must hold a known value.
func findHeap(mem *space.View, mspan *values.Type, candidates []uint64, known values.Value) *heap {
	// Before Go 1.22 a heapArena began with a bitmap: of one bit a word and a summary, or before 1.20 of two.
	const words = arenaSize / wordSize
	h := &heap{
		mem: mem, startAt: mspan.Offset("startAddr"), limitAt: mspan.Offset("limit"), sizeAt: mspan.Offset("elemsize"),
		classAt: mspan.Offset("spanclass"), stateAt: mspan.Offset("state"),
	}
	for _, h.spansAt = range []uint64{0, words/8 + words/512, words / 4} {
		for _, candidate := range candidates {
			// On amd64 the index counts from the lowest negative address.
			for _, bias := range []uint64{1 << (addressBits - 1) / arenaSize, 0} {
				h.arenas = mem.U64(candidate) + bias*wordSize
				if h.forget(); h.holds(known) {
					return h
				}
			}
		}
	}
	return new(heap)
}

func (h *heap) found() bool { return h.mem != nil }

// forget makes later look-ups see the spans as they are now.
func (h *heap) forget() { clear(h.recent[:]) }

func mayBeHeap(addr uint64) bool { return arenaSize <= addr && addr < 1<<addressBits }

// at returns the object that addr points into.
func (h *heap) at(addr uint64) allocation {
	if !mayBeHeap(addr) || !h.found() {
		return allocation{}
	}
	page := addr / pageSize
	s := &h.recent[page%recentSpans]
	if s.page != page {
		*s = h.readSpan(page)
	}
	if s.size == 0 || addr < s.start || addr >= s.limit {
		return allocation{}
	}
	return allocation{addr - (addr-s.start)%s.size, s.size, s.hasPointers}
}

func (h *heap) readSpan(page uint64) span {
	const pagesPerArena = arenaSize / pageSize
	arena := h.mem.U64(h.arenas + page/pagesPerArena*wordSize)
	if arena == 0 {
		return span{page: page}
	}
	mspan := h.mem.U64(arena + h.spansAt + page%pagesPerArena*wordSize)
	if mspan == 0 || h.mem.U8(mspan+h.stateAt) != spanInUse {
		return span{page: page}
	}
	return span{
		page: page, start: h.mem.U64(mspan + h.startAt), limit: h.mem.U64(mspan + h.limitAt), size: h.mem.U64(mspan + h.sizeAt),
		hasPointers: h.mem.U8(mspan+h.classAt)&noScanFlag == 0,
	}
}

// holds reports whether the value could be an allocation of its own, by its place and its size class.
func (h *heap) holds(v values.Value) bool {
	const header, rounding = wordSize, 16
	a := h.at(v.Addr)
	return v.Found() && v.Addr-a.start <= header && v.Type.Size <= a.size && a.size <= v.Type.Size+v.Type.Size/4+rounding
}

// around returns the object that addr points into as a value of a type, if it has the size for one.
func (h *heap) around(addr uint64, t *values.Type) values.Value {
	v := t.At(h.at(addr).start)
	if !h.holds(v) {
		return values.Value{}
	}
	if h.mem.U64(v.Addr) == t.Addr {
		v.Addr += wordSize
	}
	return v
}

// words yields the address and value of each word of the object at addr that may be a pointer. The
// runtime clears an object that has pointers, so none of its words is left over from another.
func (h *heap) words(addr uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(at, word uint64) bool) {
		a := h.at(addr)
		if !a.hasPointers {
			return
		}
		for at := a.start; at < a.start+min(a.size, maxObjectBytes); at += wordSize {
			if word := h.mem.U64(at); word >= pageSize && !yield(at, word) {
				return
			}
		}
	}
}
