package proc

import (
	"iter"
	"math"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/space"
)

// A goroutine on a CPU has no saved registers. But its stack holds return addresses, left by its
// calls and by its last preemption, that chain out to its start. It also holds those of calls that
// have long returned, so this file takes only what the chains, and several copies, agree on.

const (
	// runningSamples is how many copies must agree.
	runningSamples = 4
	// runningWindow is how much of the outer end of the stack is searched.
	runningWindow = 1 << 20
	// maxChainSteps bounds the search of one copy.
	maxChainSteps = 1 << 16
)

// A chain is frames from the outermost in, each with its sp as a distance from the stack's outer end.
type chain []step

// An estimate is what the copies of one running goroutine have agreed on so far.
type estimate struct {
	id      uint64
	chain   chain
	samples int
	// forked is set if a copy had two chains, and nothing to tell which is in use.
	forked bool
}

// refine adds the evidence of one more copy.
func (e *estimate) refine(u *unwinder, g *Goroutine) {
	if e.id != g.ID {
		*e = estimate{id: g.ID}
	}
	found, forked := u.bestChain(g)
	if e.samples > 0 {
		found = found[:found.common(e.chain)]
	}
	e.chain, e.samples, e.forked = found, e.samples+1, e.forked || forked
}

// apply gives the goroutine the frames that were agreed on, and cuts its stack to match.
func (e *estimate) apply(u *unwinder, g *Goroutine) {
	u.walk = walk{steps: u.walk.steps[:0], reachesStart: true}
	var size uint64
	for _, s := range slices.Backward(e.chain) {
		size = max(size, s.sp)
		u.walk.steps = append(u.walk.steps, step{s.place, size - s.sp})
	}
	g.Stack, g.SP, g.Trace = g.Stack[uint64(len(g.Stack))-size:], g.Bounds.End-size, u.share(g.GoPC)
}

// common counts the outer frames that two chains share.
func (c chain) common(other chain) int {
	n := 0
	for n < min(len(c), len(other)) && c[n].sp == other[n].sp && c[n].place.Func.Entry == other[n].place.Func.Entry {
		n++
	}
	return n
}

func (c chain) wasInterrupted() bool {
	return slices.ContainsFunc(c, func(s step) bool { return s.place.Interrupted })
}

// bestChain returns the longest chain that no other contradicts.
func (u *unwinder) bestChain(g *Goroutine) (best chain, forked bool) {
	limit := math.MaxInt
	for c := range u.chains(g) {
		switch n := c.common(best); {
		case n == len(c):
		case n == len(best):
			best, limit = c, lifted(limit, n)
		case supersedes(c, best, n):
			best, limit = c, lifted(limit, n)
		case !supersedes(best, c, n):
			limit = min(limit, n)
		}
	}
	return best[:min(limit, len(best))], limit < len(best)
}

// lifted drops a limit that came from a fork within frames that have since been given up.
func lifted(limit, kept int) int {
	if limit > kept {
		return math.MaxInt
	}
	return limit
}

// supersedes reports whether, of two chains that part after n frames, there is evidence that a is in use.
func supersedes(a, b chain, n int) bool {
	if n == 0 {
		return false
	}
	// The caller is calling through a pointer, and has called the other function by name.
	if caller := a[n-1].place; caller == b[n-1].place {
		if staleA, staleB := caller.Func.CallsByName(a[n].place.Func), caller.Func.CallsByName(b[n].place.Func); staleA != staleB {
			return staleB
		}
	}
	// The scheduler interrupts a goroutine that has been running for a few milliseconds.
	return a[n:].wasInterrupted() && !b[n:].wasInterrupted()
}

// chains yields each chain that starts at a return address and reaches the goroutine's start, innermost first.
func (u *unwinder) chains(g *Goroutine) iter.Seq[chain] {
	return func(yield func(chain) bool) {
		size, seen := uint64(len(g.Stack)), map[step]bool{}
		for at, spent := uint64(0), 0; at < size && spent < maxChainSteps; at += space.WordSize {
			place := u.table.At(space.Word(g.Stack, at), false)
			sp := at + space.WordSize
			if u.table.Arch.HasLinkRegister() {
				// The callee saved the caller's frame pointer beside it, and that is a word below the caller's frame.
				sp = space.Word(g.Stack, at-space.WordSize) + space.WordSize - g.SP
			}
			if place == nil || !place.AfterCall || sp <= at || sp > size || seen[step{place, size - sp}] {
				continue
			}
			u.follow(place, 0, g.Stack[sp:])
			found := make(chain, 0, len(u.walk.steps))
			for _, s := range slices.Backward(u.walk.steps) {
				s.sp = size - sp - s.sp
				found, seen[s] = append(found, s), true
			}
			if spent += len(found); u.walk.skipped {
				found, spent = found[:maxFrames/2], spent+maxChainSteps/8
			}
			if u.walk.reachesStart && !yield(found) {
				return
			}
		}
	}
}

// CallDigests returns stackdump.Facts.Calls for a goroutine that is running, runnable or waiting for the
// collector, and otherwise nil.
func (p *Program) CallDigests(g *Goroutine) []uint32 {
	if p.Parked(&g.G) && !g.Trace.helpsCollector || g.Status == p.Layout.Status.Syscall || !g.Trace.reachesStart {
		return nil
	}
	digests := make([]uint32, len(g.Trace.Stack.Frames))
	var hash uint64
	at := uint64(len(g.Stack))
	extendTo := func(offset uint64) uint32 {
		for ; at >= offset+space.WordSize; at -= space.WordSize {
			word := space.Word(g.Stack, at-space.WordSize)
			if g.Bounds.Contains(word) {
				word -= g.Bounds.End // the same wherever the stack is moved to
			}
			hash = space.Mix(hash, word)
		}
		return uint32(hash >> 32)
	}
	for _, f := range slices.Backward(g.Trace.Frames) {
		// A function may write to its arguments, although they are in its caller's frame.
		own := extendTo(f.Args + uint64(max(f.Func.ArgSize(), 0)))
		// An inlined call has no frame of its own, so it is the same call only while its host's frame is the same.
		inlined := extendTo(f.SP)
		for i := range f.Count {
			digests[f.Index+i] = inlined
		}
		if f.ownShown {
			digests[f.Index+f.Count-1] = own
		}
	}
	return digests
}
