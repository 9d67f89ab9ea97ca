package watchdog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// A missAlarm stands from when a due run is too late until one starts. It is guarded by wd.mu.
type missAlarm struct {
	since, dueAt instant
	count        int
	// spanned is set while every due time that is too late came before the last run's end.
	spanned bool
	// ticking is set under Every, where only the job's own run can be in the way.
	ticking   bool
	incident  *incident.Incident // once it is reported
	blockedBy string
	blocker   *Job // while a run of it is known to be in the way
}

// raise and refresh need c.mu.
func (c *calendar) raise(now moment, dueAt instant) {
	wd := c.job.wd
	_, ticking := c.schedule.(*loop)
	wd.locked(func(now instant) {
		if !c.stopped.Load() {
			c.miss = &missAlarm{since: now, dueAt: dueAt, ticking: ticking}
			wd.missing++
			wd.lastMiss.Store(int64(now))
		}
	})
	c.refresh(now, c.askWhoIsInTheWay)
}

// refresh brings the alarm up to date and then, if there is one, calls f under wd.mu.
func (c *calendar) refresh(now moment, f func(now instant)) {
	c.countMissed(now, 0)
	spanned := false
	if end := c.lastEnd.Load(); end != nil && end.at.After(c.due) {
		spanned = now.wall.Before(next(c.schedule, end.at).Add(c.maxLate))
	}
	c.job.wd.locked(func(now instant) {
		if a := c.miss; a != nil {
			a.count, a.spanned = c.missed, spanned
			f(now)
		}
	})
}

func (c *calendar) isMissing() bool { return c.late.Load() && c.lastStart.Load() == c.seen }

func (c *calendar) remind() {
	c.update(func(now moment) {
		if c.isMissing() {
			c.refresh(now, c.askWhoIsInTheWay)
		}
	})
}

// resume clears the alarm for a start that has come at last.
func (c *calendar) resume(start *runStart) {
	c.late.Store(false)
	c.countMissed(start.at, 1) // The last of them is the one that has started.
	wd := c.job.wd
	wd.locked(func(now instant) {
		a := c.miss
		if a == nil {
			return
		}
		a.count = c.missed
		if note := wd.lastJobOn[start.workers[0].ID]; note.endedAt > a.since {
			a.blockedBy = cmp.Or(a.blockedBy, note.job)
		}
		if a.incident == nil {
			c.reportMissed(nil, nil)
		}
		c.clearMiss("a run has started")
	})
}

// reportMissed raises or repeats the alarm, given the run in the way and its finding. Either may be nil.
func (c *calendar) reportMissed(blocker *run, finding *diagnose.Finding) {
	a, job := c.miss, c.job
	if a == nil {
		return
	}
	if blocker != nil {
		c.setBlocker(blocker.job)
	} else if a.incident != nil {
		c.setBlocker(nil)
	}
	end := cmp.Or(c.lastEnd.Load(), &runEnd{})
	e := c.missEvent(report.Missed)
	e.Finding = finding
	var why string
	var cause *incident.Incident
	switch {
	case a.blocker == job:
		why = "its own last run is still under way"
		if blocker.late != nil {
			cause = blocker.late.incident
		}
	case end.panicked != nil && blocker == nil:
		why, cause = "its last run panicked, and its scheduler may have lost the job with it", end.incident
		e.Finding, e.BlockedBy = withSchedulerFix(end.panicked), ""
	case a.spanned || a.ticking || a.blockedBy == job.name:
		why, cause = "its own last run was still under way", end.incident
		a.blockedBy, e.BlockedBy = job.name, job.name
	case a.blockedBy != "":
		why = fmt.Sprintf("its worker is taken by job %q", a.blockedBy)
	default:
		why = "no watched run is known to be in its way, so check that its scheduler is running"
	}
	e.Summary = fmt.Sprintf("job %q has not started: %s due, the first %s ago; %s", job.name, words.Thousands(a.count), roughly(e.Late), why)

	ownRun := e.BlockedBy == job.name
	switch {
	case a.incident != nil:
	case cause.Open():
		a.incident = cause
	case ownRun:
		a.incident = job.wd.incidents.Hang(job.name, e.Finding, e.Time)
	default:
		a.incident = job.wd.incidents.Absence(job.name, e.Time)
	}
	e.Secondary = ownRun && (a.ticking || a.incident.Gravest() == report.Overrun)
	a.incident.Raise(e)
	job.unwell.Store(true)
}

func withSchedulerFix(panicked *diagnose.Finding) *diagnose.Finding {
	f := *panicked
	f.Fix += "; and recover inside the guard against overlapping runs, or release that guard in a defer"
	return &f
}

// clearMiss needs wd.mu.
func (c *calendar) clearMiss(why string) {
	a, wd := c.miss, c.job.wd
	if a == nil {
		return
	}
	if a.incident != nil {
		e := c.missEvent(report.Resumed)
		e.Summary = fmt.Sprintf("job %q is no longer missing, %s after it was due", c.job.name, roughly(e.Late))
		if a.blockedBy != "" {
			e.Summary += fmt.Sprintf(" and held up by job %q", a.blockedBy)
		}
		e.Summary += ": " + why
		a.incident.Clear(report.Missed, e)
		c.job.unwell.Store(true)
	}
	c.setBlocker(nil)
	c.miss = nil
	if wd.missing--; wd.missing == 0 {
		wd.lastMiss.Store(0)
		wd.lastJobOn = nil
	}
}

func (c *calendar) missEvent(what report.EventType) report.Event {
	a, wd := c.miss, c.job.wd
	return report.Event{Type: what, Time: wd.lockedAt, Count: a.count, BlockedBy: a.blockedBy, Late: wd.instantOf(wd.lockedAt).sub(a.dueAt)}
}

func (c *calendar) setBlocker(job *Job) {
	a := c.miss
	if a.blocker != nil {
		delete(a.blocker.blocks, c)
	}
	if a.blocker, a.blockedBy = job, ""; job != nil {
		if job.blocks == nil {
			job.blocks = map[*calendar]struct{}{}
		}
		job.blocks[c], a.blockedBy = struct{}{}, job.name
	}
}

// describeBlocked names the job that has waited longest behind j, or is empty if none does.
func (j *Job) describeBlocked(now instant) string {
	if len(j.blocks) == 0 {
		return ""
	}
	longest := slices.MinFunc(slices.Collect(maps.Keys(j.blocks)), func(a, b *calendar) int {
		return cmp.Compare(a.miss.dueAt, b.miss.dueAt)
	})
	text := fmt.Sprintf("%s (due %s ago, not started)", longest.job.name, roughly(now.sub(longest.miss.dueAt)))
	if others := len(j.blocks) - 1; others > 0 {
		text += fmt.Sprintf(" and %d more", others)
	}
	return text
}
