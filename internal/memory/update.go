package memory

import (
	"context"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

// update makes a snapshot out of an earlier one, and reads only the goroutines that have run since.
// Those are searched for what the others await, but nobody is searched for what they await.
func (s *snapshot) update(ctx context.Context, earlier *snapshot) error {
	s.byAddress, s.sockets, s.searched = earlier.byAddress, earlier.sockets, earlier.searched
	s.entries = make([]*entry, 0, len(earlier.entries))
	var changed []uint64
	s.Marks(s.addresses, func(i int, mark proc.Mark) {
		if e := s.byAddress[s.addresses[i]]; e != nil && mark.Stayed(e.mark) && e.loss != proc.Broken {
			e.mark, s.entries = mark, append(s.entries, e)
		} else if mark.ID != 0 {
			changed = append(changed, s.addresses[i])
		}
	})
	waiters := filter(s.entries, func(e *entry) bool { return e.searched && len(e.facts.Awaits) > 0 })
	return s.read(ctx, changed, s.searchFor(waiters), nil)
}

// lacksHolder reports whether a goroutine has been waiting for a lock since before this snapshot, with no search for the holder.
func (s *snapshot) lacksHolder() bool {
	isLock := func(o stackdump.Object) bool { return o.Kind == stackdump.Mutex || o.Kind == stackdump.RWMutex }
	return slices.ContainsFunc(s.entries, func(e *entry) bool {
		return !e.searched && e.readAt != s.Now && slices.ContainsFunc(e.facts.Awaits, isLock)
	})
}
