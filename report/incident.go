package report

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
)

// An incident is what the events of one alarm add up to.
type incident struct {
	// alarm is the latest event that raised or repeated it.
	alarm     Event
	diagnosis *diagnose.Finding
	// runs counts those still there, and reported all that there were.
	runs, reported int
	// overdue is set once there is more than a warning.
	overdue bool
	// allClear is the event that ended the incident, if one has.
	allClear *Event
}

// aboutSchedule reports whether the type is about runs that never started.
func (t EventType) aboutSchedule() bool { return t == Missed || t == Shedding || t == Resumed }

func (t EventType) isAllClear() bool { return t == Ended || t == Resumed }

// improves reports whether the event's diagnosis should replace an earlier one of its incident.
func (e Event) improves(earlier *diagnose.Finding) bool {
	if e.Finding == nil || earlier == nil || earlier.Kind == diagnose.Unknown {
		return e.Finding != nil
	}
	return e.Finding.Kind != diagnose.Unknown && !e.Type.isAllClear()
}

func (in *incident) add(e Event) {
	if e.improves(in.diagnosis) {
		in.diagnosis = e.Finding
	}
	switch e.Type {
	case Ended, Resumed:
		if in.runs = e.Remaining; e.Remaining == 0 {
			in.allClear = &e
		}
		in.reported = max(in.reported, e.Count+e.Remaining)
		return
	case in.alarm.Type:
		if e.Reminder {
			in.runs = e.Count
		} else {
			in.runs += e.Count
		}
	default: // A further step for runs that are counted already.
		in.runs = max(in.runs, e.Count)
	}
	in.alarm, in.overdue, in.reported = e, in.overdue || e.Type != Slow, max(in.reported, in.runs)
	// Without times, an export that is newest first looks like an alarm after its all-clear.
	if in.allClear != nil && !in.allClear.Time.IsZero() && e.Time.After(in.allClear.Time) {
		in.allClear = nil
	}
}

func (in *incident) finding() diagnose.Finding {
	last := in.alarm
	if in.allClear != nil {
		last = *in.allClear
	}
	f := diagnose.Finding{Kind: diagnose.Unknown, Job: last.Job, What: cmp.Or(in.alarm.Summary, last.Summary), Summary: last.Summary}
	if in.diagnosis != nil {
		f = *in.diagnosis
	}
	f.HonoursContext = cmp.Or(f.HonoursContext, diagnose.NotKnown)
	f.Evidence = slices.Concat([]string{"The watchdog said last: " + last.headline() + "."}, f.Evidence)
	f.Verdict, f.Count = diagnose.Stuck, in.runs
	switch {
	case in.allClear != nil:
		f.Verdict, f.Count = Over, in.reported
	case !in.overdue && in.alarm.Type != "":
		f.Verdict = diagnose.Waiting
	}
	if last.Type.aboutSchedule() {
		f.Count = 1 // Those events count runs that never started, and so wait nowhere.
	} else if in.allClear == nil {
		f.WaitSeconds = 0 // The watchdog's account of the run, in the evidence, is the later one.
	}
	f.Count = max(f.Count, 1)
	return f
}

// fromEvents makes a report with a finding for each incident among events, which it sorts.
func fromEvents(events []Event, notes ...string) *Report {
	if !slices.ContainsFunc(events, func(e Event) bool { return e.Time.IsZero() }) {
		slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	}
	type key struct {
		job, id  string
		schedule bool
	}
	var incidents []*incident
	byKey := map[key]*incident{}
	for _, e := range events {
		if e.Incident == "" || e.Type == Failed || e.Type == Misconfigured || e.Type == Dropped {
			continue
		}
		k := key{e.Job, e.Incident, e.Type.aboutSchedule()}
		if byKey[k] == nil {
			byKey[k] = &incident{}
			incidents = append(incidents, byKey[k])
		}
		byKey[k].add(e)
	}
	return &Report{Schema: Schema, Sources: []Source{{Notes: notes}}, Findings: findingsOf(incidents), Events: events}
}

// findingsOf lists the open incidents first, and the latest first among equals.
func findingsOf(incidents []*incident) []diagnose.Finding {
	type wait struct {
		verdict   diagnose.Verdict
		job, site string
	}
	var findings []diagnose.Finding
	listed := map[wait]bool{}
	// The run that keeps others from starting is listed once, whether their alarm has its site or none.
	for _, schedule := range []bool{false, true} {
		for _, in := range slices.Backward(incidents) {
			if in.alarm.Type.aboutSchedule() != schedule {
				continue
			}
			f := in.finding()
			if w := (wait{f.Verdict, f.Job, f.Site.Func}); !schedule || !listed[w] {
				findings = append(findings, f)
				listed[w], listed[wait{verdict: f.Verdict, job: f.Job}] = true, true
			}
		}
	}
	order := []diagnose.Verdict{diagnose.Stuck, diagnose.Waiting, Over}
	slices.SortStableFunc(findings, func(a, b diagnose.Finding) int {
		return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict)
	})
	return findings
}
