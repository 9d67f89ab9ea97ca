package verdict

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A comparison is of two samples in a row. then is empty for the first.
type comparison struct {
	then, now *sample
	same      map[[2]*stackdump.Stack]bool
	// served has the queues that some goroutine has got through.
	served map[queue]bool
	// stamped is set if the collector is seen to time waits.
	stamped bool
}

func newComparison(then, now *sample) *comparison {
	return &comparison{
		then: then, now: now, same: map[[2]*stackdump.Stack]bool{}, served: servedQueues(then, now),
		stamped: slices.ContainsFunc(now.Waits, func(w waitgraph.Wait) bool { return w.G.Wait > 0 }),
	}
}

// stampInterval is the longest that a blocked goroutine goes without a wait time, with some to spare.
const stampInterval = 2 * waitgraph.StampError

func (c *comparison) advance(before, t *track) {
	w, now := t.wait, c.now.Dump.Time
	var same bool
	if w.Park == rules.OnCPU {
		t.spin, same = before.spin.next(before.wait, w)
	} else {
		unstamped := w.G.Wait == 0 && w.G.Facts == nil &&
			(between(c.then.Dump.Time, now) >= stampInterval || c.stamped && between(before.since, now) >= stampInterval)
		same = !unstamped && c.sameCall(before.wait, w)
	}
	switch {
	case same && w.G.Wait == 0 && w.G.Facts == nil && w.CopiesUnsizedBody():
		// Each read of a copy has the same arguments, so the samples do not show whether data came.
	case !same:
		t.progress, t.notBefore = Moved, c.then.Dump.Time
	case w.G.Wait == 0 && len(c.served) > 0 && c.served[queueOf(w)]:
		t.progress, t.notBefore = Requeued, c.then.Dump.Time // queues are fair, so it has had its turn and come back
	default:
		t.progress, t.since, t.notBefore = Stayed, before.since, before.notBefore
	}
}

// sameCall reports whether nothing tells two samples of a goroutine apart. A new call mostly has a
// new request among its arguments, or has moved bytes.
func (c *comparison) sameCall(before, now *waitgraph.Wait) bool {
	if before.Phase.Polls && now.Phase.Polls {
		a, b := before.Resource(), now.Resource()
		return before.Site.Func == now.Site.Func && (a == nil || b == nil || a.Inode == b.Inode)
	}
	if !c.sameFrames(before.Stack, now.Stack) || now.G.Wait < before.G.Wait && !now.G.Leaked || now.G.State == "runnable" {
		return false
	}
	// A system call that a signal interrupts is made again.
	if a, b := before.G.Facts, now.G.Facts; a != nil && b != nil && a.Parks != b.Parks && now.G.State != "syscall" {
		return false
	}
	if argsDiffer(before.G, now.G, len(now.Stack.Frames)) {
		return false
	}
	if a, b := before.G.Fingerprint, now.G.Fingerprint; a != b && a != 0 && b != 0 {
		return false
	}
	if s := now.Socket; now.Direct && s.TCP != nil && now.Phase.Conn != rules.Shared {
		if old := c.then.sockets[s.Inode]; old != nil && old.TCP != nil {
			return old.TCP.BytesReceived == s.TCP.BytesReceived && old.TCP.BytesAcked == s.TCP.BytesAcked
		}
	}
	return true
}

func (c *comparison) sameFrames(a, b *stackdump.Stack) bool {
	pair := [2]*stackdump.Stack{a, b}
	same, known := c.same[pair]
	if !known {
		same = slices.Equal(a.Frames, b.Frames)
		c.same[pair] = same
	}
	return same
}

// argsDiffer compares the first arguments of so many of the outermost frames.
func argsDiffer(before, now *stackdump.Goroutine, frames int) bool {
	for depth := 1; depth <= frames; depth++ {
		a, b := before.Arg(len(before.Stack.Frames)-depth), now.Arg(len(now.Stack.Frames)-depth)
		if a != 0 && b != 0 && dumpops.StableBits(a) != dumpops.StableBits(b) {
			return true
		}
	}
	return false
}

// sharedDepth counts the outermost frames that are of the same functions in two samples.
func sharedDepth(before, now *waitgraph.Wait) (depth int) {
	a, b := before.Names, now.Names
	for depth < min(len(a), len(b)) && a[len(a)-1-depth] == b[len(b)-1-depth] {
		depth++
	}
	return depth
}
