package memory

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stuckdump/stuckdump/internal/memory/memorytest"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

// FuzzMisplacedWords reads a process that waits in many ways, after words have been copied about in
// its memory. That makes cycles, and pointers to the wrong type, as a race with the program can.
func FuzzMisplacedWords(f *testing.F) {
	p := must(openRemote(memorytest.Build{Flags: []string{"-ldflags=-s -w"}}.StartScenes(f, "go1.26.0")))
	defer p.close()
	s := &pageCopy{live: p, images: must(p.images()), pages: map[uint64][]byte{}}
	must(s.read(f))
	s.live = nil
	// The image's own pages, with the code and the types, come first.
	var image, rest []uint64
	for _, page := range slices.Sorted(slices.Values(s.order)) {
		words := &rest
		if page < 1<<32 {
			words = &image
		}
		for offset := uint64(0); offset < space.PageSize; offset += space.WordSize {
			if space.Word(s.pages[page], offset) != 0 {
				*words = append(*words, page+offset)
			}
		}
	}
	for seed := range uint64(24) {
		f.Add(seed, uint16(4<<(seed%12)), seed%4 == 0)
	}
	f.Fuzz(func(t *testing.T, seed uint64, count uint16, inImage bool) {
		random, words := rand.New(rand.NewPCG(seed, 0)), rest
		if inImage && len(image) > 0 {
			words = image
		}
		for range count {
			// A neighbour is more likely to be of the same type.
			to := random.IntN(len(words))
			from := words[(to+random.IntN(1<<random.IntN(16)+1))%len(words)]
			var word [space.WordSize]byte
			space.Read(s, from, word[:])
			t.Cleanup(s.write(words[to], word[:]))
		}
		dump, err := s.read(t)
		if checkWellFormed(t, dump, err); err != nil {
			return
		}
		for _, g := range dump.Goroutines {
			if g.Facts == nil {
				continue
			}
			overfull := func(o stackdump.Object) bool { return o.Kind == stackdump.Channel && (o.Len < 0 || o.Len > o.Cap) }
			frameless := func(r stackdump.Reference) bool { return r.Frame < 0 || r.Frame >= max(len(g.Stack.Frames), 1) }
			if slices.ContainsFunc(g.Facts.Awaits, overfull) || slices.ContainsFunc(g.Facts.Reaches, frameless) {
				t.Fatalf("malformed: %+v", *g.Facts)
			}
		}
	})
}
