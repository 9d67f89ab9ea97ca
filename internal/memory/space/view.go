package space

import (
	"bytes"
	"encoding/binary"
)

const (
	// MaxViewBytes bounds the time and memory that tables full of lies can cost.
	MaxViewBytes = 1 << 29
	// maxCached bounds what a view keeps.
	maxCached = 16 << 20
	// chunkSize is how much a view allocates at a time.
	chunkSize = 32 << 10
	// loadCost is what a block that is not in the cache counts as.
	loadCost = 64
	// slotBits gives the size of a view's table of blocks.
	slotBits = 12
)

// A slot says where in the chunks one block is, unless its view has forgotten since the slot's generation.
type slot struct {
	start              uint64
	generation, offset uint32
}

// A View makes small reads of memory, a cached block at a time. What cannot be read is zeros,
// which no table takes for an entry; so is everything once the view is exhausted.
type View struct {
	mem   Space
	shift uint
	// slots is a cache in which a block is in its own slot or the neighbouring one.
	slots      [1 << slotBits]slot
	generation uint32
	// chunks are what blocks are cut from, and used is how much of them those have taken.
	chunks [][]byte
	used   uint32
	span   [1]Span
	spent  uint64
}

var zeros [PageSize]byte

// NewView returns a view whose blocks are pages where each read is a system call, and otherwise small.
func NewView(mem Space) *View {
	if _, isOwn := mem.(interface{ isOwn() }); isOwn {
		return &View{mem: mem, shift: 8, generation: 1}
	}
	return &View{mem: mem, shift: 12, generation: 1}
}

// Fresh returns a view of the same memory with a cache of its own.
func (v *View) Fresh() *View { return NewView(v.mem) }

// Exhausted reports whether the view has read all that it may.
func (v *View) Exhausted() bool { return v.spent > MaxViewBytes }

// Allow lets the view read so many bytes from now on, up to MaxViewBytes.
func (v *View) Allow(size uint64) { v.spent = MaxViewBytes - min(size, MaxViewBytes) }

// Forget makes later reads see memory as it is now.
func (v *View) Forget() {
	if v.generation, v.used = v.generation+1, 0; v.generation == 0 {
		v.generation = 1
		clear(v.slots[:])
	}
}

// Release is Forget, and frees the cache as well. Bytes that it has returned stay good.
func (v *View) Release() {
	v.Forget()
	v.chunks, v.span[0] = nil, Span{}
}

// restOfBlock returns the bytes from addr to the end of its block.
func (v *View) restOfBlock(addr uint64) []byte {
	if v.Exhausted() {
		return zeros[:]
	}
	start := addr >> v.shift << v.shift
	i := start * 0x9e3779b97f4a7c15 >> (64 - slotBits)
	own := &v.slots[i]
	if own.start != start || own.generation != v.generation {
		neighbour := &v.slots[i^1]
		if neighbour.start != start || neighbour.generation != v.generation {
			*neighbour = v.load(start)
		}
		*own, *neighbour = *neighbour, *own
	}
	return v.block(own.offset)[addr-start:]
}

func (v *View) block(offset uint32) []byte {
	return v.chunks[offset/chunkSize][offset%chunkSize:][: 1<<v.shift : 1<<v.shift]
}

func (v *View) load(start uint64) slot {
	if v.used >= maxCached {
		v.Release()
	}
	if int(v.used) == len(v.chunks)*chunkSize {
		v.chunks = append(v.chunks, make([]byte, chunkSize))
	}
	loaded := slot{start, v.generation, v.used}
	v.span[0] = Span{Addr: start, Buf: v.block(v.used)}
	if v.mem.Gather(v.span[:]); !v.span[0].OK {
		clear(v.span[0].Buf)
	}
	v.used, v.spent = v.used+1<<v.shift, v.spent+loadCost
	return loaded
}

// Bytes returns size bytes, which must not be changed and are good until Forget. The caller bounds size.
func (v *View) Bytes(addr, size uint64) []byte {
	v.spent += size
	if block := v.restOfBlock(addr); uint64(len(block)) >= size {
		return block[:size]
	}
	joined := make([]byte, size)
	for n := 0; n < len(joined); {
		n += copy(joined[n:], v.restOfBlock(addr+uint64(n)))
	}
	return joined
}

// U8 returns a byte.
func (v *View) U8(addr uint64) uint64 { return uint64(v.Bytes(addr, 1)[0]) }

// U32 returns four bytes as a number.
func (v *View) U32(addr uint64) uint64 { return uint64(binary.LittleEndian.Uint32(v.Bytes(addr, 4))) }

// U64 returns a word.
func (v *View) U64(addr uint64) uint64 { return binary.LittleEndian.Uint64(v.Bytes(addr, WordSize)) }

// Uvarint returns a number and the address after it. A malformed one reads as zero.
func (v *View) Uvarint(addr uint64) (value, next uint64) {
	value, n := binary.Uvarint(v.Bytes(addr, binary.MaxVarintLen32))
	return value, addr + uint64(max(n, 1))
}

// CString returns the text up to a zero byte, cut soon after limit bytes.
func (v *View) CString(addr uint64, limit int) string {
	var text []byte
	for ended := false; !ended && len(text) < limit; {
		var part []byte
		part, _, ended = bytes.Cut(v.restOfBlock(addr+uint64(len(text))), []byte{0})
		text = append(text, part...)
	}
	v.spent += uint64(len(text))
	return string(text)
}

// GoString returns the string whose header is at addr, unless it is longer than limit.
func (v *View) GoString(addr, limit uint64) (string, bool) {
	switch size := v.U64(addr + WordSize); {
	case size == 0:
		return "", true
	case size > limit:
		return "", false
	default:
		return string(v.Bytes(v.U64(addr), size)), true
	}
}
