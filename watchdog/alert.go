package watchdog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/internal/panics"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// giveUpFlush is how long OnGiveUp waits for the sinks.
const giveUpFlush = time.Second

// alarm reports a late run to its incident, and then cancels it if asked to: the alarm is the cause.
// e has the type and, for Aborted, the action or why there was none.
func (r *run) alarm(e report.Event, cancel bool, now instant) {
	l, wd := r.late, r.job.wd
	if e.Reminder = slices.Contains(l.alarms, e.Type); !e.Reminder {
		l.alarms = append(l.alarms, e.Type)
	}
	if cancel || l.cancelled() && e.Type == report.Overrun {
		e.Action = "cancelled"
	}
	e = r.describe(e, now)
	e.Blocks = r.job.describeBlocked(now)

	if l.incident == nil {
		if l.stackOnly {
			l.incident = wd.incidents.HangAt(r.job.name, e.Finding.Site.Func, e.Time)
		} else {
			l.incident = wd.incidents.Hang(r.job.name, e.Finding, e.Time)
		}
		if wd.members[l.incident] == nil {
			wd.members[l.incident] = map[*run]struct{}{}
		}
		wd.members[l.incident][r] = struct{}{}
		l.incident.Join(e)
		r.job.unwell.Store(true)
	} else {
		l.incident.Report(e)
	}
	if e.Type == report.Aborted || e.Type == report.GaveUp {
		return
	}

	l.lastAlarm = stuckError{job: r.job.name, elapsed: e.Elapsed, finding: e.Finding}
	if e.Type == report.Overrun && !e.Reminder {
		r.job.countOverrun(e.Finding.Kind)
	}
	if !e.Reminder && wd.outbox.HasRunSink() {
		e.Incident, e.Summary = l.incident.ID(), incident.Summarise(e)
		wd.outbox.PostRun(r.values(), e)
	}
	if cancel && !l.cancelled() {
		l.cause = l.lastAlarm.wrap(nil)
		wd.afterUnlock(func() { l.guard.do(func() { r.cancellable().cancel(l.cause) }) })
	}
}

func (j *Job) countOverrun(kind diagnose.Kind) {
	if j.overruns == nil {
		j.overruns = map[diagnose.Kind]int{}
	}
	j.overruns[kind]++
}

// leave takes a run out of its incident.
func (r *run) leave(e report.Event, cutShort bool, now instant) {
	inc, wd := r.late.incident, r.job.wd
	inc.Leave(r.describe(e, now), cutShort)
	if delete(wd.members[inc], r); len(wd.members[inc]) == 0 {
		delete(wd.members, inc)
	}
	r.job.unwell.Store(true)
}

// reportedIn is the incident of a run that was overdue, or nil. It may be called only after finish.
func (r *run) reportedIn() *incident.Incident {
	if r.late == nil || !r.late.overdue() && !r.late.cancelled() {
		return nil
	}
	return r.late.incident
}

// event is what every event about the run has. It needs wd.mu.
func (r *run) event(e report.Event, now instant) report.Event {
	e.Time, e.Job, e.Run, e.Count, e.Attrs = r.job.wd.lockedAt, r.job.name, r.id, 1, r.attrs()
	e.Elapsed, e.Deadline = now.sub(r.start), r.limit.length
	return e
}

// describe adds a late run's diagnosis, and the words for what has happened to it.
func (r *run) describe(e report.Event, now instant) report.Event {
	e = r.event(e, now)
	if e.Finding = r.late.finding; e.Finding == nil {
		e.Finding = r.undiagnosed()
	}
	var silence time.Duration
	if r.flags.has(silent) && !r.hasPassed(limitReached) {
		silence, e.Deadline = max(now.sub(r.lastSign()), r.spec.MaxSilence), r.spec.MaxSilence
	}
	e.Summary = fmt.Sprintf("job %q %s", e.Job, predicate(e, r.limit.source, silence))
	return e
}

// undiagnosed is the finding for a run of which there is no stack.
func (r *run) undiagnosed() *diagnose.Finding {
	why := cmp.Or(r.late.missing, returned)
	return &diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.Unknown, Count: 1, Job: r.job.name,
		HonoursContext: diagnose.NotKnown, What: "not known: " + why, Summary: why,
	}
}

func predicate(e report.Event, source limitSource, silence time.Duration) string {
	elapsed := roughly(e.Elapsed)
	switch e.Type {
	case report.Slow:
		return "is slow, running for " + elapsed
	case report.Aborted:
		if e.Action == "" {
			return "ignored its cancel, and no connection was reset (" + e.Summary + ")"
		}
		return "ignored its cancel, so its connection was reset after " + elapsed + " and the outcome of its request is unknown"
	case report.GaveUp:
		return "is still stuck after " + elapsed + ", and nothing that its spec allows has freed it"
	case report.Unfinished:
		return "had not finished at shutdown, running for " + elapsed
	case report.Resumed:
		return "is advancing again, running for " + elapsed
	case report.Ended:
		return "returned after " + elapsed + " with outcome " + string(e.Outcome)
	}
	stuck := "is stuck"
	if e.Reminder {
		stuck = "is still stuck"
	}
	if silence > 0 {
		return stuck + ", with no heartbeat for " + roughly(silence) + " (limit " + roughly(e.Deadline) + ")"
	}
	whose := [...]string{byDefault: "default deadline", byContext: "context's deadline", bySpec: "deadline"}[source]
	return stuck + ", running for " + elapsed + " (" + whose + " " + roughly(e.Deadline) + ")"
}

func roughly(d time.Duration) string { return cmp.Or(words.Roughly(d), "0s") }

// post sends an incident's event. It needs wd.mu.
func (wd *Watchdog) post(e report.Event) {
	wd.outbox.Post(e)
	if e.Type == report.GaveUp && wd.owedGiveUp[e.Incident] {
		delete(wd.owedGiveUp, e.Incident)
		go wd.callOnGiveUp(e)
	}
}

func (wd *Watchdog) callOnGiveUp(e report.Event) {
	wd.outbox.Flush(giveUpFlush)
	if err := panics.Catch(func() { wd.onGiveUp(e) }); err != nil {
		wd.warn(e.Job, "Config.OnGiveUp failed", err)
	}
}

// remind repeats the alarms of all that keeps an incident open. It needs wd.mu.
func (wd *Watchdog) remind(inc *incident.Incident) {
	now := wd.instantOf(wd.lockedAt)
	for r := range wd.members[inc] {
		if r.late.state > diagnosing {
			r.request(forReminder, now)
		}
	}
	job := wd.jobs.find(inc.Job())
	if job == nil {
		return
	}
	if job.shed != nil && job.shed.incident == inc {
		job.reportShedding()
	}
	if s := job.scheduled.Load(); s != nil && s.miss != nil && s.miss.incident == inc {
		s.miss.reminderDue = true
		s.watcher.Wake()
	}
}
