package diagnose

import (
	"slices"
	"strings"
)

// No dump says who holds a lock. A holderIndex has the goroutines that could, by what they have in
// common with a waiter. Each class is listed once, and its members by their receivers.
type holderIndex struct {
	byFunc, byType, byFile map[string][]placed
	byReceiver             map[uint64][]*wait
	locks                  map[lockKey]*cause
	pools                  map[poolKey]*cause
	users                  map[*rule]*poolUsers
}

// placed is a class, with the position of the frame by which it was indexed.
type placed struct {
	*class
	at int
}

type lockKey struct {
	class   *class
	address uint64
}

type poolKey struct {
	class *class
	pool  uint64
}

const (
	// maxCandidates bounds the search for one lock's holder.
	maxCandidates = 64
	// maxFieldOffset is how far into a struct its mutex is looked for.
	maxFieldOffset = 256
)

func (a *analysis) possibleHolders() *holderIndex {
	if a.holders != nil {
		return a.holders
	}
	h := &holderIndex{
		byFunc: map[string][]placed{}, byType: map[string][]placed{}, byFile: map[string][]placed{},
		byReceiver: map[uint64][]*wait{}, locks: map[lockKey]*cause{}, pools: map[poolKey]*cause{},
		users: map[*rule]*poolUsers{},
	}
	a.holders = h
	wanted := map[string]bool{}
	for _, k := range a.classes {
		if k.park == onLock && k.inner < len(k.symbols) {
			wanted[k.symbols[k.inner].receiver()] = true
		}
	}
	// Lock waiters come last, so that the cap on candidates does not leave only victims.
	for _, victims := range []bool{false, true} {
		for _, k := range a.classes {
			if k.park != onCond && k.park != onAccept && (k.park == onLock) == victims {
				h.add(k, wanted)
			}
		}
	}
	return h
}

func (h *holderIndex) add(k *class, wantedTypes map[string]bool) {
	list := func(index map[string][]placed, key string, at int) {
		if n := len(index[key]); n < maxCandidates && (n == 0 || index[key][n-1].class != k || at > k.inner && index[key][n-1].at == k.inner) {
			index[key] = append(index[key], placed{k, at})
		}
	}
	for at := k.inner; at < len(k.symbols); at++ {
		s := k.symbols[at]
		list(h.byFunc, s.name, at)
		if s.origin == user {
			list(h.byFile, s.file, at)
		}
		if receiver := s.receiver(); receiver != "" && wantedTypes[receiver] {
			list(h.byType, receiver, at)
			for _, w := range k.members {
				if word := w.g.Arg(at); word != 0 && !s.closure() && len(h.byReceiver[word]) < maxCandidates {
					h.byReceiver[word] = append(h.byReceiver[word], w)
				}
			}
		}
	}
}

// lockAddress is that of the mutex that w waits for, or zero.
func (w *wait) lockAddress() uint64 {
	if w.park != onLock {
		return 0
	}
	// An RWMutex starts with its writers' mutex, so either frame gives the same address.
	for i, s := range w.symbols[:w.inner] {
		if strings.Contains(s.name, "Mutex).") && w.g.Arg(i) != 0 {
			return w.g.Arg(i)
		}
	}
	return 0
}

// The grounds on which a goroutine is taken for a lock's holder, weakest first.
const (
	sameFile = iota + 1
	sameType
	pastTheLock
	sameObject
)

var holderNotes = map[int]string{
	sameFile:    "The holder is a guess: it is the one blocked goroutine in code from the same file.",
	sameType:    "The holder is inferred: it is blocked inside a method of the same type.",
	pastTheLock: "The holder is inferred: it is further on in the same function.",
	sameObject:  "The holder is inferred: it is blocked inside a method of the very object whose lock this is.",
}

func (a *analysis) lockHolder(w *wait) *cause {
	if w.inner == len(w.symbols) {
		return &noCause
	}
	h, key := a.possibleHolders(), lockKey{w.class, w.lockAddress()}
	if c := h.locks[key]; c != nil {
		return c
	}
	suspects, grounds := h.suspects(w, key.address)
	c := &cause{}
	best, tied := 0, false
	for _, s := range suspects {
		switch rank := holderRank(w, s, grounds[s]); {
		case rank > best:
			best, tied, c.wait = rank, false, s
		case rank == best && rank > 0:
			tied = tied || s.site != c.wait.site
			c.divided = c.divided || s.peer() != c.wait.peer()
		}
	}
	switch {
	case w.reenters() && (c.wait == nil || grounds[c.wait] == sameFile && c.wait.park != onLock):
		c = &cause{note: "It may hold the lock itself: a method of the same type is further out on its stack, and a mutex is not reentrant."}
	case c.wait == nil:
		c.note = "No goroutine seems to hold the lock: some path may have returned without unlocking it."
	case tied && grounds[c.wait] < pastTheLock:
		c = &cause{note: "Several goroutines could hold the lock, and a dump does not say which."}
	default:
		c.note = holderNotes[grounds[c.wait]]
		if grounds[c.wait] == sameObject && !tied {
			c.certainty = probable
		}
	}
	h.locks[key] = c
	return c
}

// suspects are the goroutines that may hold the lock at address, each with its best ground.
func (h *holderIndex) suspects(w *wait, address uint64) (suspects []*wait, grounds map[*wait]int) {
	grounds = map[*wait]int{}
	suspect := func(s *wait, ground int) {
		if grounds[s] == 0 {
			suspects = append(suspects, s)
		}
		grounds[s] = max(grounds[s], ground)
	}
	taker, object := w.symbols[w.inner], w.g.Arg(w.inner)
	if taker.receiver() == "" || taker.closure() {
		object = 0
	} else {
		for offset := uint64(0); object == 0 && offset < min(address, maxFieldOffset); offset += 4 {
			if slices.ContainsFunc(h.byReceiver[address-offset], func(s *wait) bool { return s.inMethodOf(taker.receiver(), address-offset) }) {
				object = address - offset
			}
		}
	}
	for _, s := range h.byReceiver[object] {
		if mayHold(s, w, address, s.reach > s.inner || s.entry() > s.reach) {
			suspect(s, sameObject)
		}
	}
	consider := func(classes []placed, ground int, eligible func(placed) bool) {
		for _, k := range classes {
			if !eligible(k) {
				continue
			}
			for _, s := range k.members[:min(len(k.members), 8)] {
				other := s.g.Arg(k.at)
				elsewhere := ground > sameFile && object != 0 && other != 0 && other != object && !k.symbols[k.at].closure()
				if !elsewhere && mayHold(s, w, address, ground == pastTheLock) {
					suspect(s, ground)
				}
			}
		}
	}
	consider(h.byFunc[taker.name], pastTheLock, func(k placed) bool { return k.past(w.class, w.inner) })
	consider(h.byType[taker.receiver()], sameType, func(k placed) bool { return !k.background })
	consider(h.byFile[taker.file], sameFile, func(k placed) bool { return !k.background })
	return suspects, grounds
}

// past reports whether k is further on in the function in which waiter has its frame at.
func (k placed) past(waiter *class, at int) bool {
	return k.stack.Frames[k.at].Line > waiter.stack.Frames[at].Line
}

func (w *wait) inMethodOf(receiver string, object uint64) bool {
	for i, s := range w.symbols {
		if w.g.Arg(i) == object && s.receiver() == receiver {
			return true
		}
	}
	return false
}

// mayHold rules out those that wait for the same lock, and those that only wait for work. If s is
// inside a call that takes the lock, any other wait may be a holder's.
func mayHold(s, waiter *wait, address uint64, inside bool) bool {
	if s.park == onLock {
		other := s.lockAddress()
		if address == 0 || other == 0 {
			return inside && s.site != waiter.site && s.inner < len(s.symbols) && s.symbols[s.inner].receiver() != waiter.symbols[waiter.inner].receiver()
		}
		return other != address
	}
	return inside || !s.phase.kind.signalled() && s.phase.kind != WaitGroup && s.phase.kind != Unknown
}

// holderRank prefers the better ground, and then the likelier wait.
func holderRank(waiter, s *wait, ground int) int {
	likelihood := 1
	switch own, other := waiter.lockAddress(), s.lockAddress(); {
	case other != 0 && max(own, other)-min(own, other) <= maxFieldOffset:
		likelihood = 6 // locks that are declared together are taken together
	case s.park == onLock:
		likelihood = 3
	case s.phase.bounded():
		likelihood = 5
	case s.phase.kind.network() && s.entry() > s.reach:
		likelihood = 4
	case s.phase.kind.network() || s.phase.kind == ChanSend || s.phase.kind == Subprocess:
		likelihood = 2
	case ground == sameFile:
		return 0
	}
	return ground*10 + likelihood
}

// reenters reports whether the method that waits for the lock was called by another of its type.
func (w *wait) reenters() bool {
	taker := w.symbols[w.inner]
	if taker.receiver() == "" || taker.origin != user {
		return false
	}
	for i := w.inner + 1; i < len(w.symbols); i++ {
		own, outer := w.g.Arg(w.inner), w.g.Arg(i)
		if w.symbols[i].receiver() == taker.receiver() && !w.symbols[i].closure() && (own == outer || own == 0 || outer == 0) {
			return true
		}
	}
	return false
}
