package diagnosis

import (
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A diagnosis makes the findings of one dump.
type diagnosis struct {
	graph   *waitgraph.Graph
	views   map[*classify.Class]*view
	behinds map[behindKey]behind
}

// newDiagnosis also returns the goroutine of each run, or nil.
func newDiagnosis(graph *waitgraph.Graph, runs []Run) (*diagnosis, []*waitgraph.Wait) {
	found := graph.Match(runs)
	return &diagnosis{graph: graph, views: map[*classify.Class]*view{}, behinds: map[behindKey]behind{}}, found
}

// An observation is a wait with all that was found out about it.
type observation struct {
	*waitgraph.Wait
	chain   waitgraph.Chain
	verdict verdict.Judgement
	job     string
	peer    waitgraph.Peer
}

func (d *diagnosis) observe(w *waitgraph.Wait, job string) observation {
	chain := d.graph.Chain(w)
	return observation{Wait: w, chain: chain, job: job, peer: d.graph.Peer(chain)}
}

// finding describes one goroutine.
func (d *diagnosis) finding(o *observation, minWait time.Duration) diagnose.Finding {
	f := diagnose.Finding{
		Verdict: diagnose.Waiting, Kind: o.Phase.Kind, Protocol: o.Phase.Protocol, Count: 1, Job: o.job, Site: o.Site, What: explain.What(o.Phase),
		WaitSeconds: o.verdict.Age.Seconds(), WaitApproximate: o.verdict.Stamped, Stack: d.stack(o.Class),
		Callers: d.view(o.Class).callers, Advancing: o.verdict.Advancing, Leak: o.verdict.Reason == verdict.Leak,
	}
	if o.verdict.Reason.Stuck() {
		f.Verdict = diagnose.Stuck
	}
	if o.G.ID != 0 {
		f.Goroutines = []uint64{o.G.ID}
	}
	addEvidence(&f, explain.Verdict(o.verdict, minWait), explain.Sampled(o.Wait, o.verdict))
	d.addChain(&f, o)
	f.NeverEnds = f.NeverEnds || o.verdict.Reason == verdict.AllAsleep
	d.addResource(&f, o)
	addEvidence(&f, explain.LikelyPeer(o.peer))
	if o.peer.Socket != nil {
		f.PeerState = explain.PeerState(o.peer.Socket, o.chain.End.Phase, f.Advancing)
		if o.peer.Proven {
			f.Peer = o.peer.Socket.Peer
		} else {
			f.LikelyPeer = o.peer.Socket.Peer
		}
	}
	f.Fix = explain.Fix(d.graph, o.chain, o.verdict, &f)
	if o.verdict.Reason == verdict.Retrying {
		f.Cause = explain.Retrying
	}
	addPanic(&f, o.Wait)
	f.Summary = explain.Summary(&f)
	return f
}

func addPanic(f *diagnose.Finding, w *waitgraph.Wait) {
	site := w.PanicSite()
	if site.Func == "" && w.Phase == rules.Crashed {
		site = w.Site
	}
	f.PanicSite, f.PanicLocation = site.Func, words.FileLine(site.File, site.Line)
}

// addResource says what the kernel shows of the wait at the end of the chain.
func (d *diagnosis) addResource(f *diagnose.Finding, o *observation) {
	if o.chain.Cycle || !o.chain.Proven() {
		return
	}
	var socket *stackdump.Socket
	if o.peer.Proven {
		socket = o.peer.Socket
	}
	f.Resource, f.NextStep = explain.Resource(o.chain.End.Resource()), explain.NextStep(d.graph, o.chain.End, socket)
}

// forgetPeer leaves out all that is true of one connection alone.
func forgetPeer(f *diagnose.Finding) {
	if f.Peer != "" {
		f.NextStep = ""
	}
	f.Peer, f.LikelyPeer, f.PeerState, f.Local = "", "", "", ""
}

// addEvidence adds the sentences that are not empty.
func addEvidence(f *diagnose.Finding, sentences ...string) {
	for _, sentence := range sentences {
		if sentence != "" {
			f.Evidence = append(f.Evidence, sentence)
		}
	}
}

// A view is a class as findings show it: the same from every format.
type view struct {
	stack      []diagnose.Frame
	callers    []stackdump.Frame
	callersKey string
}

func (d *diagnosis) view(k *classify.Class) *view {
	v := d.views[k]
	if v == nil {
		v = &view{callers: k.Callers()}
		v.callersKey, d.views[k] = callersKey(v.callers, k.Rule.Kind), v
	}
	return v
}

func (d *diagnosis) stack(k *classify.Class) []diagnose.Frame {
	v := d.view(k)
	if v.stack == nil {
		v.stack = make([]diagnose.Frame, 0, len(k.Symbols))
		for i, s := range k.Symbols {
			if frame := k.Stack.Frames[i]; !dumpops.InRuntime(frame.Package) || frame.Func == classify.PanicFunc {
				v.stack = append(v.stack, diagnose.Frame{Frame: frame, User: s.Origin == classify.User})
			}
		}
		v.stack = slices.Clip(v.stack)
	}
	return v.stack
}
