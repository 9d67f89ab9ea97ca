package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A diagnosis makes the findings of one dump.
type diagnosis struct {
	graph *waitgraph.Graph
	views map[*classify.Class]view
}

func newDiagnosis(graph *waitgraph.Graph) *diagnosis {
	return &diagnosis{graph: graph, views: map[*classify.Class]view{}}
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

// A likeness is equal for observations whose findings have the same outline and resource.
type likeness struct {
	bucket, endBucket *waitgraph.Bucket
	phase, endPhase   *rules.Rule
	hasRoot, healthy  bool
	job               string
	resource          *stackdump.Resource
}

func (o *observation) likeness() likeness {
	end := o.chain.End
	return likeness{o.Bucket, end.Bucket, o.Phase, end.Phase, end != o.Wait, o.verdict.Reason.Healthy(), o.job, end.Resource()}
}

// outline has the fields of a finding that its Key is made of.
func (d *diagnosis) outline(o *observation) diagnose.Finding {
	end := o.chain.End
	f := diagnose.Finding{
		Kind: o.Phase.Kind, Protocol: end.Phase.Protocol, Job: o.job, Site: o.Site, Callers: d.view(o.Class).callers, What: explain.What(o.Phase),
	}
	if f.Kind == diagnose.PoolWait {
		f.Protocol = cmp.Or(f.Protocol, o.Phase.Protocol)
	}
	if end != o.Wait {
		f.Root = &diagnose.Root{Kind: end.Phase.Kind, Site: end.Site}
	}
	return f
}

// finding describes one goroutine.
func (d *diagnosis) finding(o *observation, minWait time.Duration) diagnose.Finding {
	f := d.outline(o)
	f.Count, f.Stack = 1, d.view(o.Class).stack
	if o.G.ID != 0 {
		f.Goroutines = []uint64{o.G.ID}
	}
	addVerdict(&f, o, minWait)
	d.addChain(&f, o)
	d.addLimits(&f, o)
	d.addEnd(&f, o)
	addPanic(&f, o.Wait)
	f.Fix = explain.Fix(d.graph, o.chain, o.verdict, f.Local)
	f.Summary = explain.Summary(&f)
	return f
}

func addVerdict(f *diagnose.Finding, o *observation, minWait time.Duration) {
	v := o.verdict
	if f.Verdict = diagnose.Waiting; v.Reason.Stuck() {
		f.Verdict = diagnose.Stuck
	}
	f.WaitSeconds, f.WaitApproximate = v.Age.Seconds(), v.Stamped
	f.Advancing, f.Leak, f.NeverEnds = v.Advancing, v.Reason == verdict.Leak, v.Reason == verdict.AllAsleep
	addEvidence(f, explain.Verdict(v, minWait), explain.Sampled(o.Wait, v))
}

// addLimits says what can end the wait.
func (d *diagnosis) addLimits(f *diagnose.Finding, o *observation) {
	limits, end := d.graph.Limits(o.chain), o.chain.End
	f.ContextReached, f.HonoursContext = limits.ContextReached, limits.Honours
	// The end of a pause between tries is not the end of the loop.
	betweenTries := o.verdict.Advancing && (o.Pauses() || end.Pauses())
	if t := limits.Timeout; t != nil && !betweenTries {
		f.TimesOut, f.TimesOutInSeconds = new(t.Source != stackdump.NoTimeout), t.In.Seconds()
	}
}

func addPanic(f *diagnose.Finding, w *waitgraph.Wait) {
	site := w.PanicSite()
	if site.Func == "" && w.Phase == rules.Crashed {
		site = w.Site
	}
	f.PanicSite, f.PanicLocation = site.Func, describe.Location(site)
}

// addEnd says what the end of the chain waits on outside the process.
func (d *diagnosis) addEnd(f *diagnose.Finding, o *observation) {
	end, socket := o.chain.End, o.peer.Socket
	if socket != nil {
		f.PeerState = explain.PeerState(socket, end.Phase, f.Advancing)
		setPeer(f, socket.Peer, o.peer.Proven)
		addEvidence(f, explain.LikelyPeer(o.peer))
	}
	if o.peer.Proven && end.Direct {
		f.Local = socket.Local
	}
	if o.chain.Cycle || !o.chain.Proven() {
		return
	}
	f.Resource, f.NextStep = explain.Resource(end.Resource()), explain.NextStep(d.graph, end, o.peer)
	if !o.chain.Divided {
		f.PeerName = end.PeerName()
	}
}

func setPeer(f *diagnose.Finding, address string, proven bool) {
	if f.Peer, f.LikelyPeer = "", address; proven {
		f.Peer, f.LikelyPeer = address, ""
	}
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
	stack   []diagnose.Frame
	callers []stackdump.Frame
}

func (d *diagnosis) view(k *classify.Class) view {
	v, known := d.views[k]
	if !known {
		v = view{shownStack(k), k.Callers()}
		d.views[k] = v
	}
	return v
}

// shownStack leaves out the runtime's own frames, other than that of a panic.
func shownStack(k *classify.Class) []diagnose.Frame {
	stack := make([]diagnose.Frame, 0, len(k.Symbols))
	for i, frame := range k.Stack.Frames {
		if !dumpops.InRuntime(frame.Package) || frame.Func == classify.PanicFunc {
			stack = append(stack, diagnose.Frame{Frame: frame, User: k.Symbols[i].Origin == classify.User})
		}
	}
	return slices.Clip(stack)
}
