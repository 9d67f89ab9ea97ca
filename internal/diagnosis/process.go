package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Input is the evidence about one process.
type Input struct {
	// Samples are dumps of the process, oldest first. Findings describe the last.
	Samples []*stackdump.Dump
	// Runs are the runs that the process's watchdog has under way, if it is known to have one.
	Runs []Run
	// MinWait is how long an operation that is meant to end must last to be stuck.
	MinWait time.Duration
	// Ignore, if set, is asked about the full names of functions. A wait that has one for which it
	// is true on its stack, or on its root's, is never stuck.
	Ignore func(function string) bool
}

// A Result is the diagnosis of one process, or of several merged.
type Result struct {
	// Findings are sorted by what to look at first.
	Findings []diagnose.Finding
	// Plumbing counts the goroutines that are not listed: idle connections, accept loops, runtime helpers.
	Plumbing int
}

// Process diagnoses one process.
func Process(in Input) Result { return NewHistory(in).Diagnose() }

func (d *diagnosis) process(j *verdict.Judge, minWait time.Duration) Result {
	var (
		result Result
		groups []*group
		byKey  = map[groupKey]*group{}
	)
	for _, k := range d.graph.Buckets {
		var (
			g    *group
			last likeness
		)
		for _, w := range k.Members {
			if !j.Listed(w) {
				result.Plumbing += w.G.Count
				continue
			}
			o := d.observe(w, w.Job())
			o.verdict = j.Judge(o.chain)
			// Neighbours mostly wait alike, which is quicker to see than it is to make the key.
			if like := o.likeness(); like != last {
				key := d.groupKey(&o)
				if g, last = byKey[key], like; g == nil {
					g = &group{first: o}
					byKey[key], groups = g, append(groups, g)
				}
			}
			g.add(&o)
		}
	}
	result.Findings = make([]diagnose.Finding, len(groups))
	for i, g := range groups {
		result.Findings[i] = g.finding(d.finding(&g.first, minWait), j.Growth(g.first.Bucket))
	}
	Sort(result.Findings)
	return result
}

// suspension is the finding for a process that cannot run, and has not for so long at least.
func suspension(p *stackdump.Program, age time.Duration) diagnose.Finding {
	what, nextStep := explain.Suspended(p)
	return diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.Unknown, Count: 1, What: what, Summary: what, HonoursContext: diagnose.No, NextStep: nextStep,
		WaitSeconds: age.Seconds(), Evidence: []string{}, Stack: []diagnose.Frame{},
	}
}

// A groupKey is what the goroutines of one finding have in common.
type groupKey struct {
	Key
	resource string
	// healthy keeps those that are known to be well out of the count of those that are stuck.
	healthy bool
}

func (d *diagnosis) groupKey(o *observation) groupKey {
	key := groupKey{Key: KeyOf(new(d.outline(o))), healthy: o.verdict.Reason.Healthy()}
	if r := o.chain.End.Resource(); r != nil && r.Kind != stackdump.File {
		key.resource = explain.Resource(r)
	}
	return key
}

type group struct {
	// first is the member with the strongest evidence, which speaks for the rest.
	first        observation
	count, stuck int
	// proven counts those whose peer is proven, and peers those on each.
	proven int
	peers  map[string]int
	young  bool
	ids    []uint64
}

func (g *group) add(o *observation) {
	if cmp.Or(cmp.Compare(o.verdict.Reason, g.first.verdict.Reason), cmp.Compare(o.verdict.Age, g.first.verdict.Age)) > 0 {
		g.first = *o
	}
	g.count, g.young = g.count+o.G.Count, g.young || o.verdict.TooYoung
	if o.verdict.Reason.Stuck() {
		g.stuck += o.G.Count
	}
	if o.peer.Socket != nil {
		if g.peers == nil {
			g.peers = map[string]int{}
		}
		g.peers[o.peer.Socket.Peer] += o.G.Count
	}
	if o.peer.Proven {
		g.proven += o.G.Count
	}
	if o.G.ID != 0 && len(g.ids) < maxIDs {
		g.ids = append(g.ids, o.G.ID)
	}
}

// finding makes the finding of the first member that of them all.
func (g *group) finding(f diagnose.Finding, growth verdict.Growth) diagnose.Finding {
	f.Count, f.Goroutines, f.TooYoung = g.count, g.ids, g.young && f.Verdict == diagnose.Waiting
	slices.Sort(f.Goroutines)
	addEvidence(&f, explain.PartlyStuck(g.stuck, g.count), explain.Growth(growth))
	switch peer := cmp.Or(f.Peer, f.LikelyPeer); {
	case len(g.peers) == 0:
	case g.peers[peer] < g.count:
		forgetPeer(&f)
		f.Evidence = append(f.Evidence, explain.SeveralPeers(g.peers))
	case g.proven < g.count:
		setPeer(&f, peer, false)
	}
	f.Summary = explain.Summary(&f)
	return f
}
