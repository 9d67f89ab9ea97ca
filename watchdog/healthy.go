package watchdog

import (
	"time"
)

// healthyRuns is the watchdog as an [incident.Runs]. Its methods need wd.mu.
type healthyRuns struct{ wd *Watchdog }

func (h healthyRuns) Successes(name string) (from, last time.Time) {
	if job := h.wd.jobs.find(name); job != nil && job.lastSuccess.Load() != 0 {
		return h.wd.timeOf(job.declared), h.wd.timeOf(instant(job.lastSuccess.Load()))
	}
	return from, last
}

func (h healthyRuns) DueWithin(name string, d time.Duration) bool {
	job := h.wd.jobs.find(name)
	if job == nil {
		return false
	}
	s := job.scheduled.Load()
	return s != nil && s.isDueWithin(d)
}

func (h healthyRuns) Scheduled(name string) bool {
	job := h.wd.jobs.find(name)
	return job != nil && job.scheduled.Load() != nil
}
