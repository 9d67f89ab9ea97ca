package watchdog

import (
	"slices"
	"time"
)

// maxSearched bounds a search of the run table that may be made for each of many jobs.
const maxSearched = 4096

// healthyRuns is the watchdog as an [incident.Runs]. Its methods need wd.mu.
type healthyRuns struct{ wd *Watchdog }

func (h healthyRuns) Successes(name string) (from, last time.Time) {
	if job := h.wd.jobs.find(name); job != nil && job.lastSuccess.Load() != 0 {
		return h.wd.timeOf(job.declared), h.wd.timeOf(instant(job.lastSuccess.Load()))
	}
	return from, last
}

func (h healthyRuns) RunsWithin(name string, d time.Duration) (found bool) {
	job := h.wd.jobs.find(name)
	if job == nil {
		return false
	}
	if s := job.scheduled.Load(); s != nil && s.isDueWithin(d) {
		return true
	}
	inTime := func(r *run) bool { return r.job == job && !r.flags.has(exempt) && (r.late == nil || !r.late.overdue()) }
	h.wd.runs.eachShard(func(s *shard) {
		found = found || slices.ContainsFunc(s.queue[:min(len(s.queue), maxSearched/len(h.wd.runs.shards))], inTime)
	})
	return found
}

func (h healthyRuns) Scheduled(name string) bool {
	job := h.wd.jobs.find(name)
	return job != nil && job.scheduled.Load() != nil
}
