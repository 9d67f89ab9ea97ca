package proc

import (
	"bytes"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/stuckdump/stuckdump/internal/memory/space"
)

const (
	// defaultMaxStack is the deepest stack that is read whole.
	defaultMaxStack = 128 << 20
	// cutStack is how much of a deeper one is read, and what the stacks of a batch may add up to.
	cutStack = 1 << 20
	// minCopiedAhead is how many goroutines make it worth copying some while others are visited.
	minCopiedAhead = 2048
)

// A copier has the buffers that are reused from batch to batch.
type copier struct {
	before, after, stacks, stacksAgain space.Batch
	goroutines                         []Goroutine
}

// batches yields copies of the live goroutines at addresses, so many at a time.
func (p *Program) batches(addresses []uint64, size int) iter.Seq[[]Goroutine] {
	copyAll := func(copiers []*copier, yield func([]Goroutine) bool) {
		for i := 0; len(addresses) > 0; i++ {
			batch, taken := p.copyBatch(copiers[i%len(copiers)], addresses[:min(size, len(addresses))], true)
			if addresses = addresses[taken:]; !yield(batch) {
				return
			}
		}
	}
	if !p.CopiesAhead || len(addresses) < minCopiedAhead {
		return func(yield func([]Goroutine) bool) { copyAll([]*copier{&p.copier}, yield) }
	}
	return func(yield func([]Goroutine) bool) {
		// One copier is being filled and one visited, besides those in the queue.
		copiers := []*copier{{}, {}, {}, {}, {}, {}}
		queue, wanted := make(chan []Goroutine, len(copiers)-2), true
		var stopped atomic.Bool
		go func() {
			defer close(queue)
			copyAll(copiers, func(batch []Goroutine) bool { queue <- batch; return !stopped.Load() })
		}()
		for batch := range queue {
			wanted = wanted && yield(batch)
			stopped.Store(!wanted)
		}
	}
}

// copyBatch reads the live goroutines among the first taken of addresses: each g, then its stack,
// then the g again. The runtime changes a g whenever it runs it or moves its stack.
func (p *Program) copyBatch(c *copier, addresses []uint64, runningStacks bool) (batch []Goroutine, taken int) {
	batch = slices.Grow(c.goroutines[:0], len(addresses))
	var stackBytes uint64
	for _, raw := range c.before.Gather(p.Mem, len(addresses), func(i int) (uint64, uint64) { return addresses[i], p.Layout.G.Size }) {
		g := &batch[:len(batch)+1][len(batch)]
		*g = Goroutine{}
		if g.decode(p.Layout, raw); !raw.OK || p.exists(&g.G) {
			p.chooseStack(g, runningStacks)
			batch, stackBytes = batch[:len(batch)+1], stackBytes+g.copySize
		}
		if taken++; stackBytes > cutStack {
			break
		}
	}
	c.goroutines = batch
	for i, stack := range c.stacks.Gather(p.Mem, len(batch), func(i int) (uint64, uint64) { return batch[i].SP, batch[i].copySize }) {
		if stack.OK {
			batch[i].Stack = stack.Buf
		}
	}
	// A goroutine can run and come back to the same g, so a stack is copied twice. That is needless
	// if the g keeps a wait's time stamp, which running clears.
	stacksAgain := c.stacksAgain.Gather(p.Mem, len(batch), func(i int) (uint64, uint64) {
		if batch[i].WaitSince != 0 || p.onCPU(&batch[i].G) {
			return 0, 0
		}
		return batch[i].SP, uint64(len(batch[i].Stack))
	})
	for i, raw := range c.after.Gather(p.Mem, len(batch), func(i int) (uint64, uint64) { return batch[i].Addr, p.Layout.G.Size }) {
		if g := &batch[i]; p.onCPU(&g.G) {
			var later G
			later.decode(p.Layout, raw)
			g.steady = later.ID == g.ID && later.GoPC == g.GoPC && later.labelSet == g.labelSet && later.Bounds == g.Bounds
		} else {
			g.steady = raw.OK && bytes.Equal(raw.Buf, g.Raw) && bytes.HasPrefix(g.Stack, stacksAgain[i].Buf)
		}
	}
	return batch, taken
}

// refresh makes what is read from now on no older than the last copy.
func (p *Program) refresh() {
	p.Heap.Forget()
	p.Heap.Allow(space.MaxViewBytes)
	p.labels.refresh()
}

// chooseStack decides which part of the goroutine's stack to copy.
func (p *Program) chooseStack(g *Goroutine, runningStacks bool) {
	switch {
	case !g.pointsToItself || g.Bounds.End <= g.Bounds.Start:
	case p.onCPU(&g.G):
		if runningStacks && g.Status == p.Layout.Status.Running {
			g.copySize = min(g.Bounds.End-g.Bounds.Start, runningWindow) &^ (space.WordSize - 1)
			g.SP = g.Bounds.End - g.copySize
		}
	case g.Bounds.Contains(g.SP):
		if g.copySize = g.Bounds.End - g.SP; g.copySize > p.MaxStack {
			g.copySize = cutStack
		}
	}
}

// End ends what Begin started, and lets go of the buffers, which a deep stack makes large.
func (p *Program) End() {
	p.copier.stacks, p.copier.stacksAgain = space.Batch{}, space.Batch{}
	p.Heap.Release()
	p.WorthWaiting = nil
}
