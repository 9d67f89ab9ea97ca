package diagnosis

import (
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

// addFix says what to do about a finding whose facts are filled in.
func (d *diagnosis) addFix(f *diagnose.Finding, o *observation) {
	root := o.chain.End // The fix is for it, so a timeout further up the chain is not its own.
	call := explain.Call{
		ContextReached: f.ContextReached, Timeout: waitgraph.Chain{End: root}.Timeout(root), Local: f.Local,
		Advancing: f.Advancing, Retrying: o.verdict.Ground == verdict.Retrying,
	}
	f.Fix = explain.Fix(d.graph, o.Wait, o.chain, call)
}
