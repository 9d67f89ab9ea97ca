package watch

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/internal/redact"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// absencesToEnd is how many polls in a row must lack a hang. One may catch a retry between its waits.
const absencesToEnd = 2

// A hang is the goroutines of one target that belong to one incident.
type hang struct {
	incident *incident.Incident
	// finding is the latest, and joined the count that the alarm gave.
	finding     diagnose.Finding
	joined      int
	since, seen time.Time
	absences    int
	// fromFullDump is set if a dump with goroutine ids has shown it.
	fromFullDump bool
	remind       bool
}

// alerts turns the findings of one source's polls into incidents.
type alerts struct {
	tracker incident.Tracker
	hangs   map[*hang]bool
	// outage is the incident of the source itself while none of it can be read, and lost its alarm.
	outage *incident.Incident
	lost   report.Event
}

func newAlerts(post func(report.Event)) *alerts {
	a := &alerts{hangs: map[*hang]bool{}}
	a.tracker = incident.Tracker{Post: post, Remind: a.remind, CountsGoroutines: true}
	return a
}

// remind leaves the reminder of a hang to the next poll, which knows whether it is still there.
func (a *alerts) remind(inc *incident.Incident) {
	for h := range a.hangs {
		h.remind = h.remind || h.incident == inc
	}
	if inc == a.outage {
		e := a.lost
		e.Time, e.Reminder = time.Now(), true
		e.Elapsed = e.Time.Sub(a.lost.Time)
		inc.Report(e)
	}
}

// continuedBy reports whether f is the same hang. The goroutines of one that retries wait in several ways by turns.
func (h *hang) continuedBy(f *diagnose.Finding) bool {
	peer := func(f *diagnose.Finding) string { return cmp.Or(f.Peer, f.LikelyPeer) }
	return slices.ContainsFunc(f.Goroutines, func(id uint64) bool { return slices.Contains(h.finding.Goroutines, id) }) &&
		f.WaitSeconds >= h.finding.WaitSeconds ||
		diagnosis.KeyOf(f) == diagnosis.KeyOf(&h.finding) && peer(f) == peer(&h.finding)
}

func (t *target) hangOf(f *diagnose.Finding) *hang {
	if i := slices.IndexFunc(t.hangs, func(h *hang) bool { return h.continuedBy(f) }); i >= 0 {
		return t.hangs[i]
	}
	return nil
}

// willAlert reports whether the findings will lead to an alarm or a reminder.
func (t *target) willAlert(findings []diagnose.Finding) bool {
	return slices.ContainsFunc(findings, func(f diagnose.Finding) bool {
		if f.Verdict != diagnose.Stuck {
			return false
		}
		h := t.hangOf(&f)
		return h == nil || h.remind
	})
}

// update compares a poll's findings with the target's hangs. fullDump says that the poll had goroutine ids.
func (a *alerts) update(t *target, findings []diagnose.Finding, fullDump bool, now time.Time) {
	for _, f := range findings {
		if f.Verdict == diagnose.Stuck {
			a.see(t, f, fullDump, now)
		}
	}
	t.hangs = slices.DeleteFunc(t.hangs, func(h *hang) bool {
		// A profile shows that nothing waits there any more, but not for how long what does has waited.
		if h.seen.Equal(now) || h.fromFullDump && !fullDump &&
			slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return f.Site.Func == h.finding.Site.Func }) {
			return false
		}
		if h.absences++; h.absences < absencesToEnd {
			return false
		}
		a.end(t, h, report.OK, "is no longer stuck", now)
		return true
	})
}

func (a *alerts) see(t *target, f diagnose.Finding, fullDump bool, now time.Time) {
	h := t.hangOf(&f)
	if h == nil {
		inc := a.tracker.Hang(cmp.Or(f.Job, t.program), &f, now)
		if i := slices.IndexFunc(t.hangs, func(h *hang) bool { return h.incident == inc }); i >= 0 {
			h = t.hangs[i]
		} else {
			h = &hang{incident: inc, finding: f, joined: f.Count, since: now.Add(-time.Duration(f.WaitSeconds * float64(time.Second)))}
			t.hangs, a.hangs[h] = append(t.hangs, h), true
			inc.Join(h.event(t, report.Overrun, "is stuck", now))
		}
	}
	if h.seen.Equal(now) {
		return // The first finding of a poll speaks for the hang.
	}
	h.finding, h.seen, h.absences, h.fromFullDump = f, now, 0, h.fromFullDump || fullDump
	if h.remind {
		e := h.event(t, report.Overrun, "is still stuck", now)
		e.Reminder, h.remind = true, false
		h.incident.Report(e)
	}
}

func (a *alerts) end(t *target, h *hang, outcome report.Outcome, what string, now time.Time) {
	e := h.event(t, report.Ended, what+words.Around(" in ", h.finding.Site.Func, ""), h.seen)
	e.Time, e.Outcome, e.Count = now, outcome, h.joined
	h.incident.Leave(e, false)
	delete(a.hangs, h)
}

// abandon ends the hangs of a target that has gone.
func (a *alerts) abandon(t *target, now time.Time) {
	for _, h := range t.hangs {
		a.end(t, h, report.Errored, "has gone while it was stuck", now)
	}
}

func (h *hang) event(t *target, kind report.EventType, what string, now time.Time) report.Event {
	elapsed := now.Sub(h.since)
	subject := t.String()
	if h.finding.Job != "" {
		subject = describe.Job(h.finding.Job) + " of " + subject
	}
	return report.Event{
		Type: kind, Time: now, Count: h.finding.Count, Elapsed: elapsed, Finding: new(h.finding), Attrs: t.attrs(),
		Summary: subject + " " + what + words.Around(", after ", words.Roughly(elapsed), ""),
	}
}

// unreachable raises one alarm for as long as a source gives nothing to read.
func (a *alerts) unreachable(t *target, what string, err error, now time.Time) {
	if a.outage != nil {
		return
	}
	a.lost = report.Event{Type: report.Failed, Time: now, Count: 1, Summary: t.String() + " " + what, Error: redact.Error(err), Attrs: t.attrs()}
	a.outage = a.tracker.Failure(t.program, nil, now)
	a.outage.Join(a.lost)
	a.tracker.Advance(now)
}

// reachable says that a target has been read, which is all that can be known of its jobs' success.
func (a *alerts) reachable(t *target, now time.Time) {
	if a.outage != nil {
		a.outage.Leave(report.Event{
			Type: report.Resumed, Time: now, Count: 1, Elapsed: now.Sub(a.lost.Time), Summary: t.String() + " is being watched again", Attrs: t.attrs(),
		}, false)
		a.outage = nil
	}
	for _, inc := range a.tracker.Status() {
		a.tracker.Succeeded(inc.Job, now)
	}
}
