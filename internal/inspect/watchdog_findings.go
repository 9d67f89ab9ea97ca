package inspect

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/report"
)

// addWatchdogFindings lets a watchdog's own diagnoses fill in what the dumps of its process lack.
func addWatchdogFindings(r *report.Report, diagnoses []diagnose.Finding) {
	dumped := map[diagnosis.Key]*diagnose.Finding{}
	stuckJobs := map[string]bool{}
	// Backwards, so that of a stuck and a waiting finding alike the stuck one is kept.
	for i, f := range slices.Backward(r.Findings) {
		dumped[siteKey(f.Job, &f)] = &r.Findings[i]
		f.Callers = nil // which older alerts lack
		dumped[siteKey(f.Job, &f)] = &r.Findings[i]
		stuckJobs[f.Job] = stuckJobs[f.Job] || f.Verdict == diagnose.Stuck
	}
	var added []diagnose.Finding
	for _, seen := range diagnoses {
		same := cmp.Or(dumped[siteKey(seen.Job, &seen)], dumped[siteKey("", &seen)])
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
			adopt(same, seen)
		}
	}
	r.Findings = slices.DeleteFunc(append(r.Findings, added...), func(f diagnose.Finding) bool { return f.Count <= 0 })
	diagnosis.Sort(r.Findings)
}

// siteKey is the key of a job's wait at f's site. It leaves out what a dump and memory may tell differently.
func siteKey(job string, f *diagnose.Finding) diagnosis.Key {
	return diagnosis.KeyOf(&diagnose.Finding{Job: job, Kind: f.Kind, Site: f.Site, Callers: f.Callers})
}

// adopt gives f the chain and the peer that the watchdog found from inside the process, which no dump shows.
func adopt(f *diagnose.Finding, seen diagnose.Finding) {
	if f.Root != nil && !f.Root.Inferred && (seen.Root == nil || seen.Root.Site.Func != f.Root.Site.Func) {
		return // The cause has moved since the watchdog's capture.
	}
	if len(seen.Chain) > 0 && seen.Count >= f.Count {
		seen.Count, seen.Goroutines, seen.WaitSeconds, seen.WaitApproximate = f.Count, f.Goroutines, f.WaitSeconds, f.WaitApproximate
		*f = seen
		return
	}
	if seen.Peer == "" && seen.LikelyPeer == "" || (f.Root == nil) != (seen.Root == nil) {
		return
	}
	f.Peer, f.LikelyPeer, f.PeerState = seen.Peer, seen.LikelyPeer, seen.PeerState
	if f.Peer != "" && f.Count > seen.Count {
		// It is proven for only some of them.
		f.Peer, f.LikelyPeer = "", seen.Peer
	}
	f.Evidence = append(slices.Clip(f.Evidence), "The peer is the one that the process's watchdog found.")
}
