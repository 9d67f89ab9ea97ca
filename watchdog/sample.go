package watchdog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/internal/panics"
)

const (
	// maxExamined is how many runs one capture examines one by one. Past that, or if the budget is low, it examines a sample.
	maxExamined = 1024
	sampleSize  = 8
	// A sample also serves the runs that come after it, for longer on a host so starved that it was slow to take.
	minSampleLife, maxSampleLife, sampleLifeFactor = 2 * time.Second, 30 * time.Second, 10
	// sampleTimeout is the extra time that the few runs of a sample wait, since the rest depend on them.
	sampleTimeout = 3 * time.Second
)

// A stackGroup is the runs of a job that are blocked in the very same calls.
type stackGroup struct {
	job    *Job
	digest uint64
}

// A sample is the diagnosis of a stackGroup, for its runs that are not examined.
type sample struct {
	finding *diagnose.Finding
	until   instant
}

// A sampling is how one batch is divided.
type sampling struct {
	samples    map[stackGroup]sample
	examined   map[stackGroup][]subject
	unexamined map[stackGroup][]*request
}

// chooseSamples leaves among the subjects only a few of each stackGroup, and none of one that has a
// recent sample. A run that may be reset is always examined.
func (b *batch) chooseSamples() {
	sampling := b.sampling
	sampling.examined, sampling.unexamined = map[stackGroup][]subject{}, map[stackGroup][]*request{}
	maps.DeleteFunc(sampling.samples, func(_ stackGroup, s sample) bool { return b.began > s.until })
	var digests map[uint64]uint64
	// If this fails, every run is examined, by a capture that reports its own failures.
	_ = panics.Catch(func() { digests, _ = capture.DigestStacks(context.Background(), goroutinesOf(b.subjects)) })

	b.subjects = slices.DeleteFunc(b.subjects, func(s subject) bool {
		digest, read := digests[s.facts.Goroutine]
		if !read || s.purpose == forReset {
			return false
		}
		group := stackGroup{s.run.job, digest}
		if _, known := sampling.samples[group]; known || len(sampling.examined[group]) == sampleSize {
			sampling.unexamined[group] = append(sampling.unexamined[group], s.request)
			return true
		}
		sampling.examined[group] = append(sampling.examined[group], s)
		return false
	})
	b.wd.locked(func(instant) {
		sampling.share()
		for group := range sampling.unexamined {
			for _, s := range sampling.examined[group] {
				if s.purpose != forShutdown {
					s.expireAt = s.expireAt.add(sampleTimeout)
				}
			}
		}
	})
}

// note makes a sample of each group's examined runs.
func (s *sampling) note(found map[*run]diagnosis.RunFinding, began, now instant) {
	until := now.add(min(max(sampleLifeFactor*now.sub(began), minSampleLife), maxSampleLife))
	for group, subjects := range s.examined {
		var findings []*diagnose.Finding
		for _, examined := range subjects {
			if r := examined.run; found[r].Finding != nil && r.shard.holds(r) {
				findings = append(findings, found[r].Finding)
			}
		}
		if len(findings) > 0 {
			s.samples[group] = sample{generalise(findings), until}
		}
	}
}

// share gives the unexamined runs their group's sample. It needs wd.mu.
func (s *sampling) share() {
	for group, requests := range s.unexamined {
		if sample, known := s.samples[group]; known {
			for _, req := range requests {
				req.record(result{finding: sample.finding})
			}
		}
	}
}

// generalise makes the finding for a run that has the stack of these. What was proven of them is only likely of it.
func generalise(findings []*diagnose.Finding) *diagnose.Finding {
	alike := map[diagnosis.Key][]*diagnose.Finding{}
	var commonest []*diagnose.Finding
	for _, f := range findings {
		key := diagnosis.KeyOf(f)
		if alike[key] = append(alike[key], f); len(alike[key]) > len(commonest) {
			commonest = alike[key]
		}
	}
	unexamined := *commonest[0]
	unexamined.Peer, unexamined.LikelyPeer = "", cmp.Or(unexamined.Peer, unexamined.LikelyPeer)
	f := diagnosis.Fold(append(commonest, &unexamined))
	f.Count, f.Goroutines, f.Local, f.NeverEnds, f.TimesOutInSeconds = 1, nil, "", false, 0
	if f.Root != nil {
		f.Root = new(*f.Root)
		f.Root.Inferred = true
	}
	return withEvidence(&f, explain.FromOtherRuns)
}
