package watchdog

import (
	"cmp"
	"fmt"

	"github.com/stuckdump/stuckdump/internal/breaker"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// A shedAlarm stands from a job's first refusal of a run until it accepts them again. It is guarded by wd.mu.
type shedAlarm struct {
	incident *incident.Incident
	limit    int // the MaxOverdue that raised it
	refused  int
}

// admit reports whether r may start, as an ordinary run or as a trial.
func (j *Job) admit(r *run, retry bool) bool {
	limit := r.spec.MaxOverdue
	if j.breaker.IsBelow(limit) {
		return true
	}
	var decision breaker.Decision
	j.wd.locked(func(instant) {
		j.reviewShedding()
		if decision = j.breaker.Decide(limit, retry, j.wd.lockedAt); decision == breaker.Refuse && !j.closed {
			j.countRefusal(limit)
		}
	})
	if decision == breaker.Trial {
		r.flags.set(trial)
	}
	return decision != breaker.Refuse
}

func (j *Job) countRefusal(limit int) {
	if a := j.shed; a != nil {
		a.refused++
		a.incident.Recount(report.Shedding, a.refused, j.wd.lockedAt)
		return
	}
	j.shed = &shedAlarm{j.wd.incidents.Hang(j.name, nil, j.wd.lockedAt), limit, 1}
	j.unwell.Store(true)
	j.reportShedding()
}

func (j *Job) reportShedding() {
	if j.reviewShedding(); j.shed == nil {
		return
	}
	j.shed.incident.Raise(report.Event{
		Type: report.Shedding, Time: j.wd.lockedAt, Count: j.shed.refused,
		Summary: fmt.Sprintf("job %q is refusing new runs after %s: %s refused so far",
			j.name, words.Plural(j.breaker.Count(), "overdue run"), words.Thousands(j.shed.refused)),
	})
}

// reviewShedding clears the alarm if the breaker is no longer tripped.
func (j *Job) reviewShedding() {
	if j.shed != nil && !j.breaker.Tripped(j.shed.limit, j.wd.lockedAt) {
		j.clearShedding("it accepts runs again")
	}
}

func (j *Job) clearShedding(why string) {
	if j.shed == nil {
		return
	}
	j.shed.incident.Clear(report.Shedding, report.Event{
		Type: report.Resumed, Time: j.wd.lockedAt, Count: j.shed.refused,
		Summary: fmt.Sprintf("job %q is no longer shedding, after refusing %s: %s", j.name, words.Plural(j.shed.refused, "run"), why),
	})
	j.shed = nil
	j.unwell.Store(true)
}

// addToBreaker counts a run that has broken a stated limit.
func (r *run) addToBreaker() {
	if spec := r.spec; r.late.ticket == 0 && spec.MaxOverdue > 0 {
		r.late.ticket = r.job.breaker.Add(spec.MaxOverdue, cmp.Or(max(spec.Deadline, 0), spec.MaxSilence), r.job.wd.lockedAt)
	}
}

// removeFromBreaker leaves a run that was cut short in the count, unless another has succeeded since it began.
func (r *run) removeFromBreaker(cutShort bool) {
	r.job.breaker.Remove(r.late.ticket, cutShort && instant(r.job.lastSuccess.Load()) <= r.start)
	r.late.ticket = 0
	r.job.reviewShedding()
}

// reopen follows a trial that ended in time.
func (j *Job) reopen(instant) {
	j.breaker.Reset()
	j.reviewShedding()
}
