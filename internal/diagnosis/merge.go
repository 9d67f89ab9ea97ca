package diagnosis

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/explain"
)

// maxIDs is how many goroutines a finding names.
const maxIDs = 10

// Fold makes one finding of several that wait in the same way. Counts add up, the one that has
// waited longest speaks for the rest, and a peer is kept only if it is everyone's.
func Fold(findings []*diagnose.Finding) diagnose.Finding {
	if len(findings) == 0 {
		return diagnose.Finding{}
	}
	first := slices.MinFunc(findings, func(a, b *diagnose.Finding) int {
		if a == b {
			return 0
		}
		return cmp.Or(trueFirst(isStuck(a), isStuck(b)), cmp.Compare(b.WaitSeconds, a.WaitSeconds), trueFirst(!a.WaitApproximate, !b.WaitApproximate),
			slices.Compare(a.Evidence, b.Evidence), cmp.Compare(a.PeerState, b.PeerState))
	})
	folded := *first
	folded.Count, folded.Goroutines, folded.Sources = 0, nil, nil
	peer, everyones, sure := cmp.Or(first.Peer, first.LikelyPeer), true, true
	named := map[string]bool{}
	for _, f := range findings {
		folded.Count += f.Count
		folded.TooYoung = folded.TooYoung || f.TooYoung && folded.Verdict == diagnose.Waiting
		if f.WaitSeconds > folded.WaitSeconds {
			folded.WaitSeconds, folded.WaitApproximate = f.WaitSeconds, f.WaitApproximate
		}
		folded.Goroutines = append(folded.Goroutines, f.Goroutines...)
		everyones, sure = everyones && cmp.Or(f.Peer, f.LikelyPeer) == peer, sure && f.Peer != ""
		for _, source := range f.Sources {
			if !named[source] {
				named[source], folded.Sources = true, append(folded.Sources, source)
			}
		}
	}
	slices.Sort(folded.Goroutines)
	folded.Goroutines = slices.Compact(folded.Goroutines)
	folded.Goroutines = slices.Clone(folded.Goroutines[:min(maxIDs, len(folded.Goroutines))])
	switch {
	case !everyones:
		forgetPeer(&folded)
	case !sure:
		setPeer(&folded, peer, false)
	}
	if folded.Peer != first.Peer || folded.LikelyPeer != first.LikelyPeer {
		folded.Summary = explain.Summary(&folded)
	}
	return folded
}

// Merge combines the results of several processes, where names[i] names results[i]. A finding's
// Sources are the processes that have it; one that comes with Sources keeps them.
func Merge(names []string, results []Result) Result {
	type key struct {
		Key
		verdict diagnose.Verdict
	}
	var (
		merged Result
		alike  [][]*diagnose.Finding
		index  = map[key]int{}
	)
	for i, result := range results {
		merged.Plumbing += result.Plumbing
		for _, f := range result.Findings {
			if len(f.Sources) == 0 {
				f.Sources = names[i : i+1]
			}
			k := key{KeyOf(&f), f.Verdict}
			n, known := index[k]
			if !known {
				n, index[k], alike = len(alike), len(alike), append(alike, nil)
			}
			alike[n] = append(alike[n], &f)
		}
	}
	merged.Findings = make([]diagnose.Finding, len(alike))
	for i, findings := range alike {
		f := Fold(findings)
		if len(f.Sources) > 1 {
			f.Goroutines = nil // an id means nothing without its process
		}
		merged.Findings[i] = f
	}
	Sort(merged.Findings)
	return merged
}
