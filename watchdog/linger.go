package watchdog

import "time"

const (
	// minCrowd is how many more of a job's runs must be in doubt for an empty incident to stay open.
	minCrowd = 4
	// An empty incident that no run has joined for lingerTime is over.
	lingerTime = 500 * time.Millisecond
)

// linger reports whether an empty incident should stay open for the runs that are about to join it.
// Runs that return as soon as they are overdue would otherwise be an incident each.
func (wd *Watchdog) linger(inc *incident) bool {
	job := inc.job
	inc.crowded = inc.crowded || job.suspects >= minCrowd
	if !inc.crowded || job.suspects == 0 {
		return false
	}
	if _, waiting := job.lingering[inc]; waiting {
		return true
	}
	if !inc.grown {
		return false
	}
	if job.lingering == nil {
		job.lingering = map[*incident]struct{}{}
	}
	job.lingering[inc], inc.grown = struct{}{}, false
	wd.after(lingerTime, func(instant) {
		if _, waiting := job.lingering[inc]; waiting {
			delete(job.lingering, inc)
			wd.stir(inc)
		}
	})
	return true
}

// dropSuspect follows a noticed run's first alarm, or its return with none.
func (wd *Watchdog) dropSuspect(job *Job) {
	if job.suspects--; job.suspects == 0 {
		for inc := range job.lingering {
			wd.stir(inc)
		}
	}
}
