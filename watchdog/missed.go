package watchdog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// A missAlarm stands from when a due run is too late until one starts. It is guarded by wd.mu.
type missAlarm struct {
	since, dueAt instant
	count        int
	incident     *incident.Incident // once it is reported
	// reminderDue is set while a reminder waits for the count to be brought up to date.
	reminderDue bool
	blockedBy   string
	blocker     *Job // while a run of it is known to be in the way
}

// updateMiss follows each comparison that finds the job late.
func (s *scheduledJob) updateMiss(now instant) {
	a, wd := s.miss, s.job.wd
	isNew := a == nil
	if isNew {
		a = &missAlarm{since: now, dueAt: now.add(-s.state.Delay)}
		s.miss = a
		wd.misses.add(now)
	}
	if a.count = s.state.Missed; a.incident != nil {
		a.incident.Recount(report.Missed, a.count, wd.lockedAt)
	}
	if isNew || a.reminderDue {
		a.reminderDue = false
		if blocker := s.blocker(); blocker != nil && blocker.shard.noticeIfHeld(blocker) {
			blocker.request(forMissedRun, now).missed = s
		} else {
			s.reportMissed(nil, nil)
		}
	}
}

// resume clears the alarm for a start that has come at last.
func (s *scheduledJob) resume() {
	a := s.miss
	if a == nil {
		return
	}
	a.count = s.state.Missed
	if last := s.job.wd.misses.lastRunOn[s.recentWorkers()[0].ID]; last.endedAt > a.since {
		a.blockedBy = cmp.Or(a.blockedBy, last.job)
	}
	if a.incident == nil {
		s.reportMissed(nil, nil)
	}
	s.clearMiss("a run has started")
}

// reportMissed raises or repeats the alarm, given the run in the way and its finding. Either may be nil.
func (s *scheduledJob) reportMissed(blocker *run, finding *diagnose.Finding) {
	a, job := s.miss, s.job
	if a == nil {
		return
	}
	if blocker != nil {
		s.setBlocker(blocker.job)
	} else if a.incident != nil {
		s.setBlocker(nil)
	}
	last := cmp.Or(s.lastTrouble.Load(), &trouble{})
	e := s.missEvent(report.Missed)
	e.Finding = finding
	var why string
	var cause *incident.Incident
	switch {
	case blocker != nil && blocker.job == job:
		why, cause = "its own last run is still under way", blocker.late.incident
	case last.panic != nil && blocker == nil:
		why, cause = "its last run panicked, and its scheduler may have lost the job with it", last.incident
		e.Finding, e.BlockedBy = new(*last.panic), ""
		e.Finding.Fix += explain.AfterPanicMissed
	case s.state.Spanned || job.isTicking() || a.blockedBy == job.name:
		why, cause = "its own last run was still under way", last.incident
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
	e.Secondary = ownRun && (job.isTicking() || a.incident.Gravest() == report.Overrun)
	a.incident.Raise(e)
	job.unwell.Store(true)
}

func (s *scheduledJob) clearMiss(why string) {
	a := s.miss
	if a == nil {
		return
	}
	if a.incident != nil {
		e := s.missEvent(report.Resumed)
		e.Summary = fmt.Sprintf("job %q is no longer missing, %s after it was due", s.job.name, roughly(e.Late))
		if a.blockedBy == s.job.name {
			e.Summary += " and held up by its own last run"
		} else if a.blockedBy != "" {
			e.Summary += fmt.Sprintf(" and held up by job %q", a.blockedBy)
		}
		e.Summary += ": " + why
		a.incident.Clear(report.Missed, e)
		s.job.unwell.Store(true)
	}
	s.setBlocker(nil)
	s.miss = nil
	s.job.wd.misses.remove()
}

func (s *scheduledJob) missEvent(what report.EventType) report.Event {
	a, wd := s.miss, s.job.wd
	return report.Event{Type: what, Time: wd.lockedAt, Count: a.count, BlockedBy: a.blockedBy, Late: wd.instantOf(wd.lockedAt).sub(a.dueAt)}
}

func (s *scheduledJob) setBlocker(job *Job) {
	a := s.miss
	if a.blocker != nil {
		delete(a.blocker.blocks, s)
	}
	if a.blocker, a.blockedBy = job, ""; job != nil {
		if job.blocks == nil {
			job.blocks = map[*scheduledJob]struct{}{}
		}
		job.blocks[s], a.blockedBy = struct{}{}, job.name
	}
}

// describeBlocked names the job that has waited longest behind j, or is empty if none does.
func (j *Job) describeBlocked(now instant) string {
	if len(j.blocks) == 0 {
		return ""
	}
	longest := slices.MinFunc(slices.Collect(maps.Keys(j.blocks)), func(a, b *scheduledJob) int {
		return cmp.Compare(a.miss.dueAt, b.miss.dueAt)
	})
	text := fmt.Sprintf("%s (due %s ago, not started)", longest.job.name, roughly(now.sub(longest.miss.dueAt)))
	if others := len(j.blocks) - 1; others > 0 {
		text += fmt.Sprintf(" and %d more", others)
	}
	return text
}
