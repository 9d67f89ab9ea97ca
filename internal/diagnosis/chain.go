package diagnosis

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

// A behind is what a finding says of its chain. Findings share its parts.
type behind struct {
	chain      []diagnose.Link
	root       *diagnose.Root
	cause      string
	inferences []string
	neverEnds  bool
}

// A behindKey is equal for the waits that queue in the same way for the same thing.
type behindKey struct {
	cause  *waitgraph.Cause
	bucket *waitgraph.Bucket
	phase  *rules.Rule
	job    string
}

// addChain fills in what a wait is behind.
func (d *diagnosis) addChain(f *diagnose.Finding, o *observation) {
	b := d.behind(o)
	f.Chain, f.Root, f.Cause, f.NeverEnds = b.chain, b.root, b.cause, f.NeverEnds || b.neverEnds
	addEvidence(f, b.inferences...)
	if len(f.Chain) > 0 {
		f.HeldAt = f.Chain[0].HeldAt
	}
	if o.verdict.Reason == verdict.Retrying {
		f.Cause = explain.Retrying
	}
}

func (d *diagnosis) behind(o *observation) behind {
	// Each member of a cycle sees it from another place.
	key := behindKey{d.graph.Cause(o.Wait), o.Bucket, o.Phase, o.Job()}
	shared := key.cause.Common() && !o.chain.Cycle && len(o.chain.Links) > 0 && !o.G.Leaked
	if b, known := d.behinds[key]; known && shared {
		return b
	}
	b := behind{
		cause: explain.Cause(d.graph, o.chain), inferences: explain.Inferences(d.graph, o.chain), neverEnds: d.graph.NeverEnds(o.Wait),
	}
	b.chain = slices.Grow(b.chain, len(o.chain.Links))
	for _, l := range o.chain.Links {
		b.chain = append(b.chain, link(l))
	}
	if o.chain.Cycle {
		b.chain[len(b.chain)-1].Cycle = true
	}
	if root := o.chain.End; root != o.Wait {
		b.root = &diagnose.Root{
			Kind: root.Phase.Kind, Site: root.Site, Job: root.Job(), What: explain.What(root.Phase),
			Inferred: !o.chain.Proven(), Stack: d.view(root.Class).stack,
		}
	}
	if shared {
		d.behinds[key] = b
	}
	return b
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
