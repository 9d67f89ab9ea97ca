package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/words"
)

// Findings returns the watchdog's latest diagnoses of its overdue runs and its open incidents,
// those alike folded into one.
func (s *Status) Findings() []diagnose.Finding {
	var keys []diagnosis.Key
	alike := map[diagnosis.Key][]*diagnose.Finding{}
	add := func(f diagnose.Finding) {
		key := diagnosis.KeyOf(&f)
		if alike[key] == nil {
			keys = append(keys, key)
		}
		alike[key] = append(alike[key], &f)
	}
	listed := map[string]int{}
	for _, run := range s.Runs {
		if run.Overdue {
			listed[run.Incident]++
			f := latestFinding(run.Job, run.Finding, fmt.Sprintf("job %q is overdue, and its watchdog has no diagnosis of it", run.Job))
			f.Job = run.Job
			add(f)
		}
	}
	for _, in := range s.Incidents {
		f := in.finding()
		if in.Running > 0 {
			f.Count = in.Running - listed[in.ID]
		}
		// The run that keeps others from starting is listed once.
		if f.Count > 0 && (!in.Event.aboutSchedule() || alike[diagnosis.KeyOf(&f)] == nil) {
			add(f)
		}
	}
	findings := make([]diagnose.Finding, len(keys))
	for i, key := range keys {
		findings[i] = diagnosis.Fold(alike[key])
	}
	return findings
}

func (in IncidentStatus) finding() diagnose.Finding {
	f := latestFinding(in.Job, in.Finding, in.Summary)
	if !isGrave(in.Event, in.Secondary, in.Runs, in.Finding) {
		f.Verdict = diagnose.Waiting
	}
	// Runs that have ended are not counted: beside a dump, they would be taken for goroutines.
	if in.Running == 0 && in.Runs > 0 {
		f.Evidence = append(f.Evidence, "The job is not yet well again, after "+words.Plural(in.Runs, "such run")+". None is under way now.")
	}
	return f
}

// latestFinding is a stuck finding for one run, from its diagnosis or, if there is none, from a summary.
func latestFinding(job string, found *diagnose.Finding, summary string) diagnose.Finding {
	f := diagnose.Finding{Kind: diagnose.Unknown, HonoursContext: diagnose.NotKnown, What: summary, Summary: summary}
	if found != nil {
		f = *found
	}
	f.Verdict, f.Job, f.Count = diagnose.Stuck, cmp.Or(f.Job, job), 1
	f.Evidence = append(slices.Clip(f.Evidence), "This is the latest diagnosis by the process's watchdog.")
	if f.PeerState != "" {
		f.PeerState += " (at the watchdog's last capture)"
	}
	return f
}

// report takes from the recent events only what the runs and the incidents do not say better.
func (s *Status) report() *Report {
	slices.Reverse(s.Recent)
	r := fromEvents(s.Recent)
	current := s.Findings()
	r.Findings = slices.Concat(current, slices.DeleteFunc(r.Findings, func(told diagnose.Finding) bool {
		return told.Verdict != Over && slices.ContainsFunc(current, func(f diagnose.Finding) bool { return f.Job == told.Job })
	}))
	sortByVerdict(r.Findings)
	r.Sources[0].Runs, r.Sources[0].Time = s.Runs, s.Time
	return r
}
