package watchdog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stuckdump/stuckdump/report"
)

// A missAlarm stands from when a due run is too late until one starts.
type missAlarm struct {
	standingAlarm
	dueAt     instant
	count     int
	told      bool
	blockedBy string
	blocker   *Job // while a run of it is known to be in the way
}

func (c *calendar) raise(count int, dueAt instant) {
	wd := c.job.wd
	wd.locked(func(now instant) {
		if c.stopped.Load() {
			return
		}
		c.miss = &missAlarm{standingAlarm: standingAlarm{id: newIncidentID(), since: now}, dueAt: dueAt, count: count}
		c.miss.remindWith(wd, func(instant) { go c.remind() })
		wd.missing++
		wd.lastMiss.Store(int64(now))
		wd.askWhoIsInTheWay(c, now)
	})
}

func (c *calendar) remind() {
	c.reckon(func(now moment) {
		if !c.late.Load() || c.lastStart.Load() != c.seen {
			return
		}
		more := c.countDues(now)
		c.job.wd.locked(func(now instant) {
			if c.miss != nil {
				c.miss.count += more
				c.job.wd.askWhoIsInTheWay(c, now)
			}
		})
	})
}

// resume gives the all-clear for a start that has come at last.
func (c *calendar) resume(start *runStart) {
	c.late.Store(false)
	more := c.countDues(start.at)
	wd := c.job.wd
	wd.locked(func(instant) {
		if a := c.miss; a != nil {
			a.count += max(more-1, 0) // the last of them is the one that has started
			if note := wd.lastJobOn[start.workers[0]]; note.endedAt > a.since {
				a.blockedBy = cmp.Or(a.blockedBy, note.job)
			}
			if !a.told {
				c.reportMissed(&request{})
			}
			c.clearMiss("a run has started")
		}
	})
}

// reportMissed needs wd.mu.
func (c *calendar) reportMissed(q *request) {
	a := c.miss
	if a == nil {
		return
	}
	if q.run != nil {
		c.setBlocker(q.run.job)
	} else if a.told {
		c.setBlocker(nil)
	}
	event := c.missEvent(report.Missed)
	event.Reminder, a.told = a.told, true
	event.Summary = fmt.Sprintf("job %q has not started: %d due, the first %v ago", c.job.name, a.count, rounded(event.Late))
	switch a.blockedBy {
	case "":
		event.Summary += "; no watched run is known to be in its way, so check that its scheduler is running"
	case c.job.name:
		event.Summary += "; its own last run is still under way"
	default:
		event.Summary += fmt.Sprintf("; its worker is taken by job %q", a.blockedBy)
	}
	if event.Finding = q.seen.Finding; event.Finding != nil {
		event.Summary += ": " + event.Finding.Summary
	}
	c.job.wd.outbox.post(event)
}

// clearMiss needs wd.mu.
func (c *calendar) clearMiss(why string) {
	a, wd := c.miss, c.job.wd
	if a == nil {
		return
	}
	if a.told {
		event := c.missEvent(report.Resumed)
		event.Summary = fmt.Sprintf("job %q is no longer missing, %v after it was due", c.job.name, rounded(event.Late))
		if a.blockedBy != "" {
			event.Summary += fmt.Sprintf(" and held up by job %q", a.blockedBy)
		}
		event.Summary += ": " + why
		wd.outbox.post(event)
	}
	a.silence()
	c.setBlocker(nil)
	c.miss = nil
	if wd.missing--; wd.missing == 0 {
		wd.lastMiss.Store(0)
		wd.lastJobOn = nil
	}
}

func (c *calendar) missEvent(what report.EventType) report.Event {
	a := c.miss
	return report.Event{
		Type: what, Incident: a.id, Job: c.job.name, Count: a.count,
		BlockedBy: a.blockedBy, Late: c.job.wd.now().sub(a.dueAt),
	}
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
	text := fmt.Sprintf("%s (due %v ago, not started)", longest.job.name, rounded(now.sub(longest.miss.dueAt)))
	if others := len(j.blocks) - 1; others > 0 {
		text += fmt.Sprintf(" and %d more", others)
	}
	return text
}
