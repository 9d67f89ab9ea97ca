package diagnosis

import (
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

// addChain fills in what a wait is behind.
func (d *diagnosis) addChain(f *diagnose.Finding, o *observation) {
	f.Cause, f.NeverEnds = explain.Cause(d.graph, o.chain), f.NeverEnds || d.graph.NeverEnds(o.Wait)
	if o.verdict.Reason == verdict.Retrying {
		f.Cause = explain.Retrying
	}
	addEvidence(f, explain.Inferences(d.graph, o.chain)...)
	for _, l := range o.chain.Links {
		f.Chain = append(f.Chain, link(l))
	}
	if len(f.Chain) > 0 {
		f.HeldAt, f.Chain[len(f.Chain)-1].Cycle = f.Chain[0].HeldAt, o.chain.Cycle
	}
	if root, end := f.Root, o.chain.End; root != nil {
		root.Job, root.What, root.Inferred, root.Stack = end.Job(), explain.What(end.Phase), !o.chain.Proven(), d.view(end.Class).stack
	}
}

func link(l waitgraph.Link) diagnose.Link {
	to := l.To
	shown := diagnose.Link{
		Via: l.Via, Goroutine: to.G.ID, Job: to.Job(), Kind: to.Phase.Kind, What: explain.What(to.Phase),
		Site: to.Site, Inferred: !l.Proven(), Summary: explain.Link(l),
	}
	if l.Lock != nil {
		shown.HeldAt = describe.Location(l.Lock.At)
	}
	return shown
}
