package objects

import (
	"iter"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

// maxSlots bounds the words of one stack that are looked at.
const maxSlots = 1 << 12

// A slot is a word of a stack: its offset from the stack pointer, and the index of its frame in the Trace.
type slot struct {
	offset uint64
	frame  int
}

// A stackObject is a variable whose address is taken. It is live only while a live word points to it.
type stackObject struct {
	slot
	size uint64
}

// A stackMap is where the collector would look for pointers in the stacks of one Trace.
type stackMap struct {
	pointers []slot
	objects  []stackObject
}

func newStackMap(t *proc.Trace) *stackMap {
	m := new(stackMap)
	for i := range t.Frames {
		f := &t.Frames[i]
		l := f.Func.Layout
		// An interrupted frame has no map, and the frame that interrupted it has its registers.
		if f.Interrupted || f.Interrupts {
			for offset := f.SP; offset < f.Locals && len(m.pointers) < maxSlots; offset += wordSize {
				m.pointers = append(m.pointers, slot{offset, i})
			}
			continue
		}
		m.addBitmap(f, i, l.FuncData.LocalPointers)
		m.addBitmap(f, i, l.FuncData.ArgPointers)
		if l.StackObject.Length != layout.Absent {
			m.addObjects(f, i)
		}
	}
	return m
}

// addBitmap reads a runtime.stackmap: the count of bitmaps, the bits in each, and the bitmaps.
func (m *stackMap) addBitmap(f *proc.Frame, frame int, table uint64) {
	const bitsAt, bitmapsAt = 4, 8
	fn := f.Func
	maps, index := fn.Data(table), uint64(max(fn.PCData(fn.Layout.PCData.StackMap, f.TablePC()), 0))
	if maps == 0 || index >= fn.U32(maps) {
		return
	}
	bits, start := fn.U32(maps+bitsAt), f.Args
	if table == fn.Layout.FuncData.LocalPointers {
		start = f.Locals - bits*wordSize
	}
	bitmap := maps + bitmapsAt + index*((bits+7)/8)
	for i := uint64(0); i < min(bits, maxSlots) && len(m.pointers) < maxSlots; i++ {
		if fn.U8(bitmap+i/8)>>(i%8)&1 != 0 {
			m.pointers = append(m.pointers, slot{start + i*wordSize, frame})
		}
	}
}

func (m *stackMap) addObjects(f *proc.Frame, frame int) {
	fn, l := f.Func, &f.Func.Layout.StackObject
	list := fn.Data(fn.Layout.FuncData.StackObjects)
	for i := uint64(0); list != 0 && i < fn.U64(list) && len(m.objects) < maxSlots; i++ {
		record := list + wordSize + i*l.Size
		offset, base := int64(int32(fn.U32(record+l.Offset))), f.Args
		if offset < 0 {
			base = f.Locals
		}
		m.objects = append(m.objects, stackObject{slot{base + uint64(offset), frame}, fn.U32(record + l.Length)})
	}
}

// liveWords yields the words of a stack that the goroutine may still use and that point out of it.
// Words that earlier calls left behind are not among them.
func (in *Inspector) liveWords(g *proc.Goroutine) iter.Seq2[slot, uint64] {
	return func(yield func(slot, uint64) bool) {
		m := proc.Note(g.Trace, newStackMap)
		var few [8]int
		live := few[:0]
		follow := func(word uint64) {
			i := slices.IndexFunc(m.objects, func(o stackObject) bool { return word-g.SP-o.offset < o.size })
			if i >= 0 && !slices.Contains(live, i) {
				live = append(live, i)
			}
		}
		visit := func(s slot) bool {
			word := space.Word(g.Stack, s.offset)
			if g.Bounds.Contains(word) {
				follow(word)
				return true
			}
			return word < pageSize || yield(s, word)
		}
		for _, s := range m.pointers {
			if !visit(s) {
				return
			}
		}
		// The collector finds these through the goroutine, and not through the frames.
		for d := range in.Defers(g) {
			follow(d.Closure)
			frame := slices.IndexFunc(g.Trace.Frames, func(f proc.Frame) bool { return g.SP+f.SP == d.SP })
			for _, word := range in.heap.words(d.Closure) {
				if frame >= 0 && !yield(slot{frame: frame}, word) {
					return
				}
			}
		}
		left := maxSlots
		for scanned := 0; scanned < len(live); {
			o := m.objects[live[scanned]]
			scanned++
			for at := uint64(0); at < o.size; at += wordSize {
				if left--; left < 0 || !visit(slot{o.offset + at, o.frame}) {
					return
				}
			}
		}
	}
}
