package uses

import (
	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

const maxFrames = 64

// A tracePlan joins the plans of a Trace's frames, innermost first.
type tracePlan struct {
	leads   []lead
	open    bool
	globals []uint64
	// written has the parts of the stack that its frames have yet to store to.
	written []space.Range
	// whole is unset until it has been made within the work allowed.
	whole bool
}

// A lead is a step of a frame's plan or, without one, the calls that the frame has deferred so far.
// The code has those only where it returns, which a loop may never do.
type lead struct {
	frame int
	step  *step
	// deferBits and deferSlots are the offsets in the stack of its open-coded defers, or zero.
	deferBits, deferSlots uint64
}

func (r *Reader) planTrace(t *proc.Trace) *tracePlan {
	p := proc.Note(t, func(*proc.Trace) *tracePlan { return new(tracePlan) })
	if p.whole || r.code.Exhausted() && p.open {
		return p
	}
	*p = tracePlan{open: !t.Whole || len(t.Frames) > maxFrames}
	for i := range t.Frames[:min(len(t.Frames), maxFrames)] {
		f := &t.Frames[i]
		if !r.isFollowed(r.code.FunctionAt(f.Func.Entry)) {
			continue
		}
		if i == 0 || r.code.FunctionAt(t.Frames[i-1].Func.Entry).Role != flow.NeverReturns {
			ahead := r.planFrom(f.PC)
			p.open, p.globals = p.open || ahead.open, append(p.globals, ahead.globals...)
			for _, part := range ahead.written {
				p.written = append(p.written, space.Range{Start: f.SP + part.Start, End: f.SP + part.End})
			}
			for j := range ahead.steps {
				p.leads = append(p.leads, lead{frame: i, step: &ahead.steps[j]})
			}
		}
		p.leads = append(p.leads, r.deferredLead(f, i))
	}
	p.whole = !r.code.Exhausted()
	p.open = p.open || !p.whole
	return p
}

func (r *Reader) deferredLead(f *proc.Frame, index int) lead {
	l := lead{frame: index}
	// Before Go 1.22 this table had other forms.
	if table := r.program.Layout.FuncData.OpenDefers; table != layout.Absent && r.program.Release >= 22 && f.Func.Data(table) != 0 && f.AfterCall {
		bitsBelow, next := f.Func.Uvarint(f.Func.Data(table))
		slotsBelow, _ := f.Func.Uvarint(next)
		l.deferBits, l.deferSlots = f.Locals-bitsBelow, f.Locals-slotsBelow
	}
	return l
}
