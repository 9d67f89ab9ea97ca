package watchdog

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
)

// An account is a run as it stood when something happened to it, from which the words are made.
type account struct {
	news
	job     string
	run     uint64
	elapsed time.Duration
	limit   limit
	// silence is set, with its limit, for a run that has stopped its heartbeats.
	silence, maxSilence time.Duration
	action              string
	finding             *diagnose.Finding
	attrs               []slog.Attr
}

func accountOf(r *run, n news, now instant) account {
	t := r.trouble
	a := account{news: n, job: r.job.name, run: r.id, elapsed: now.sub(r.start), limit: r.limit, finding: t.finding}
	if r.silent.Load() && !t.pastLimit {
		a.silence, a.maxSilence = max(now.sub(r.lastSign()), r.spec.MaxSilence), r.spec.MaxSilence
	}
	switch {
	case n.reset:
		a.action = "reset"
	case t.cancelled && (n.event == report.Overrun || n.event == report.Unfinished):
		a.action = "cancelled"
	}
	if attrs := r.attrs.Load(); attrs != nil {
		a.attrs = *attrs
	}
	if a.finding == nil {
		a.finding = unseen(r)
	}
	return a
}

const notCaptured = "its stack could not be captured in time"

// unseen is the finding for a run of which there is no stack.
func unseen(r *run) *diagnose.Finding {
	why := notCaptured
	if r.returned.Load() {
		why = "it returned before its stack could be captured"
	}
	return &diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.Unknown, Count: 1, Job: r.job.name,
		HonoursContext: diagnose.NotKnown, What: "not known: " + why, Summary: why,
	}
}

// event makes the event for count runs like this one.
func (a *account) event(incident string, count int, finding *diagnose.Finding) report.Event {
	summary := fmt.Sprintf("job %q %s", a.job, a.predicate())
	if count > 1 {
		summary += fmt.Sprintf(" (%d runs alike)", count)
	}
	if a.news.event != report.Ended && a.news.event != report.Resumed {
		summary += ": " + finding.Summary
	}
	return report.Event{
		Type: a.news.event, Incident: incident, Job: a.job, Run: a.run,
		Elapsed: a.elapsed, Deadline: cmp.Or(a.maxSilence, a.limit.length),
		Count: count, Reminder: a.reminder, Summary: summary, Action: a.action,
		Finding: finding, Outcome: a.outcome, Attrs: a.attrs,
	}
}

// explanation is the diagnosis that goes into Run's error.
func (a *account) explanation() string {
	return fmt.Sprintf("job %q was stuck (%s) after %v: %s", a.job, a.finding.Kind, rounded(a.elapsed), a.finding.Summary)
}

func (a *account) predicate() string {
	elapsed := rounded(a.elapsed)
	switch a.news.event {
	case report.Slow:
		return fmt.Sprintf("is slow, running for %v", elapsed)
	case report.Aborted:
		if a.reset {
			return fmt.Sprintf("ignored its cancel, so its connection was reset after %v and the outcome of its request is unknown", elapsed)
		}
		return fmt.Sprintf("ignored its cancel, and no connection was reset (%s)", a.detail)
	case report.GaveUp:
		return fmt.Sprintf("is still stuck after %v, and nothing that its spec allows has freed it", elapsed)
	case report.Unfinished:
		return fmt.Sprintf("had not finished at shutdown, running for %v", elapsed)
	case report.Resumed:
		return fmt.Sprintf("is advancing again, running for %v", elapsed)
	case report.Ended:
		return fmt.Sprintf("returned after %v with outcome %s", elapsed, a.outcome)
	}
	stuck := "is stuck"
	if a.reminder {
		stuck = "is still stuck"
	}
	if a.maxSilence > 0 {
		return fmt.Sprintf("%s, with no heartbeat for %v (limit %v)", stuck, rounded(a.silence), a.maxSilence)
	}
	whose := [...]string{byDefault: "default deadline", byContext: "context's deadline", bySpec: "deadline"}[a.limit.source]
	return fmt.Sprintf("%s, running for %v (%s %v)", stuck, elapsed, whose, rounded(a.limit.length))
}

func rounded(d time.Duration) time.Duration {
	if d >= 10*time.Second {
		return d.Round(time.Second)
	}
	return d.Round(time.Millisecond)
}
