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
	"github.com/stuckdump/stuckdump/internal/panics"
)

const (
	// maxExamined is how many runs one capture examines one by one. Past that, it examines a sample.
	maxExamined = 1024
	// So does one of a flood, which is more than floodSize runs in each capture, once that has lasted floodTime.
	floodSize, floodTime = 64, 10 * time.Second
	sampleSize           = 8
	// A sample also serves the runs that come after it, for longer on a host so starved that it was slow to take.
	minSampleLife, maxSampleLife, sampleLifeFactor = 2 * time.Second, 30 * time.Second, 10
	// samplePatience is the extra time that the few runs of a sample wait, since the rest depend on them.
	samplePatience = 3 * time.Second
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

// thin leaves among the subjects only a few of each stackGroup, and none of one that has a recent
// sample. The rest become followers. A reset is never made on a sample's word.
func (c *batchCapture) thin() {
	maps.DeleteFunc(c.samples, func(_ stackGroup, s sample) bool { return c.began > s.until })
	goroutines := make([]capture.Goroutine, 0, len(c.subjects))
	for _, s := range c.subjects {
		if s.missed == nil && !s.facts.Abort {
			goroutines = append(goroutines, s.run.goroutine)
		}
	}
	var digests map[uint64]uint64
	// If this fails, every run is examined, by a capture that reports its own failures.
	_ = panics.CatchError(func() (err error) {
		digests, err = capture.DigestStacks(context.Background(), goroutines)
		return err
	})

	examined := map[stackGroup]int{}
	c.subjects = slices.DeleteFunc(c.subjects, func(s subject) bool {
		digest, read := digests[s.facts.Goroutine]
		if !read || s.missed != nil || s.facts.Abort {
			return false
		}
		group := stackGroup{s.run.job, digest}
		if _, known := c.samples[group]; known || examined[group] == sampleSize {
			c.followers[group] = append(c.followers[group], s.look)
			return true
		}
		examined[group]++
		c.sampled[s.run] = group
		return false
	})
}

// noteSamples makes a sample of each group's examined runs.
func (c *batchCapture) noteSamples(findingOf func(*run) *diagnose.Finding) {
	found := map[stackGroup][]*diagnose.Finding{}
	for r, group := range c.sampled {
		if f := findingOf(r); f != nil {
			found[group] = append(found[group], f)
		}
	}
	now := c.wd.now()
	until := now.add(min(max(sampleLifeFactor*now.sub(c.began), minSampleLife), maxSampleLife))
	for group, findings := range found {
		c.samples[group] = sample{generalise(findings), until}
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
	f.Evidence = append(slices.Clip(f.Evidence), "So many runs are overdue that this is the diagnosis of others of the job that have the very same stack.")
	return &f
}

// awaitSamples gives more time to the runs that others depend on. It needs wd.mu.
func (c *batchCapture) awaitSamples() {
	for _, s := range c.subjects {
		if len(c.followers[c.sampled[s.run]]) > 0 && s.look.urgency != final {
			s.look.expireAt = s.look.expireAt.add(samplePatience)
		}
	}
}

// serveFollowers needs wd.mu. Each was blocked in its run when its stack was read, if that run is still there.
func (c *batchCapture) serveFollowers() {
	for group, looks := range c.followers {
		if s, known := c.samples[group]; known {
			for _, l := range looks {
				c.give(l, diagnosis.RunFinding{Finding: s.finding})
			}
		}
	}
}
