package proc

import (
	"fmt"
	"iter"
	"math"

	"github.com/stuckdump/stuckdump/internal/memory/space"
)

// maxGoroutines counts the dead ones too, which the runtime keeps for reuse.
const maxGoroutines = 1 << 24

// List returns the address of every g that the runtime has made.
func (p *Program) List() ([]uint64, error) {
	for range maxAttempts {
		// The array is only appended to, but it moves as it grows and the old one is then freed.
		var before, after [3 * space.WordSize]byte
		space.Read(p.Mem, p.AllGs, before[:])
		array, count, capacity := space.Word(before[:], 0), space.Word(before[:], space.WordSize), space.Word(before[:], 2*space.WordSize)
		if count > capacity {
			continue
		}
		if count > maxGoroutines {
			return nil, fmt.Errorf("it has had %d goroutines at once, and the limit is %d: %s", count, maxGoroutines, OtherWays)
		}
		addresses, ok := p.readWords(array, count)
		if ok && space.Read(p.Mem, p.AllGs, after[:]) && space.Word(after[:], 0) == array {
			return addresses, nil
		}
	}
	return nil, fmt.Errorf("its list of goroutines would not hold still: try again, or %s", OtherWays)
}

// readWords returns the words of an array that are not zero.
func (p *Program) readWords(array, count uint64) ([]uint64, bool) {
	words, buf := make([]uint64, 0, count), make([]byte, min(count*space.WordSize, 32<<10))
	for left := count * space.WordSize; left > 0; left, array = left-uint64(len(buf)), array+uint64(len(buf)) {
		if buf = buf[:min(left, uint64(len(buf)))]; !space.Read(p.Mem, array, buf) {
			return nil, false
		}
		for at := uint64(0); at < uint64(len(buf)); at += space.WordSize {
			if word := space.Word(buf, at); word != 0 {
				words = append(words, word)
			}
		}
	}
	return words, true
}

// gather yields the index of each address, and a copy of size bytes at an offset from it.
func (p *Program) gather(addresses []uint64, offset, size uint64) iter.Seq2[int, space.Span] {
	const batchSize = 256
	return func(yield func(int, space.Span) bool) {
		for start := 0; start < len(addresses); start += batchSize {
			some := addresses[start:min(start+batchSize, len(addresses))]
			for i, raw := range p.copier.before.Gather(p.Mem, len(some), func(i int) (uint64, uint64) { return some[i] + offset, size }) {
				if !yield(start+i, raw) {
					return
				}
			}
		}
	}
}

// Parents returns, for each address, the id of the goroutine that started the one there, or the last that was.
func (p *Program) Parents(addresses []uint64) []uint64 {
	parents := make([]uint64, len(addresses))
	for i, raw := range p.gather(addresses, p.Layout.G.Parent, space.WordSize) {
		parents[i] = space.Word(raw.Buf, 0)
	}
	return parents
}

// Marks calls visit with the index and the present Mark of each address. That is zero if no goroutine is there.
func (p *Program) Marks(addresses []uint64, visit func(int, Mark)) {
	var g G
	for i, raw := range p.gather(addresses, 0, p.Layout.G.Size) {
		if g.decode(p.Layout, raw); p.exists(&g) {
			visit(i, p.Mark(&g))
		} else {
			visit(i, Mark{})
		}
	}
}

// A Poll is the runtime's record of a descriptor that goroutines can wait on.
type Poll struct {
	FD int
	// Reader and Writer are the addresses of the goroutines that are parked on it, or zero.
	Reader, Writer uint64
}

// Polls reads the poll descriptors at addresses. One that cannot be read has FD -1.
func (p *Program) Polls(addresses []uint64) []Poll {
	l, polls := &p.Layout.PollDesc, make([]Poll, len(addresses))
	parked := func(state uint64) uint64 {
		if state < space.PageSize { // small numbers stand for states in which nobody is
			return 0
		}
		return state
	}
	for i, raw := range p.gather(addresses, 0, max(l.FD, l.RG, l.WG)+space.WordSize) {
		polls[i].FD = -1
		if fd := space.Word(raw.Buf, l.FD); raw.OK && fd <= math.MaxInt32 {
			polls[i] = Poll{int(fd), parked(space.Word(raw.Buf, l.RG)), parked(space.Word(raw.Buf, l.WG))}
		}
	}
	return polls
}
