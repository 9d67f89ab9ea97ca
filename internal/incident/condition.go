package incident

import (
	"fmt"
	"time"

	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// A condition is a job's missing its due runs, or refusing new ones. It may come and go in one incident.
type condition struct {
	active bool
	// earlier counts the runs of the times before this one, and reported what the alerts have said in all.
	earlier, current, reported int
	latest                     report.Event
}

var verbs = map[report.EventType]string{report.Missed: "missed", report.Shedding: "refused"}

func (c *condition) total() int { return c.earlier + c.current }

func (inc *Incident) condition(t report.EventType) *condition {
	if t == report.Missed {
		return &inc.missed
	}
	return &inc.refused
}

// Raise reports a Missed or a Shedding, or repeats it. Its Count is that of the runs since the
// condition began. The incident stays open until Clear.
func (inc *Incident) Raise(e report.Event) {
	c := inc.condition(e.Type)
	if !c.active {
		inc.noteTrouble(e)
	}
	c.active, c.current, c.latest = true, e.Count, e
	e.Count, e.Reminder = c.total(), c.reported > 0
	c.reported = e.Count
	inc.Report(e)
}

// Recount brings the count of a raised condition up to date, with no alert.
func (inc *Incident) Recount(t report.EventType, count int, now time.Time) {
	if c := inc.condition(t); count > c.current {
		c.current, inc.updated = count, now
	}
}

// Clear ends a raised condition. The Resumed is sent when nothing else keeps the incident open.
func (inc *Incident) Clear(t report.EventType, resumed report.Event) {
	c := inc.condition(t)
	c.active, c.earlier, c.current = false, c.earlier+resumed.Count, 0
	resumed.Count = c.total()
	inc.allClear, inc.successAt = resumed, time.Time{}
	inc.wake(resumed.Time)
}

// reportTotals sends the counts that have grown since their last alert, but for one that the all-clear has.
func (inc *Incident) reportTotals(now time.Time, inAllClear int) {
	for _, c := range []*condition{&inc.missed, &inc.refused} {
		if e := c.latest; c.total() > c.reported && c.total() != inAllClear {
			e.Time, e.Count, e.Reminder, e.Secondary, c.reported = now, c.total(), true, true, c.total()
			e.Summary = fmt.Sprintf("job %q %s %s in all", inc.Job(), verbs[e.Type], words.Plural(e.Count, "run"))
			inc.fold(e)
		}
	}
}
