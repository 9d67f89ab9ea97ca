package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

func (w *Wait) awaitsLock() bool {
	awaits := w.Awaits()
	return len(awaits) == 1 && (awaits[0].Kind == stackdump.Mutex || awaits[0].Kind == stackdump.RWMutex)
}

// holders links w to those that hold the lock that it waits for. It is nil if memory does not say.
func (g *Graph) holders(w *Wait) *Cause {
	lock := w.Awaits()[0]
	// Only the first writer waits for the readers. Everyone else waits for that writer.
	forReaders := slices.ContainsFunc(w.facts().Holds, func(h stackdump.HeldLock) bool { return h.Addr == lock.Addr && h.Pending })
	c := g.once(causeKey{via: diagnose.ViaLock, object: lock.Addr, exclusive: forReaders}, func() *Cause {
		c := &Cause{each: true, common: len(g.objectIndex().waiters[lock.Addr]) > 1}
		for _, l := range g.objectIndex().holders[lock.Addr] {
			if l.To = l.To.caller(); l.Lock.Shared == forReaders && (c.Links == nil || c.Links[len(c.Links)-1].To != l.To) {
				c.Links = append(c.Links, l)
			}
		}
		// A lock that is free again has no holder to find.
		if len(c.Links) == 0 && g.searched(lock) && (lock.Locked || lock.Len > 0) {
			c.Unlinked = NoHolder
		}
		return c
	})
	if len(c.Links) == 0 && !g.covered(lock) {
		return nil
	}
	return c
}
