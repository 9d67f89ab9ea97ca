package memory

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// keptAlike is how many goroutines of a bucket go into a dump in full.
	keptAlike = 16
	// keptLinked and keptChildren are how many more do, of those that a search has linked to the
	// followed goroutines, and of their children.
	keptLinked, keptChildren = 2048, 256
	// keptAtMost bounds the memory of a dump, however varied the goroutines are.
	keptAtMost = 20_000
	// maxPointers keeps the set of pointers quick to consult.
	maxPointers = 4096
	// lockSize covers the words of a lock or WaitGroup that a waiter may point to.
	lockSize = 24
)

// buckets count, as a profile does, the goroutines that would add nothing to a dump but their number.
type buckets struct {
	// pointers has those in the followed goroutines' stacks, and parents their ids.
	pointers, parents      space.WordMap[bool]
	byKey                  map[bucketKey]*bucket
	order                  []*bucket
	kept, linked, children int
}

// A bucketKey is all that tells two buckets apart.
type bucketKey struct {
	stack          *stackdump.Stack
	status, reason uint8
	// parent is zero unless it is followed, and links is a hash of all else that they have to do with those that are.
	parent, links uint64
}

type bucket struct {
	kept int
	rest stackdump.Goroutine
}

// newBuckets returns buckets that tell goroutines apart by what they share with the followed ones.
func (s *snapshot) newBuckets(ctx context.Context, followed []*entry) (*buckets, error) {
	b := &buckets{byKey: map[bucketKey]*bucket{}}
	for _, e := range followed {
		b.parents.Set(e.mark.ID, true)
		for _, arg := range e.model.Args {
			if mayBeHeap(arg) {
				b.pointers.Set(arg, true)
			}
		}
		for _, o := range e.facts.Awaits {
			for offset := uint64(0); o.Addr != 0 && offset < lockSize; offset += 4 {
				b.pointers.Set(o.Addr+offset, true)
			}
		}
	}
	return b, s.Visit(ctx, addressesOf(followed), func(g *proc.Goroutine) {
		for at := uint64(0); at < uint64(len(g.Stack)) && b.pointers.Len() < maxPointers; at += space.WordSize {
			if word := space.Word(g.Stack, at); mayBeHeap(word) && !g.Bounds.Contains(word) {
				b.pointers.Set(word, true)
			}
		}
	})
}

func mayBeHeap(word uint64) bool { return math.MaxUint32 < word && word < 1<<48 }

// count counts the goroutine and returns true, unless it is to be kept in full.
func (b *buckets) count(g *proc.Goroutine, found *stackdump.Facts) bool {
	key := bucketKey{stack: g.Trace.Stack, status: uint8(g.Status), reason: uint8(g.Reason)}
	if b.parents.Get(g.Parent) {
		key.parent = g.Parent
	}
	for _, h := range found.Holds {
		key.links = space.Mix(key.links, h.Addr)
	}
	for _, r := range found.Reaches {
		key.links = space.Mix(key.links, r.Addr+uint64(r.Use))
	}
	isLinked := key.links != 0
	for rest := g.Stack; len(rest) >= space.WordSize && b.kept < keptAtMost; rest = rest[space.WordSize:] {
		if word := binary.LittleEndian.Uint64(rest); b.pointers.Get(word) {
			key.links = space.Mix(key.links, word)
		}
	}
	alike := b.byKey[key]
	if alike == nil {
		alike = &bucket{rest: stackdump.Goroutine{Parent: key.parent, State: g.State, Stack: key.stack}}
		if isLinked {
			alike.rest.Facts = &stackdump.Facts{Holds: copyOf(found.Holds), Reaches: copyOf(found.Reaches)}
		}
		b.byKey[key], b.order = alike, append(b.order, alike)
	}
	switch {
	case alike.kept == 0 && isLinked, alike.kept < keptAlike && b.kept < keptAtMost:
	case isLinked && b.linked < keptLinked:
		b.linked++
	case key.parent != 0 && b.children < keptChildren:
		b.children++
	default:
		alike.rest.Count++
		return true
	}
	alike.kept++
	b.kept++
	return false
}

// uncount is for a goroutine that has been read in full after all.
func (b *buckets) uncount(e *entry) {
	for _, k := range b.order {
		if k.rest.Count > 0 && k.rest.Stack == e.model.Stack && k.rest.State == e.model.State {
			k.rest.Count--
			return
		}
	}
}

func (b *buckets) appendTo(goroutines []stackdump.Goroutine) []stackdump.Goroutine {
	for _, k := range b.order {
		if k.rest.Count > 0 {
			goroutines = append(goroutines, k.rest)
		}
	}
	return goroutines
}
