package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/rules"
)

// unnamedPool is an address that no object has.
const unnamedPool = 1

// inferPoolHolders finds the goroutines that hold a place in the pool that w waits for.
func (g *Graph) inferPoolHolders(w *Wait) *Cause {
	if w.Phase.Kind == diagnose.PoolWait && w.Park == rules.OnSend {
		if c := g.inferChildren(w); len(c.Links) > 0 {
			return c
		}
	}
	users, pool := g.poolUsers(w), w.G.Arg(w.Anchor)
	holders := users.byPool[pool]
	switch {
	case pool == 0 && len(users.byPool) > 1:
		return &noCause
	case pool == 0:
		holders = users.all
	case len(holders) == 0:
		// Pools that no holder names all have the same answer, and there may be one for each goroutine.
		pool, holders = unnamedPool, users.unplaced
	}
	key := causeKey{bucket: w.Bucket, phase: w.Phase, object: pool}
	if !w.Foreign && len(holders) == 0 {
		key.owner = w.receiverAt(w.Reach)
	}
	return g.once(key, func() *Cause {
		basis := UsesPool
		if len(holders) == 0 {
			holders, basis = g.pastTheLimit(w), FurtherOn
		}
		moving := filter(holders, func(holder *Wait) bool { return !holder.queuedWith(w) })
		// All that use a pool hold it up, but only one call is the shared one, and a function may serve many semaphores.
		rival := slices.IndexFunc(moving, func(holder *Wait) bool { return holder.Site != moving[0].Site })
		switch {
		case len(moving) > 0 && w.via() == diagnose.ViaSharedCall:
			return onlyOne(holders, diagnose.ViaSharedCall, basis)
		case rival >= 0 && basis == FurtherOn:
			return &Cause{Unlinked: SeveralSuspects, Suspects: []*Wait{moving[0], moving[rival]}}
		case len(moving) > 0:
			return linkAll(moving, w.via(), basis)
		case w.Phase.Kind != diagnose.PoolWait:
		case len(holders) > 0:
			return &Cause{Unlinked: PoolReentered}
		case w.Doubt == 0 && g.Whole():
			return &Cause{Unlinked: PoolUnused}
		}
		return &noCause
	})
}

// pastTheLimit are the goroutines that got past the call at which w waits for a place.
func (g *Graph) pastTheLimit(w *Wait) []*Wait {
	if w.Foreign {
		return nil
	}
	past := g.furtherOn(w, w.Reach)
	if len(past) > 0 || w.Phase.HeldBy != nil || w.Phase.Kind != diagnose.PoolWait {
		return past
	}
	// A semaphore is often taken for a goroutine that is then started, or in a function of its own.
	for _, l := range g.inferChildren(w).Links {
		past = append(past, l.To)
	}
	if caller := w.Reach + 1; len(past) == 0 && caller < len(w.Symbols) && w.Symbols[caller].Origin == classify.User {
		return g.atWork(g.furtherOn(w, caller))
	}
	return past
}

// poolUsers are the goroutines that hold a place in some pool of one kind.
type poolUsers struct {
	all, unplaced []*Wait
	byPool        map[uint64][]*Wait
}

func (g *Graph) poolUsers(waiter *Wait) *poolUsers {
	if users := g.pools[waiter.Phase]; users != nil {
		return users
	}
	users := &poolUsers{byPool: map[uint64][]*Wait{}}
	g.pools[waiter.Phase] = users
	if waiter.Phase.HeldBy == nil {
		return users
	}
	poolType := ""
	if waiter.Anchor < len(waiter.Symbols) {
		poolType = waiter.Symbols[waiter.Anchor].Receiver()
	}
	for _, k := range g.Buckets {
		if !waiter.Phase.HeldBy.Among(k.Names) {
			continue
		}
		for _, w := range k.Members {
			if w.queuedWith(waiter) && waiter.via() != diagnose.ViaSharedCall {
				continue
			}
			pool := w.receiverOf(poolType)
			if k.Background && !k.Rule.Network() {
				// The parent of a transaction's watcher has the transaction, unless it has since left it behind.
				if w = g.Goroutine(w.G.Parent); w == nil || w.Background || w.Phase.Signalled() && w.Entry() == w.Reach {
					continue
				}
			}
			users.all = append(users.all, w)
			if pool == 0 {
				users.unplaced = append(users.unplaced, w)
			} else {
				users.byPool[pool] = append(users.byPool[pool], w)
			}
		}
	}
	return users
}

// queuedWith reports whether w waits for the same kind of pool as other, and not on a place in it.
func (w *Wait) queuedWith(other *Wait) bool {
	return w.Row == other.Row && w.Phase.Kind == other.Phase.Kind
}

// receiverOf is the receiver of w's innermost method of a type that shows it, or zero.
func (w *Wait) receiverOf(receiver string) uint64 {
	for i, s := range w.Symbols {
		if receiver != "" && w.G.Arg(i) != 0 && s.Receiver() == receiver && !s.Closure() {
			return w.G.Arg(i)
		}
	}
	return 0
}
