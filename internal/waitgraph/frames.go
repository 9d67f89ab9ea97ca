package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/rules"
)

// A frameIndex finds goroutines by the calls that they are in. Each list is cut at maxCandidates.
type frameIndex struct {
	byFunc map[string][]call
	// For the types in whose methods something waits for a lock, byReceiver has the calls that show
	// their receiver, and byType those that do not.
	byReceiver map[uint64][]call
	byType     map[string][]call
	// byLock has a waiter of each bucket for each mutex.
	byLock map[uint64][]*Wait
}

// A call is one frame of a goroutine.
type call struct {
	*Wait
	at int
}

// maxCandidates bounds the search for one holder.
const maxCandidates = 64

func (g *Graph) frameIndex() *frameIndex {
	if g.frames != nil {
		return g.frames
	}
	x := &frameIndex{byFunc: map[string][]call{}, byType: map[string][]call{}, byReceiver: map[uint64][]call{}, byLock: map[uint64][]*Wait{}}
	g.frames = x
	locking := map[string]bool{}
	for _, k := range g.Buckets {
		if k.Park != rules.OnLock || k.Inner == len(k.Symbols) {
			continue
		}
		locking[k.Symbols[k.Inner].Receiver()] = true
		for _, w := range k.Members {
			if address := w.LockAddress(); !slices.ContainsFunc(x.byLock[address], func(other *Wait) bool { return other.Bucket == k }) {
				list(x.byLock, address, w)
			}
		}
	}
	// Lock waiters come last, so that the cut does not leave only victims. Cond.Wait has given its lock up.
	for _, victims := range []bool{false, true} {
		for _, k := range g.Buckets {
			if k.Park != rules.OnCond && (k.Park == rules.OnLock) == victims {
				x.add(k, locking)
			}
		}
	}
	return x
}

func (x *frameIndex) add(k *Bucket, locking map[string]bool) {
	const few = 8
	for at := k.Inner; at < len(k.Symbols); at++ {
		s := k.Symbols[at]
		receiver := s.Receiver()
		method := receiver != "" && locking[receiver] && !s.Closure()
		for i, w := range k.Members {
			if i < few {
				list(x.byFunc, s.Name, call{w, at})
			} else if !method {
				break
			}
			if word := w.G.Arg(at); method && word != 0 {
				list(x.byReceiver, word, call{w, at})
			} else if method && i < few {
				list(x.byType, receiver, call{w, at})
			}
		}
	}
}

func list[K comparable, V any](index map[K][]V, key K, v V) {
	if len(index[key]) < maxCandidates {
		index[key] = append(index[key], v)
	}
}

// furtherOn are the goroutines that got past the call at which w has its frame at, on what may be the same object.
func (g *Graph) furtherOn(w *Wait, at int) (past []*Wait) {
	s, object := w.Symbols[at], w.receiverAt(at)
	for _, c := range g.frameIndex().byFunc[s.Name] {
		other := c.receiverAt(c.at)
		if c.Stack.Frames[c.at].Line > w.Stack.Frames[at].Line && (object == 0 || other == 0 || object == other) {
			past = append(past, c.Wait)
		}
	}
	return slices.Compact(past)
}

// receiverAt is the receiver of the method in w's frame at, or zero.
func (w *Wait) receiverAt(at int) uint64 {
	if s := w.Symbols[at]; s.Receiver() == "" || s.Closure() {
		return 0
	}
	return w.G.Arg(at)
}
