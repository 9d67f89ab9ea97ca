package diagnosis

import (
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Panic is the finding for a run that panicked on this stack. module is the program's, if that is known.
func Panic(job, module string, stack *stackdump.Stack) *diagnose.Finding {
	class := classify.New(module, []*stackdump.Stack{stack}).Classify(stack, "running")
	f := &diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.Unknown, Count: 1, Job: job, HonoursContext: diagnose.NotKnown, Site: class.Site,
		PanicSite: class.Site.Func, PanicLocation: describe.Location(class.Site), Stack: shownStack(class),
	}
	f.What, f.Summary, f.Fix = explain.Panic(class.Site)
	return f
}
