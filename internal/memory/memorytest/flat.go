package memorytest

import "github.com/stuckdump/stuckdump/internal/memory/space"

// Flat is memory that starts at address zero, so that a test or a fuzzer easily makes pointers into it.
type Flat []byte

// Gather implements space.Space.
func (f Flat) Gather(spans []space.Span) {
	for i, s := range spans {
		if spans[i].OK = s.Addr < uint64(len(f)); spans[i].OK {
			clear(s.Buf[copy(s.Buf, f[s.Addr:]):])
		}
	}
}
