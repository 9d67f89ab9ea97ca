// Package breaker decides when a job refuses new runs because too many are overdue, and when it
// lets a trial run through. It has no clock and no lock, and imports only the standard library.
package breaker

import (
	"sync/atomic"
	"time"
)

// minFreedAge is the least time for which freed runs count with no run coming after them.
const minFreedAge = 2 * time.Second

// A Breaker counts one job's overdue runs. Its zero value is ready. Only IsBelow is safe for concurrent use.
// Each method's limit is the count at which it trips, or zero for none.
type Breaker struct {
	// hung counts the overdue runs under way since the last Reset.
	// freed counts those that were then cut short, while no run has succeeded.
	hung, freed int
	count       atomic.Int64 // of both
	resets      int
	trialAt     time.Time
	trialGap    time.Duration
}

// A Ticket is held by a run that is counted. The zero Ticket is that of one that is not.
type Ticket int

// A Decision says whether a run may start.
type Decision uint8

// The decisions.
const (
	Admit Decision = iota
	Trial
	Refuse
)

// IsBelow reports that a run is sure to be admitted.
func (b *Breaker) IsBelow(limit int) bool { return b.Count() < limit }

// Count is how many runs are held against the job.
func (b *Breaker) Count() int { return int(b.count.Load()) }

// Tripped reports whether the job is refusing runs. One freed run is no outage, whatever the limit.
func (b *Breaker) Tripped(limit int, now time.Time) bool {
	if b.hung == 0 && b.freed > 0 && now.Sub(b.trialAt) > max(2*b.trialGap, minFreedAge) {
		b.set(0, 0) // No run has come for a trial for a while, so the outage may be long over.
	}
	return limit > 0 && (b.hung >= limit || b.Count() >= max(limit, 2))
}

// Decide is asked about each new run. A retry is refused only for runs that still hang.
func (b *Breaker) Decide(limit int, retry bool, now time.Time) Decision {
	switch {
	case !b.Tripped(limit, now), retry && b.hung < limit:
		return Admit
	case now.Before(b.trialAt):
		return Refuse
	}
	b.trialAt = now.Add(b.trialGap)
	return Trial
}

// Add counts a run that has become overdue. Trials are then trialGap apart.
func (b *Breaker) Add(limit int, trialGap time.Duration, now time.Time) Ticket {
	if !b.Tripped(limit, now) {
		b.trialAt = now.Add(trialGap)
	}
	b.trialGap = trialGap
	b.set(b.hung+1, b.freed)
	return Ticket(b.resets + 1)
}

// Remove says that a run no longer hangs. If it was freed, it goes on counting until Succeeded.
func (b *Breaker) Remove(t Ticket, freed bool) {
	switch {
	case t != Ticket(b.resets+1):
	case freed:
		b.set(b.hung-1, b.freed+1)
	default:
		b.set(b.hung-1, b.freed)
	}
}

// Succeeded says that a run has, so that freed runs no longer count.
func (b *Breaker) Succeeded() { b.set(b.hung, 0) }

// Reset follows a trial that ended in time: the runs that still hang no longer count either.
func (b *Breaker) Reset() {
	b.resets++
	b.set(0, 0)
}

func (b *Breaker) set(hung, freed int) {
	b.hung, b.freed = hung, freed
	b.count.Store(int64(hung + freed))
}
