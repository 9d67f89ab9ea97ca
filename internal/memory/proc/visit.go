package proc

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/space"
)

const (
	// maxAttempts is how often a goroutine that changes under us is read before it is called running.
	maxAttempts = 8
	// Large batches save system calls. Small ones give a busy goroutine less time to change.
	firstBatch, retryBatch = 128, 8
	// sampleInterval parts the copies of a running goroutine.
	sampleInterval = 300 * time.Microsecond
	// preemptionWait is a little more than the scheduler lets a goroutine run for.
	preemptionWait = 25 * time.Millisecond
)

// A Clock is real time, also for a caller in a testing/synctest bubble.
type Clock interface {
	Now() time.Duration
	Sleep(time.Duration)
}

// Visit copies and unwinds the live goroutines at addresses, other than the runtime's own, each at
// a moment of its own and in no set order.
func (p *Program) Visit(ctx context.Context, addresses []uint64, visit func(*Goroutine)) error {
	running := map[uint64]*estimate{}
	for attempt, size := 1, firstBatch; len(addresses) > 0; attempt, size = attempt+1, retryBatch {
		var again []uint64
		var unmapped bool
		for batch := range p.batches(addresses, size) {
			if err := context.Cause(ctx); err != nil {
				return fmt.Errorf("%w: allow it more time", err)
			}
			p.refresh()
			for i := range batch {
				switch g := &batch[i]; {
				case p.isSystem(g):
				case !p.unwind(g, running) && attempt < maxAttempts:
					again, unmapped = append(again, g.Addr), unmapped || g.Loss != 0 && len(g.Stack) == 0
				case !p.isIdleFinalizer(g):
					visit(g)
				}
			}
		}
		if unmapped && p.Remap != nil {
			p.Remap()
		}
		if addresses = again; attempt == 1 && len(running) > 0 && p.WorthWaiting != nil {
			addresses = p.awaitPreemption(addresses, running, visit)
		}
		if slices.ContainsFunc(addresses, func(addr uint64) bool { return running[addr] != nil }) {
			p.clock.Sleep(sampleInterval)
		}
	}
	if p.Table.Exhausted() {
		return fmt.Errorf("its function tables are damaged, or past the limit of %d MiB read: %s", space.MaxViewBytes>>20, OtherWays)
	}
	return nil
}

// awaitPreemption watches the running goroutines whose stacks can be read in two ways, to copy
// each in the microseconds for which the scheduler has it. It returns the addresses that are left.
func (p *Program) awaitPreemption(addresses []uint64, running map[uint64]*estimate, visit func(*Goroutine)) []uint64 {
	var watched, rest []uint64
	for _, addr := range addresses {
		if e := running[addr]; e != nil && e.forked && len(watched) < retryBatch && p.WorthWaiting(addr) {
			watched = append(watched, addr)
		} else {
			rest = append(rest, addr)
		}
	}
	for end := p.clock.Now() + preemptionWait; len(watched) > 0 && p.clock.Now() < end; {
		batch, _ := p.copyBatch(&p.copier, watched, false)
		p.refresh()
		for i := range batch {
			if g := &batch[i]; g.steady && !p.onCPU(&g.G) && p.unwind(g, running) && !p.isSystem(g) {
				visit(g)
				watched = slices.DeleteFunc(watched, func(addr uint64) bool { return addr == g.Addr })
			}
		}
	}
	return append(rest, watched...)
}

// unwind gives the goroutine its trace, and reports whether that is as good as another copy would give.
func (p *Program) unwind(g *Goroutine, running map[uint64]*estimate) bool {
	u := &p.unwinder
	if !g.pointsToItself || g.ID == 0 {
		*g = Goroutine{G: G{Addr: g.Addr}, Trace: u.empty(0), Loss: Unreadable}
		return false
	}
	if !g.steady {
		g.Status, g.labelSet, g.Stack = p.Layout.Status.Running, 0, nil
	}
	if g.State, g.OnCPU = p.State(&g.G), p.onCPU(&g.G); g.OnCPU {
		if g.Trace = u.empty(g.GoPC); !g.steady {
			return false
		}
		if running[g.Addr] == nil {
			running[g.Addr] = new(estimate)
		}
		e := running[g.Addr]
		if e.refine(u, g); e.samples < runningSamples {
			return false
		}
		e.apply(u, g)
		return true
	}
	if g.Trace = u.unwind(g.PC, g.lr, g.Stack, g.GoPC); g.Trace.reachesStart {
		return true
	}
	if g.Loss = Broken; len(g.Stack) > 0 && g.Bounds.End-g.SP > p.MaxStack {
		g.Loss = TooDeep
	}
	return g.Loss == TooDeep
}

func (p *Program) isSystem(g *Goroutine) bool {
	start := p.Table.At(g.StartPC, true)
	return g.pointsToItself && start != nil && startsSystemGoroutine(start.Name)
}

func (p *Program) isIdleFinalizer(g *Goroutine) bool {
	if g.OnCPU || !g.Trace.onlyRuntime {
		return false
	}
	start := p.Table.At(g.StartPC, true)
	return start != nil && runsFinalizers(start.Name)
}
