package incident

import "time"

const (
	// Trouble within maxRelapseGap of the last is the same outage, even if runs succeeded in between.
	// If none did, so is trouble within maxIdleGap.
	maxRelapseGap, maxIdleGap = 15 * time.Minute, 25 * time.Hour
	// An outage of some of a job's runs comes back at random, so a job has to stay well for many times
	// the longest gap so far. Before there is one, the time for which it had been well stands in for it.
	relapseFactor, maxFirstWait = 10, 5 * time.Minute
	// So many troubled runs in a row, over a whole run's length, are an outage of all its runs.
	// The first successes after that mean that it is over.
	totalOutageRuns = 8
)

// Runs tells of the runs that are in no trouble, which the tracker is not told of one by one.
type Runs interface {
	// Successes returns the span of time in which the job's runs have been seen to succeed, or zeros.
	Successes(job string) (from, last time.Time)
	// DueWithin reports whether the job's schedule has a run due within d.
	DueWithin(job string, d time.Duration) bool
	// Scheduled reports whether the job is sure to run again, so that silence proves nothing.
	Scheduled(job string) bool
}

// unknownRuns is for a caller that sees nothing but trouble.
type unknownRuns struct{}

func (unknownRuns) Successes(string) (from, last time.Time) { return from, last }
func (unknownRuns) DueWithin(string, time.Duration) bool    { return false }
func (unknownRuns) Scheduled(string) bool                   { return false }

// A history is what is remembered of a job across its incidents, to tell an outage's end from a pause in it.
type history struct {
	job  string
	open []*Incident
	// transient is set on a job past maxJobs. Its incidents end with their runs.
	transient bool

	troubleAt time.Time
	succeeded bool // since then
	outage
}

// An outage is a job's troubles that have come close after each other.
type outage struct {
	// wellFor is how long the job had been running well, and often, when it began. It is zero once it proves total.
	wellFor time.Duration
	// The longest gaps between its troubles, with a success in between and without.
	relapseGap, idleGap time.Duration
	// streak counts the troubles since the last success, of which the first was at streakAt.
	streak   int
	streakAt time.Time
	// cleared is set once an incident of it has ended, too early.
	cleared bool
}

func (h *history) isStale(now time.Time) bool {
	gap := now.Sub(h.troubleAt)
	return len(h.open) == 0 && (gap > maxIdleGap || h.succeeded && gap > maxRelapseGap)
}

// noteTrouble adds a run that has been in trouble for elapsed to the outage, or begins another.
func (h *history) noteTrouble(runs Runs, elapsed time.Duration, now time.Time) {
	switch gap := now.Sub(h.troubleAt); {
	case !h.succeeded && gap <= maxIdleGap:
		h.idleGap = max(h.idleGap, gap)
	case gap <= maxRelapseGap:
		h.relapseGap, h.streak = max(h.relapseGap, gap), 0
	default:
		h.outage = outage{}
		if from, last := runs.Successes(h.job); now.Sub(last) <= elapsed+maxFirstWait {
			h.wellFor = last.Sub(from)
		}
	}
	if h.streak++; h.streak == 1 {
		h.streakAt = now
	} else if h.streak >= totalOutageRuns && now.Sub(h.streakAt) >= elapsed {
		h.wellFor = 0
	}
}

// relapseWait is how long after its last trouble the outage may yet come back.
func (o *outage) relapseWait() time.Duration {
	return max(min(relapseFactor*o.relapseGap, maxRelapseGap), relapseFactor*min(o.wellFor, maxFirstWait/relapseFactor))
}
