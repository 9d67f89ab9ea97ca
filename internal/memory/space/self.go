//go:build linux && (amd64 || arm64)

package space

import (
	"runtime"
	"runtime/debug"
)

const (
	// copyChunk bounds one copy, which cannot be preempted and so holds up a collection.
	copyChunk = 64 << 10
	// Parked goroutines are in no cache, so most of a copy's time would go in waiting for memory.
	prefetchAhead, prefetchSize = 4, 1024
)

// copyFrom takes its source as a number. A Go pointer into freed memory could crash the collector,
// and the race detector would report the read.
//
//go:noescape
func copyFrom(to *byte, from uint64, size int)

// prefetch asks the CPU for the start of a range. It cannot fault.
func prefetch(from uint64, size int)

// Self is the memory of this process, which it reads with no system call.
type Self struct {
	// Readable reports whether a range may be touched. A fault is survived all the same.
	Readable func(Range) bool
}

func (Self) isOwn() {}

// Gather implements Space.
func (s Self) Gather(spans []Span) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	for len(spans) > 0 {
		spans = spans[s.copyUntilFault(spans):]
	}
}

// copyUntilFault returns how many spans it has dealt with.
func (s Self) copyUntilFault(spans []Span) (done int) {
	defer func() {
		if p := recover(); p != nil {
			if _, isFault := p.(runtime.Error); !isFault {
				panic(p)
			}
		}
	}()
	for done < len(spans) {
		span := &spans[done]
		done++
		span.OK = false
		if ahead := done + prefetchAhead; ahead < len(spans) {
			prefetch(spans[ahead].Addr, min(len(spans[ahead].Buf), prefetchSize))
		}
		if end := span.Addr + uint64(len(span.Buf)); end < span.Addr || len(span.Buf) > 0 && !s.Readable(Range{span.Addr, end}) {
			continue
		}
		for at := 0; at < len(span.Buf); at += copyChunk {
			copyFrom(&span.Buf[at], span.Addr+uint64(at), min(len(span.Buf)-at, copyChunk))
		}
		span.OK = true
	}
	return done
}
