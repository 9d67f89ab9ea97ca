package waitgraph

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/rules"
)

// LockAddress is that of the mutex that w waits for, or zero.
func (w *Wait) LockAddress() uint64 {
	if w.Park != rules.OnLock {
		return 0
	}
	// An RWMutex starts with its writers' mutex, so either frame gives the same address.
	for i, name := range w.Names[:w.Inner] {
		if w.G.Arg(i) != 0 && strings.Contains(name, "Mutex).") {
			return w.G.Arg(i)
		}
	}
	return 0
}

// inferHolder names a lock's holder from stacks alone, if exactly one goroutine fits.
func (g *Graph) inferHolder(w *Wait) *Cause {
	if w.Inner == len(w.Symbols) {
		return &noCause
	}
	return g.once(causeKey{bucket: w.Bucket, object: w.LockAddress(), owner: w.receiverAt(w.Inner)}, func() *Cause {
		suspects, basis := g.suspects(w)
		if len(suspects) == 0 {
			return g.inferDeadlock(w)
		}
		// Being in a method of the same type is too little to name a goroutine, but enough to cast doubt.
		if basis == FurtherOn {
			suspects = append(suspects, w.couldHold(g.frameIndex().byType[w.Symbols[w.Inner].Receiver()])...)
		}
		return onlyOne(suspects, diagnose.ViaLock, basis)
	})
}

// onlyOne links to the one suspect, for a thing that only one goroutine can have.
func onlyOne(suspects []*Wait, via diagnose.Via, basis Basis) *Cause {
	first := suspects[0]
	if i := slices.IndexFunc(suspects, func(s *Wait) bool { return s != first || s.G.Count > 1 }); i >= 0 {
		return &Cause{Unlinked: SeveralSuspects, Suspects: []*Wait{first, suspects[i]}}
	}
	return linkAll(suspects[:1], via, basis)
}

func (g *Graph) suspects(w *Wait) ([]*Wait, Basis) {
	x, object := g.frameIndex(), w.receiverAt(w.Inner)
	// The next object in memory is at least two words on, so a mutex within them is this one's.
	for _, offset := range []uint64{0, 4, 8} {
		at := w.LockAddress() - offset
		if calls := x.byReceiver[at]; object == 0 && len(calls) > 0 && calls[0].Symbols[calls[0].at].Receiver() == w.Symbols[w.Inner].Receiver() {
			object = at
		}
	}
	if inside := w.couldHold(x.byReceiver[object]); len(inside) > 0 {
		return inside, SameObject
	}
	return g.furtherOn(w, w.Inner), FurtherOn
}

// couldHold leaves out the calls that wait for the same lock, and the loops that only wait for work.
func (w *Wait) couldHold(calls []call) (holders []*Wait) {
	for _, c := range calls {
		switch other := c.LockAddress(); {
		case c.Park == rules.OnLock && (other == 0 || w.LockAddress() == 0 || other == w.LockAddress()):
		case c.Background, !c.Phase.Bounded() && (c.Entry() == c.at || c.Phase.Kind == diagnose.NetRead && c.NamedStream()):
		case c.Phase.Signalled() && !c.CalledByProgram():
		default:
			holders = append(holders, c.Wait)
		}
	}
	return slices.Compact(holders)
}

// adjacent is how far apart two locks may be that are declared together.
const adjacent = 64

// inferDeadlock recognises the two commonest: a read lock taken twice around a writer, and two locks
// that are declared together and taken in opposite orders.
func (g *Graph) inferDeadlock(w *Wait) *Cause {
	byLock, address := g.frameIndex().byLock, w.LockAddress()
	for _, other := range byLock[address] {
		if address != 0 && (w.reads() && !other.reads() && w.reenters() || !w.reads() && other.reads() && other.reenters()) {
			return linkAll([]*Wait{other}, diagnose.ViaLock, ReadsAgain)
		}
	}
	if w.reenters() {
		return &Cause{Unlinked: MayHoldItself}
	}
	if address != 0 && len(byLock) == 2 && g.Whole() && !g.callsOut(w.Site.Package) {
		for other, waiters := range byLock {
			if other != address && max(address, other)-min(address, other) <= adjacent && len(waiters) == 1 && len(byLock[address]) == 1 && apart(w, waiters[0]) {
				return linkAll(waiters, diagnose.ViaLock, AdjacentLock)
			}
		}
	}
	return &Cause{Unlinked: HolderNotShown}
}

// apart reports whether two goroutines lock in different functions. In the same one, locks that lie
// side by side are as likely to be those of neighbouring objects.
func apart(a, b *Wait) bool { return a.Names[a.Inner] != b.Names[b.Inner] }

// callsOut reports whether some call in a package is blocked in a way that a lock could be held across.
func (g *Graph) callsOut(pkg string) bool {
	return slices.ContainsFunc(g.Buckets, func(k *Bucket) bool {
		return !k.Background && k.Site.Package == pkg && k.Park != rules.OnLock && k.Rule.Bounded()
	})
}

func (k *Bucket) reads() bool { return k.Inner > 0 && k.Names[k.Inner-1] == "sync.(*RWMutex).RLock" }

// reenters reports whether the method that waits for the lock was called by another of its object.
func (w *Wait) reenters() bool {
	taker, own := w.Symbols[w.Inner], w.G.Arg(w.Inner)
	if taker.Receiver() == "" || taker.Origin != classify.User {
		return false
	}
	for i := w.Inner + 1; i < len(w.Symbols); i++ {
		if outer := w.G.Arg(i); w.Symbols[i].Receiver() == taker.Receiver() && !w.Symbols[i].Closure() && (own == outer || own == 0 || outer == 0) {
			return true
		}
	}
	return false
}
