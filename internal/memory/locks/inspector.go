package locks

import (
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

// OldestRelease is the N of the first Go 1.N whose calls, go statements and defers are as expected here.
const OldestRelease = 18

// An Inspector finds the holders of locks in one program. It is for one goroutine at a time.
type Inspector struct {
	program *proc.Program
	cache   *cache
	// waiters has a copy of a goroutine for each of some locks that were awaited in the snapshot that began at seen.
	waiters map[uint64]*proc.Goroutine
	seen    time.Duration
}

// New returns an Inspector that has yet to read any code.
func New(p *proc.Program) *Inspector {
	return &Inspector{program: p, cache: newCache(), waiters: map[uint64]*proc.Goroutine{}}
}

// awaitedLock returns zero unless the facts are those of a wait for a lock.
func awaitedLock(facts *stackdump.Facts) uint64 {
	if facts == nil || len(facts.Awaits) != 1 || facts.Awaits[0].Kind != stackdump.Mutex && facts.Awaits[0].Kind != stackdump.RWMutex {
		return 0
	}
	return facts.Awaits[0].Addr
}

// Describe adds no facts. It keeps a goroutine that waits for a lock, which may show how the holder found that.
func (in *Inspector) Describe(g *proc.Goroutine, facts *stackdump.Facts) {
	const maxWaiters, maxCopy = 256, 8 << 10
	if in.seen != in.program.Now {
		in.seen = in.program.Now
		clear(in.waiters)
	}
	if lock := awaitedLock(facts); lock != 0 && len(in.waiters) < maxWaiters && in.waiters[lock] == nil && len(g.Stack) <= maxCopy {
		waiter := *g
		waiter.Raw, waiter.Stack = nil, slices.Clone(g.Stack)
		in.waiters[lock] = &waiter
	}
}

// Search returns what finds, in any goroutine, its Holds of the locks that the waiters await.
func (in *Inspector) Search(waiters []*stackdump.Facts) func(*proc.Goroutine, *stackdump.Facts) {
	wanted := map[uint64]bool{}
	for _, facts := range waiters {
		if lock := awaitedLock(facts); lock != 0 {
			wanted[lock] = true
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	holds := in.Unconfirmed(func(lock uint64) bool { return wanted[lock] })
	return func(g *proc.Goroutine, facts *stackdump.Facts) {
		if held := holds(g); len(held) > 0 {
			facts.Holds = Confirm(in.program.Heap.U64, held)
		}
	}
}

// Unconfirmed returns a search for the wanted locks that a goroutine holds by its code alone.
func (in *Inspector) Unconfirmed(wanted func(lock uint64) bool) func(*proc.Goroutine) []stackdump.HeldLock {
	if in.program.Release < OldestRelease {
		return func(*proc.Goroutine) []stackdump.HeldLock { return nil }
	}
	if len(in.cache.sites) > maxSites {
		in.cache = newCache()
	}
	s := in.cache.newSearch(flow.NewReader(flow.ProgramOf(in.program), maxWork), in.program.Heap.U64, in.program.Defers, wanted)
	for lock, g := range in.waiters {
		if wanted(lock) {
			s.learn(g, lock)
		}
	}
	return func(g *proc.Goroutine) []stackdump.HeldLock {
		held := s.holds(g)
		if s.code.Exhausted() && in.cache == s.cache {
			in.cache = newCache() // it may have half an answer
		}
		return held
	}
}
