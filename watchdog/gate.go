package watchdog

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/report"
)

// allClearGap is the shortest time between two ends of a job's shedding, so that a job at the brink
// does not flood the log.
const allClearGap = time.Second

// A gate refuses a job's new runs while too many are overdue.
type gate struct {
	// overdue counts the runs that have broken a stated limit since the job was last reopened.
	overdue atomic.Int64

	// Guarded by wd.mu.
	reopenings int
	trialAt    instant
	clearAt    instant // the earliest time for the next all-clear
	alarm      *shedAlarm
}

type shedAlarm struct {
	standingAlarm
	refused  int
	clearing *time.Timer
}

// A standingAlarm is one that repeats until its all-clear: missed runs, or shedding.
type standingAlarm struct {
	id       string
	since    instant
	reminder *time.Timer
	gap      backoff
}

func (a *standingAlarm) remindWith(wd *Watchdog, remind func(now instant)) {
	a.reminder = wd.after(a.gap.nextReminder(), func(now instant) {
		if a.reminder != nil {
			remind(now)
			a.remindWith(wd, remind)
		}
	})
}

func (a *standingAlarm) silence() {
	a.reminder.Stop()
	a.reminder = nil
}

func (g *gate) shut(spec *Spec) bool {
	return spec.MaxOverdue > 0 && g.overdue.Load() >= int64(spec.MaxOverdue)
}

// admit reports whether r may start, as an ordinary run or as a trial.
func (j *Job) admit(r *run) bool {
	g := &j.gate
	if !g.shut(r.spec) {
		return true
	}
	admitted := false
	j.wd.locked(func(now instant) {
		switch {
		case !g.shut(r.spec):
			admitted = true
		case now >= g.trialAt:
			admitted, r.trial, g.trialAt = true, true, now.add(r.trialGap())
		default:
			j.refuse(now)
		}
	})
	return admitted
}

func (r *run) trialGap() time.Duration {
	if r.limit.source == bySpec {
		return r.limit.length
	}
	return cmp.Or(max(r.spec.MaxSilence, 0), r.limit.length)
}

func (j *Job) refuse(now instant) {
	if j.closed {
		return
	}
	if a := j.gate.alarm; a != nil {
		a.refused++
		return
	}
	a := &shedAlarm{standingAlarm: standingAlarm{id: newIncidentID(), since: now}, refused: 1}
	j.gate.alarm = a
	tell := func(now instant) {
		j.wd.outbox.post(report.Event{
			Type: report.Shedding, Incident: a.id, Job: j.name, Count: a.refused, Reminder: now != a.since,
			Summary: fmt.Sprintf("job %q is refusing new runs because %d are overdue: %d refused so far", j.name, j.overdue, a.refused),
		})
	}
	tell(now)
	a.remindWith(j.wd, tell)
}

func (j *Job) countAgainstGate(r *run, now instant) {
	g, t := &j.gate, r.trouble
	if t.gateEpoch != 0 {
		return
	}
	t.gateEpoch = g.reopenings + 1
	wasShut := g.shut(r.spec)
	g.overdue.Add(1)
	if !wasShut {
		g.trialAt = now.add(r.trialGap())
	}
}

func (j *Job) discountFromGate(t *trouble, now instant) {
	if t.gateEpoch == j.gate.reopenings+1 {
		j.gate.overdue.Add(-1)
		j.reviewShedding(now)
	}
	t.gateEpoch = 0
}

// reopen follows a trial that ended in time: the runs that still hang no longer count.
func (j *Job) reopen(now instant) {
	j.gate.reopenings++
	j.gate.overdue.Store(0)
	j.reviewShedding(now)
}

func (j *Job) reviewShedding(now instant) {
	a := j.gate.alarm
	if a == nil || a.clearing != nil || j.gate.shut(j.spec.Load()) {
		return
	}
	if wait := j.gate.clearAt.sub(now); wait > 0 {
		a.clearing = j.wd.after(wait, func(now instant) {
			a.clearing = nil
			j.reviewShedding(now)
		})
		return
	}
	j.gate.clearAt = now.add(allClearGap)
	j.clearShedding("it accepts runs again")
}

func (j *Job) clearShedding(why string) {
	a := j.gate.alarm
	if a == nil {
		return
	}
	j.gate.alarm = nil
	a.silence()
	j.wd.outbox.post(report.Event{
		Type: report.Resumed, Incident: a.id, Job: j.name, Count: a.refused,
		Summary: fmt.Sprintf("job %q is no longer shedding, after refusing %d runs: %s", j.name, a.refused, why),
	})
}
