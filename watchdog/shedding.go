package watchdog

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// minFreedAge is the least time for which freed runs count with no run coming after them.
const minFreedAge = 2 * time.Second

// A breaker refuses a job's new runs while too many are overdue.
type breaker struct {
	// counted is hung and freed together, so that a healthy job's runs need no lock.
	counted atomic.Int64

	// Guarded by wd.mu.
	// hung counts the runs under way that have broken a stated limit since the job was last reopened.
	// freed counts those that were then cut short, while no run has succeeded since they began.
	hung, freed int
	reopenings  int
	trialAt     instant
	trialGap    time.Duration
	// incident is set while there is a shedding alarm, which spec raised.
	incident *incident.Incident
	spec     *Spec
	refused  int
}

// tripped needs wd.mu. One freed run is no outage, whatever the spec says.
func (b *breaker) tripped(spec *Spec) bool {
	return spec.MaxOverdue > 0 && (b.hung >= spec.MaxOverdue || b.hung+b.freed >= max(spec.MaxOverdue, 2))
}

// admit reports whether r may start, as an ordinary run or as a trial.
func (j *Job) admit(r *run, retry bool) bool {
	b := &j.breaker
	if b.counted.Load() < int64(r.spec.MaxOverdue) {
		return true
	}
	admitted := false
	j.wd.locked(func(now instant) {
		j.expireFreed(now)
		switch {
		case !b.tripped(r.spec), retry && b.hung < r.spec.MaxOverdue:
			admitted = true
		case now >= b.trialAt:
			admitted, r.trial, b.trialAt = true, true, now.add(b.trialGap)
		default:
			j.refuse(r.spec)
		}
	})
	return admitted
}

func (j *Job) refuse(spec *Spec) {
	b := &j.breaker
	if j.closed {
		return
	}
	if b.refused++; b.incident != nil {
		b.incident.Recount(report.Shedding, b.refused, j.wd.lockedAt)
		return
	}
	b.incident, b.spec = j.wd.incidents.Hang(j.name, nil, j.wd.lockedAt), spec
	j.unwell.Store(true)
	j.reportShedding()
}

func (j *Job) reportShedding() {
	b := &j.breaker
	if j.expireFreed(j.wd.instantOf(j.wd.lockedAt)); b.incident == nil {
		return
	}
	b.incident.Raise(report.Event{
		Type: report.Shedding, Time: j.wd.lockedAt, Count: b.refused,
		Summary: fmt.Sprintf("job %q is refusing new runs after %s: %s refused so far",
			j.name, words.Plural(b.hung+b.freed, "overdue run"), words.Thousands(b.refused)),
	})
}

func (j *Job) countAgainstBreaker(r *run, now instant) {
	b := &j.breaker
	if r.late.breakerEpoch != 0 || r.spec.MaxOverdue <= 0 {
		return
	}
	j.expireFreed(now)
	r.late.breakerEpoch, b.trialGap = b.reopenings+1, cmp.Or(max(r.spec.Deadline, 0), r.spec.MaxSilence)
	if !b.tripped(r.spec) {
		b.trialAt = now.add(b.trialGap)
	}
	j.setBreaker(b.hung+1, b.freed)
}

func (j *Job) discountFromBreaker(r *run, cutShort bool) {
	b := &j.breaker
	if r.late.breakerEpoch == b.reopenings+1 {
		freed := b.freed
		if cutShort && instant(j.lastSuccess.Load()) <= r.start {
			freed++
		}
		j.setBreaker(b.hung-1, freed)
	}
	r.late.breakerEpoch = 0
}

// expireFreed forgets an outage that is old news: no run has come for a trial for a while.
func (j *Job) expireFreed(now instant) {
	if b := &j.breaker; b.freed > 0 && b.hung == 0 && now > b.trialAt.add(max(2*b.trialGap, minFreedAge)) {
		j.setBreaker(0, 0)
	}
}

// reopen follows a trial that ended in time: the runs that still hang no longer count.
func (j *Job) reopen(instant) {
	j.breaker.reopenings++
	j.setBreaker(0, 0)
}

func (j *Job) setBreaker(hung, freed int) {
	b := &j.breaker
	b.hung, b.freed = hung, freed
	b.counted.Store(int64(hung + freed))
	if b.incident != nil && !b.tripped(b.spec) {
		j.clearShedding("it accepts runs again")
	}
}

func (j *Job) clearShedding(why string) {
	b := &j.breaker
	if b.incident == nil {
		return
	}
	b.incident.Clear(report.Shedding, report.Event{
		Type: report.Resumed, Time: j.wd.lockedAt, Count: b.refused,
		Summary: fmt.Sprintf("job %q is no longer shedding, after refusing %s: %s", j.name, words.Plural(b.refused, "run"), why),
	})
	b.incident, b.refused = nil, 0
	j.unwell.Store(true)
}
