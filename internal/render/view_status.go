package render

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

type jobRow struct {
	report.JobStatus
	States []toned `json:"states"`
}

// alarms are the kinds of incident, gravest first.
var alarms = []report.EventType{report.Overrun, report.Unfinished, report.Failed, report.Missed, report.Shedding, report.Slow}

var alarmBadges = map[report.EventType]toned{
	report.Overrun: {bad, "stuck"}, report.Unfinished: {bad, "unfinished"}, report.Failed: {bad, "failing"},
	report.Missed: {warn, "missed"}, report.Shedding: {warn, "shedding"}, report.Slow: {warn, "slow"},
}

func statusView(s *report.Status) *view {
	v := &view{Live: true, Time: s.Time, Started: s.Started, Events: eventRows(s.Recent)}
	v.addRuns(s.Runs, "")
	v.addIncidents(s)
	running := 0
	for _, job := range s.Jobs {
		running += job.Running
		v.Jobs = append(v.Jobs, jobRow{job, jobStates(job)})
	}
	// Healthy jobs keep their places as they start and finish.
	rank := map[tone]int{bad: -2, warn: -1}
	slices.SortStableFunc(v.Jobs, func(a, b jobRow) int { return rank[a.States[0].Tone] - rank[b.States[0].Tone] })
	v.Tone, v.Headline = statusHeadline(s, v.Jobs)
	v.Details = words.JoinSet(" · ", words.Plural(len(s.Jobs), "job"), words.Thousands(running)+" running",
		words.Around("up ", age(s.Started, s.Time), ""), words.Plural(int(s.Captures), "capture"))
	notice := func(t tone, before, text string) {
		if text != "" {
			v.Notices = append(v.Notices, toned{t, before + text + "."})
		}
	}
	if !s.Healthy {
		notice(bad, "The health check fails, since ", unhealthyText(s))
	}
	notice(warn, "Full queues or failing sinks have lost ", counted(int(s.Dropped), "alert"))
	notice(warn, "The findings leave out ", counted(s.IncidentsOmitted, "more incident"))
	notice(neutral, "The list of runs leaves out ", counted(s.RunsOmitted, "more run"))
	return v
}

func unhealthyText(s *report.Status) string {
	var jobs []string
	for _, job := range s.Jobs {
		if job.Unhealthy {
			jobs = append(jobs, describe.Job(job.Name))
		}
	}
	return words.JoinSet(": ", "a critical job is stuck", words.Some(jobs, shownNames))
}

// statusHeadline is green only if no run is overdue, no incident is open and the process is healthy.
func statusHeadline(s *report.Status, jobs []jobRow) (tone, string) {
	overdue, inState := 0, map[string]int{}
	for _, job := range jobs {
		overdue += job.Overdue
		for _, state := range job.States {
			inState[state.Text]++
		}
	}
	are := func(state, text string) string { return words.Around("", counted(inState[state], "job"), " "+text) }
	faults := words.JoinSet(", ", words.Around("", counted(overdue, "run"), " overdue"),
		are("stuck", "stuck"), are("failing", "failing"), are("missed", "not started"), are("shedding", "shedding"))
	switch {
	case !s.Healthy:
		return bad, words.JoinSet(": ", "Unhealthy", faults)
	case faults != "":
		return bad, faults
	case len(s.Incidents) > 0:
		return warn, words.Plural(len(s.Incidents), "open incident")
	}
	return good, "All jobs are on time"
}

// jobStates has at least one state, and the worst first.
func jobStates(job report.JobStatus) []toned {
	var states []toned
	add := func(applies bool, t tone, name string) {
		if applies {
			states = append(states, toned{t, name})
		}
	}
	add(job.Overdue > 0, bad, "overdue")
	add(job.Overdue == 0 && job.Stuck, bad, "stuck")
	add(job.Failing, bad, "failing")
	add(job.Shedding, bad, "shedding")
	add(job.Missed > 0, warn, "missed")
	add(states == nil && job.Running > 0, good, "running")
	add(states == nil, neutral, "idle")
	return states
}

func (v *view) addIncidents(s *report.Status) {
	runs := map[[2]string][]report.RunStatus{}
	for _, run := range s.Runs {
		key := [2]string{run.Incident, run.Job}
		runs[key] = append(runs[key], run)
	}
	incidents := slices.Clone(s.Incidents)
	// What fails the health check comes first.
	rank := map[string]int{}
	for _, job := range s.Jobs {
		if job.Unhealthy {
			rank[job.Name] = -1
		}
	}
	slices.SortStableFunc(incidents, func(a, b report.IncidentStatus) int {
		return cmp.Or(slices.Index(alarms, a.Event)-slices.Index(alarms, b.Event), rank[a.Job]-rank[b.Job])
	})
	for _, in := range incidents {
		v.Cards = append(v.Cards, incidentCard(in, runs[[2]string{in.ID, in.Job}], s.Time))
	}
}

// incidentCard shows an incident, of which runs are those that the status lists.
func incidentCard(in report.IncidentStatus, runs []report.RunStatus, now time.Time) card {
	c := card{Key: "incident-" + in.ID, Badge: alarmBadges[in.Event], Finding: &diagnose.Finding{Job: in.Job}}
	// The summary has the counts and times of its alert, which the size has since passed.
	c.Brief, c.Rows = "last alert: "+in.Summary, []describe.Row{{Label: "last alert", Text: in.Summary}}
	var longest float64
	for _, run := range runs {
		longest = max(longest, run.ElapsedSeconds)
	}
	lasted := words.Around(" for ", words.Seconds(longest), "")
	if len(runs) == 0 { // The status lists only so many.
		lasted = words.Around(", first reported ", age(in.Since, now), " ago")
	}
	c.Size = words.JoinSet(", ", words.Around("", counted(in.Running, "run"), lasted),
		words.Around("", counted(in.Runs-in.Running, "run"), " ended"),
		words.Around("", counted(in.Missed, "run"), " missed"), words.Around("", counted(in.Refused, "run"), " refused"))
	// The finding of runs that never started is that of the run in their way, which has its own card.
	if in.Finding != nil && in.Event != report.Missed && in.Event != report.Shedding {
		f := sharedFinding(*in.Finding, runs)
		f.Job, f.Count = in.Job, in.Running
		c.Finding, c.Brief, c.Rows = &f, brief(&f), describe.Finding(&f)
		for i, r := range c.Rows {
			if r.Label == "peer" && f.PeerState != "" || r.Label == "timeout" && f.TimesOutInSeconds > 0 {
				c.Rows[i].Text += words.Around(" (as of ", age(in.Diagnosed, now), " ago)")
			}
		}
	}
	c.Rows = append(c.Rows, describe.Row{Label: "incident", Text: words.JoinSet(", ", in.ID,
		words.Around("open for ", age(in.Since, now), ""), words.Around("diagnosed ", age(in.Diagnosed, now), " ago"))})
	return c
}

// sharedFinding leaves out a peer that not all of the runs have. The list of runs has each one's own.
func sharedFinding(f diagnose.Finding, runs []report.RunStatus) diagnose.Finding {
	peer := func(f *diagnose.Finding) string { return cmp.Or(f.Peer, f.LikelyPeer) }
	if slices.ContainsFunc(runs, func(run report.RunStatus) bool { return run.Finding != nil && peer(run.Finding) != peer(&f) }) {
		f.Peer, f.LikelyPeer, f.PeerName, f.PeerState = "", "", "", ""
	}
	return f
}

// age is the whole seconds since t, or empty if t is not known.
func age(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return words.Roughly(max(now.Sub(t).Round(time.Second), time.Second))
}
