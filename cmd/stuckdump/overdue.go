package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

// addWatchdogFindings lets a watchdog's own diagnoses fill in what the dumps of its process lack.
func addWatchdogFindings(r *report.Report, diagnoses []diagnose.Finding) {
	dumped := map[way]*diagnose.Finding{}
	stuckJobs := map[string]bool{}
	// Backwards, so that of a stuck and a waiting finding alike the stuck one is kept.
	for i, f := range slices.Backward(r.Findings) {
		dumped[wayOf(&f)] = &r.Findings[i]
		stuckJobs[f.Job] = stuckJobs[f.Job] || f.Verdict == diagnose.Stuck
	}
	var added []diagnose.Finding
	for _, seen := range diagnoses {
		w := wayOf(&seen)
		same := cmp.Or(dumped[w], dumped[way{kind: w.kind, site: w.site, root: w.root}])
		switch {
		case seen.Verdict != diagnose.Stuck:
			added = append(added, seen)
		case !stuckJobs[seen.Job]:
			// The dump has no verdict on these runs, or no label to know them by.
			added = append(added, seen)
			if same != nil {
				same.Count -= seen.Count
			}
		case same != nil && same.Job == seen.Job && same.Verdict == diagnose.Stuck:
			adoptPeer(same, seen)
		}
	}
	r.Findings = slices.DeleteFunc(append(r.Findings, added...), func(f diagnose.Finding) bool { return f.Count <= 0 })
	diagnose.Sort(r.Findings)
}

// A way is what runs that are stuck alike have in common.
type way struct {
	job  string
	kind diagnose.Kind
	site stackdump.Frame
	root stackdump.Frame
}

func wayOf(f *diagnose.Finding) way {
	// JSON has no Package, so frames are compared without it.
	plain := func(f stackdump.Frame) stackdump.Frame { return stackdump.Frame{Func: f.Func, Line: f.Line} }
	w := way{job: f.Job, kind: f.Kind, site: plain(f.Site)}
	if f.Root != nil {
		w.root = plain(f.Root.Site)
	}
	return w
}

// overdueFindings returns the watchdog's latest diagnoses of its overdue runs, those alike folded into one.
func overdueFindings(runs []report.RunStatus) []diagnose.Finding {
	var ways []way
	alike := map[way][]*diagnose.Finding{}
	for _, run := range runs {
		if !run.Overdue {
			continue
		}
		f := diagnose.Finding{
			Kind: diagnose.Unknown, HonoursContext: diagnose.NotKnown,
			What:    "not known: the watchdog has no diagnosis of this run",
			Summary: fmt.Sprintf("job %q is overdue, and its watchdog has no diagnosis of it", run.Job),
			Fix:     "look again in a moment, or use --pid on that host",
		}
		if run.Finding != nil {
			f = *run.Finding
		}
		f.Verdict, f.Job, f.Count = diagnose.Stuck, run.Job, 1
		f.Evidence = append(slices.Clip(f.Evidence), "This is what the process's watchdog saw when it last looked.")
		if f.PeerState != "" {
			f.PeerState += " (when the watchdog last looked)"
		}
		w := wayOf(&f)
		if alike[w] == nil {
			ways = append(ways, w)
		}
		alike[w] = append(alike[w], &f)
	}
	findings := make([]diagnose.Finding, len(ways))
	for i, w := range ways {
		findings[i] = diagnose.Fold(alike[w])
	}
	return findings
}

// adoptPeer gives f the peer that the watchdog found from inside the process, which no dump shows.
func adoptPeer(f *diagnose.Finding, seen diagnose.Finding) {
	if seen.Peer == "" && seen.LikelyPeer == "" {
		return
	}
	f.Peer, f.LikelyPeer, f.PeerState = seen.Peer, seen.LikelyPeer, seen.PeerState
	if f.Peer != "" && f.Count > seen.Count {
		// It is proven for only some of them.
		f.Peer, f.LikelyPeer = "", seen.Peer
	}
	f.Evidence = append(slices.Clip(f.Evidence), "The peer is the one that the process's watchdog found.")
}
