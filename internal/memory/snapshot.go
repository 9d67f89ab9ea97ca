package memory

import (
	"context"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

// An entry is a goroutine as it was last read.
type entry struct {
	model stackdump.Goroutine
	facts stackdump.Facts
	addr  uint64
	mark  proc.Mark
	trace *proc.Trace
	stack space.Range
	// poll is the poll descriptor that it waits on, or else that of its call's connection, or zero.
	poll uint64
	// readAt is the process's clock when the facts were read.
	readAt     time.Duration
	loss       proc.Loss
	lostLabels bool
	// hasResource is set if the kernel named one for the last dump.
	hasResource bool
	// searched is set if every goroutine has been searched for what this one awaits.
	searched bool
	// followed is set if it is one of those in question, or is linked to one.
	followed bool
}

// A snapshot is the goroutines that have been read for one dump, or for several of growing detail.
type snapshot struct {
	*reader
	began time.Time
	// addresses has every g but that of the goroutine that is reading.
	addresses []uint64
	entries   []*entry
	spare     []entry
	// byAddress has entries, and may have those of an earlier pass.
	byAddress  map[uint64]*entry
	unreadable int
	// searched is set once there has been a search of every goroutine.
	searched bool
	sockets  socketTable
	// counted has the goroutines that the last pass left out of entries. It is nil if there are too few to need that.
	counted *buckets
	// parents goes with addresses, once goroutines are followed.
	parents []uint64
}

// readAll reads every goroutine, and then searches them all for what any awaits.
func (s *snapshot) readAll(ctx context.Context) error {
	s.byAddress = make(map[uint64]*entry, len(s.addresses))
	if err := s.pass(ctx, nil); err != nil {
		return err
	}
	find := s.searchAllFor(s.entries)
	if find == nil {
		return nil
	}
	err := s.pass(ctx, find)
	if err == nil {
		s.objects.FindUnreachable()
	}
	return err
}

// searchAllFor returns the search for what some goroutines await, which the caller must make a pass with.
func (s *snapshot) searchAllFor(waiters []*entry) search {
	for _, e := range s.entries {
		e.searched = false
	}
	for _, e := range waiters {
		e.searched = true
	}
	s.searched = true
	return s.searchFor(waiters)
}

// A search adds what a goroutine holds and reaches to its facts, which are empty. It is nil if nothing is sought.
type search []func(*proc.Goroutine, *stackdump.Facts)

func (s *snapshot) searchFor(waiters []*entry) (find search) {
	var awaited []*stackdump.Facts
	for _, e := range waiters {
		if len(e.facts.Awaits) > 0 {
			awaited = append(awaited, &e.facts)
		}
	}
	for _, visit := range (search{s.objects.Search(awaited), s.locks.Search(awaited)}) {
		if visit != nil {
			find = append(find, visit)
		}
	}
	return find
}

// pass replaces the entries by those of every goroutine that is not just counted.
func (s *snapshot) pass(ctx context.Context, find search) error {
	s.entries, s.unreadable = make([]*entry, 0, len(s.entries)), 0
	return s.read(ctx, s.addresses, find, s.counted)
}

// read adds the goroutines at some addresses to the entries, but for those that it counts in others,
// which may be nil. All that an entry says is of one moment.
func (s *snapshot) read(ctx context.Context, addresses []uint64, find search, others *buckets) error {
	var found stackdump.Facts
	return s.Visit(ctx, addresses, func(g *proc.Goroutine) {
		if g.Loss == proc.Unreadable {
			s.unreadable++
			return
		}
		found = stackdump.Facts{Holds: found.Holds[:0], Reaches: found.Reaches[:0]}
		for _, visit := range find {
			visit(g, &found)
		}
		e := s.byAddress[g.Addr]
		if e != nil && e.mark.ID != g.ID {
			e = nil
		}
		followed := e != nil && e.followed
		if !followed && others != nil && others.count(g, &found) {
			return
		}
		// A goroutine that seems not to have moved is checked again before the dump is made.
		if e == nil || !s.Parked(&g.G) || e.trace != g.Trace || e.readAt != s.Now || s.Mark(&g.G).Moved(e.mark) {
			e = s.describe(g)
			e.followed, s.byAddress[g.Addr] = followed, e
		}
		e.facts.Holds, e.facts.Reaches = copyOf(found.Holds), copyOf(found.Reaches)
		s.entries = append(s.entries, e)
	})
}

func filter(entries []*entry, keep func(*entry) bool) []*entry {
	kept := make([]*entry, 0, len(entries))
	for _, e := range entries {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func addressesOf(entries []*entry) []uint64 {
	addresses := make([]uint64, len(entries))
	for i, e := range entries {
		addresses[i] = e.addr
	}
	return addresses
}

// copyOf is nil for an empty list.
func copyOf[T any](list []T) []T { return append([]T(nil), list...) }

// maxSpare is how many entries are allocated together, which makes going through them quicker.
const maxSpare = 1024

func (s *snapshot) describe(g *proc.Goroutine) *entry {
	model, hasLabels := s.Model(g)
	if len(s.spare) == 0 {
		s.spare = make([]entry, min(max(len(s.entries), 1), maxSpare))
	}
	e := &s.spare[0]
	s.spare, *e = s.spare[1:], entry{
		model: model, addr: g.Addr, mark: s.Mark(&g.G), trace: g.Trace, stack: space.Range{Start: g.SP, End: g.Bounds.End},
		readAt: s.Now, loss: g.Loss, lostLabels: !hasLabels,
	}
	s.objects.Describe(g, &e.facts)
	s.locks.Describe(g, &e.facts)
	e.facts.Parks, e.facts.Calls = e.mark.Parks, s.CallDigests(g)
	if frames := model.Stack.Frames; len(frames) > 0 && frames[0].Func == "internal/poll.runtime_pollWait" && !g.OnCPU {
		e.poll = model.Arg(0)
	}
	if e.poll == 0 && e.facts.Connection != nil {
		e.poll = e.facts.Connection.Poll
	}
	return e
}
