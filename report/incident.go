package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
)

// An incident is what the events with one id add up to.
type incident struct {
	// alarm is the latest event that raised or repeated it, and is about runs that started if any is.
	alarm     Event
	diagnosis *diagnose.Finding
	// counted has the runs that each type of event has counted. runs are those still there.
	counted map[EventType]int
	runs    int
	// grave is set once there is more than a warning.
	grave bool
	// allClear is the event that ended the incident, if one has.
	allClear *Event
}

// aboutSchedule reports whether the type is about runs that never started.
func (t EventType) aboutSchedule() bool { return t == Missed || t == Shedding }

func (t EventType) isAllClear() bool { return t == Ended || t == Resumed }

// improves reports whether the event's diagnosis should replace an earlier one of its incident.
func (e Event) improves(earlier *diagnose.Finding) bool {
	if e.Finding == nil || earlier == nil {
		return e.Finding != nil
	}
	if earlier.Kind == diagnose.Unknown && earlier.Site.Func == "" {
		return true
	}
	return !e.Type.isAllClear() && (e.Finding.Kind != diagnose.Unknown || e.Finding.PanicSite != "" && earlier.PanicSite != "")
}

// isGrave reports whether an alarm means that its job is stuck. One error does not.
func isGrave(alarm EventType, secondary bool, runs int, diagnosis *diagnose.Finding) bool {
	return alarm != Slow && !secondary && (alarm != Failed || runs > 1 || diagnosis != nil)
}

func (in *incident) add(e Event) {
	if e.improves(in.diagnosis) {
		in.diagnosis = e.Finding
	}
	if !e.Reminder && !e.Type.aboutSchedule() && e.Type != Resumed {
		in.counted[e.Type] += e.Count
	}
	switch {
	case e.Type.isAllClear():
		if in.runs = e.Remaining; e.Remaining == 0 {
			in.allClear = &e
		} else if e.AwaitsRecovery {
			in.runs = 0
		}
		return
	case e.Type.aboutSchedule() || e.Type == Failed: // No run of theirs is under way.
	case e.Reminder:
		in.runs = e.Count
	case e.Type == in.alarm.Type:
		in.runs += e.Count
	default: // A further step for runs that are counted already.
		in.runs = max(in.runs, e.Count)
	}
	follows := e.Secondary || e.Type.aboutSchedule() && len(in.counted) > 0
	if !follows || in.alarm.Type == "" || in.alarm.Type == e.Type {
		in.alarm = e
	}
	in.grave = in.grave || isGrave(e.Type, e.Secondary, in.counted[Failed], e.Finding)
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
	f.Evidence = slices.Concat([]string{"The last alert: " + last.headline() + "."}, f.Evidence)
	f.Verdict, f.Count = diagnose.Stuck, in.runs
	switch {
	case in.allClear != nil:
		f.Verdict = Over
	case !in.grave && in.alarm.Type != "":
		f.Verdict = diagnose.Waiting
	}
	if in.runs == 0 {
		f.Count = slices.Max(slices.AppendSeq([]int{1}, maps.Values(in.counted)))
	}
	if in.allClear == nil && !last.Type.aboutSchedule() {
		f.WaitSeconds = 0 // The watchdog's account of the run, in the evidence, is the later one.
	}
	return f
}

// fromEvents makes a report with a finding for each incident among events, which it sorts.
func fromEvents(events []Event, notes ...string) *Report {
	if !slices.ContainsFunc(events, func(e Event) bool { return e.Time.IsZero() }) {
		slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	}
	type key struct{ job, id string }
	var incidents []*incident
	byKey := map[key]*incident{}
	for i := range events {
		events[i] = events[i].WithoutError()
		e := events[i]
		if e.Incident == "" {
			continue
		}
		k := key{e.Job, e.Incident}
		if byKey[k] == nil {
			byKey[k] = &incident{counted: map[EventType]int{}}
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
	sortByVerdict(findings)
	return findings
}

func sortByVerdict(findings []diagnose.Finding) {
	order := []diagnose.Verdict{diagnose.Stuck, diagnose.Waiting, Over}
	slices.SortStableFunc(findings, func(a, b diagnose.Finding) int {
		return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict)
	})
}
