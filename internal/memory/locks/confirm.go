package locks

import (
	"slices"

	"github.com/stuckdump/stuckdump/stackdump"
)

// A Mutex starts with its state, whose low bit says that it is locked. An RWMutex starts with the
// Mutex of its writers, and has had its two counts of readers here since Go 1.0.
const readerCountAt = 16

// Memory reads a word of a running program, or zero.
type Memory func(addr uint64) uint64

// Confirm returns those of one goroutine's holds that the locks themselves bear out.
func Confirm(memory Memory, held []stackdump.HeldLock) []stackdump.HeldLock {
	return slices.DeleteFunc(held, func(h stackdump.HeldLock) bool {
		if !h.Shared {
			return memory(h.Addr)&1 == 0
		}
		// Once a writer has made the first count negative, the second has the readers that were there before it.
		counts := memory(h.Addr + readerCountAt)
		return int32(counts) == 0 || int32(counts) < 0 && int32(counts>>32) <= 0
	})
}

// DropDisputed takes out the holds of a lock that several goroutines were found to have to
// themselves. Either it changed hands meanwhile, or one is wrong and there is no telling which.
func DropDisputed(goroutines []stackdump.Goroutine) {
	writers := map[uint64]int{}
	for _, g := range goroutines {
		if g.Facts == nil {
			continue
		}
		for _, h := range g.Facts.Holds {
			if !h.Shared {
				writers[h.Addr]++
			}
		}
	}
	for _, g := range goroutines {
		if g.Facts != nil {
			g.Facts.Holds = slices.DeleteFunc(g.Facts.Holds, func(h stackdump.HeldLock) bool { return !h.Shared && writers[h.Addr] > 1 })
		}
	}
}
