package memory

import (
	"context"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// smallProcess is how many goroutines can all go into a dump in full.
	smallProcess = 2048
	// These bound the passes over every stack, each of which adds a link to the chains of holders.
	maxSearchesIfSmall, maxSearchesIfLarge = 32, 6
	// maxRelatives bounds the goroutines that are followed with no search to link them.
	maxRelatives = 2048
	// maxChildren tells a call's helpers from all that a long-lived goroutine has started.
	maxChildren = 256
	// maxSiblings tells the loops of one connection from the many goroutines that a server starts.
	maxSiblings = 4
)

// follow reads the goroutines in question and those linked to them, and every other stack only if
// answer is not content with that. In a large process, most of those are only counted.
func (s *snapshot) follow(ctx context.Context, wanted []Goroutine, scope Scope, answer func(*stackdump.Dump) bool) error {
	s.parents = s.Parents(s.addresses)
	addresses, ids := locate(wanted)
	if err := s.read(ctx, addresses, nil, nil); err != nil {
		return err
	}
	s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return !ids[e.mark.ID] })
	if err := s.readRelatives(ctx, s.entries, nil); err != nil {
		return err
	}
	if len(s.entries) > 0 {
		excerpt := s.dump()
		if excerpt.Excerpt = true; answer(excerpt) {
			return nil
		}
		clear(s.sockets) // by the next dump a poll descriptor may be another connection's
	}
	err := s.search(ctx, len(s.addresses) > max(smallProcess, 2*len(wanted)))
	if err == nil && scope == CausesAndDependents {
		err = s.searchFollowed(ctx)
	}
	if err == nil {
		answer(s.dump())
	}
	return err
}

// readRelatives follows some entries, then their children and the goroutines parked on their connections, and so on.
func (s *snapshot) readRelatives(ctx context.Context, added []*entry, find search) error {
	for room := maxRelatives + maxSiblings*len(added); len(added) > 0; {
		for _, e := range added {
			e.followed = true
		}
		relatives := s.relativesOf(added)
		relatives = relatives[:min(len(relatives), room)]
		room -= len(relatives)
		added = filter(s.entries, func(e *entry) bool {
			_, isRelative := slices.BinarySearch(relatives, e.addr)
			return isRelative && !e.followed
		})
		have := slices.Sorted(slices.Values(addressesOf(s.entries)))
		unread := slices.DeleteFunc(relatives, func(addr uint64) bool { _, known := slices.BinarySearch(have, addr); return known })
		if err := s.read(ctx, unread, find, nil); err != nil {
			return err
		}
		for _, e := range s.entries[len(have):] {
			if added = append(added, e); s.counted != nil {
				s.counted.uncount(e)
			}
		}
	}
	return nil
}

// relativesOf returns addresses in order.
func (s *snapshot) relativesOf(entries []*entry) []uint64 {
	var relatives, polls []uint64
	// limits has how many children of a goroutine are few enough to be followed.
	var limits space.WordMap[int]
	want := func(parent uint64, limit int) { limits.Set(parent, max(limits.Get(parent), limit)) }
	for _, e := range entries {
		want(e.mark.ID, maxChildren)
		if e.poll != 0 {
			polls = append(polls, e.poll)
		}
		// The loop that reads a connection is often started together with one that writes it.
		if e.model.State == "IO wait" && e.model.Parent != 0 {
			want(e.model.Parent, maxSiblings)
		}
	}
	for _, poll := range s.Polls(polls) {
		relatives = append(relatives, poll.Reader, poll.Writer)
	}
	children := map[uint64][]uint64{}
	for i, parent := range s.parents {
		if limit := limits.Get(parent); limit > 0 && len(children[parent]) <= limit {
			children[parent] = append(children[parent], s.addresses[i])
		}
	}
	for parent, some := range children {
		if len(some) <= limits.Get(parent) {
			relatives = append(relatives, some...)
		}
	}
	slices.Sort(relatives)
	return slices.DeleteFunc(slices.Compact(relatives), func(addr uint64) bool { return addr == 0 })
}

// search reads every stack, again and again while that turns up holders who wait for others in turn.
func (s *snapshot) search(ctx context.Context, large bool) (err error) {
	searches := maxSearchesIfSmall
	if large {
		searches = maxSearchesIfLarge
	}
	for range searches {
		followed := filter(s.entries, (*entry).isFollowed)
		if large {
			if s.counted, err = s.newBuckets(ctx, followed); err != nil {
				return err
			}
		}
		if err := s.pass(ctx, s.searchAllFor(followed)); err != nil {
			return err
		}
		linked := filter(s.entries, func(e *entry) bool { return !e.followed && e.isLinked() })
		if err := s.readRelatives(ctx, linked, s.searchFor(followed)); err != nil {
			return err
		}
		searched := map[uint64]bool{}
		for _, e := range followed {
			searched[e.mark.ID] = true
		}
		if !slices.ContainsFunc(s.entries, func(e *entry) bool { return e.followed && !searched[e.mark.ID] && e.awaitsGoroutine() }) {
			break
		}
	}
	return nil
}

// searchFollowed searches the followed goroutines for what any other awaits. Those others share their fate.
func (s *snapshot) searchFollowed(ctx context.Context) error {
	find, followed := s.searchFor(s.entries), filter(s.entries, (*entry).isFollowed)
	s.entries = slices.DeleteFunc(s.entries, (*entry).isFollowed)
	return s.read(ctx, addressesOf(followed), find, nil)
}

func (e *entry) isFollowed() bool { return e.followed }

// isLinked reports whether a search found that the goroutine holds, or will use, what another awaits.
func (e *entry) isLinked() bool {
	return len(e.facts.Holds) > 0 || slices.ContainsFunc(e.facts.Reaches, func(r stackdump.Reference) bool { return r.Use != stackdump.InReach })
}

// awaitsGoroutine reports whether the wait is for another goroutine, and not for the network or a timer.
func (e *entry) awaitsGoroutine() bool {
	return e.poll == 0 && slices.ContainsFunc(e.facts.Awaits, func(o stackdump.Object) bool { return o.Timer == nil && !o.ContextDone })
}
