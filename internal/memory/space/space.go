package space

import (
	"encoding/binary"
	"slices"
)

const (
	// WordSize is the size of a pointer in every program that can be read.
	WordSize = 8
	// PageSize divides the page size of every architecture.
	PageSize = 4096
)

// A Space is the memory of a process.
type Space interface {
	// Gather fills each span, in order, and sets its OK.
	Gather(spans []Span)
}

// A Span is a range of memory to be copied.
type Span struct {
	Addr uint64
	Buf  []byte
	OK   bool
}

// A Range is the addresses from Start up to End.
type Range struct{ Start, End uint64 }

// Contains reports whether addr is in the range.
func (r Range) Contains(addr uint64) bool { return r.Start <= addr && addr < r.End }

// Read fills buf from addr, and reports whether it could.
func Read(mem Space, addr uint64, buf []byte) bool {
	spans := []Span{{Addr: addr, Buf: buf}}
	mem.Gather(spans)
	return spans[0].OK
}

// Word returns the word at an offset in b, or zero if it is out of range, as layout.Absent is.
func Word(b []byte, offset uint64) uint64 {
	if offset > uint64(len(b)) || uint64(len(b))-offset < WordSize {
		return 0
	}
	return binary.LittleEndian.Uint64(b[offset:])
}

// Integer is Word for any size up to a word's.
func Integer(b []byte, offset, size uint64) uint64 {
	if offset > uint64(len(b)) || uint64(len(b))-offset < size {
		return 0
	}
	var value uint64
	for i, part := range b[offset : offset+size] {
		value |= uint64(part) << (8 * i)
	}
	return value
}

// A Batch copies many ranges at once into one buffer, which it reuses.
type Batch struct {
	spans []Span
	buf   []byte
}

// Gather copies count ranges. The result is good until the next call.
func (b *Batch) Gather(mem Space, count int, at func(i int) (addr, size uint64)) []Span {
	var total uint64
	for i := range count {
		_, size := at(i)
		total += size
	}
	b.spans, b.buf = b.spans[:0], slices.Grow(b.buf[:0], int(total))
	free := b.buf[:total]
	for i := range count {
		addr, size := at(i)
		b.spans, free = append(b.spans, Span{Addr: addr, Buf: free[:size:size]}), free[size:]
	}
	mem.Gather(b.spans)
	return b.spans
}
