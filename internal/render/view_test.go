package render

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/findingtest"
	"github.com/stuckdump/stuckdump/report"
)

func TestTheStatusIsGreenOnlyWhenAllIsWell(t *testing.T) {
	for want, s := range map[string]report.Status{
		"good All jobs are on time":  {Healthy: true, Jobs: []report.JobStatus{{Running: 3}}},
		"bad 1 job stuck":            {Healthy: true, Jobs: []report.JobStatus{{Stuck: true}}},
		"bad 1,500 runs overdue":     {Healthy: true, Jobs: []report.JobStatus{{Stuck: true, Overdue: 1500}}},
		"bad 2 jobs failing":         {Healthy: true, Jobs: []report.JobStatus{{Failing: true}, {Failing: true}}},
		"bad 1 job not started":      {Healthy: true, Jobs: []report.JobStatus{{Missed: 25}}},
		"bad 1 job shedding":         {Healthy: true, Jobs: []report.JobStatus{{Shedding: true}}},
		"warn 1 open incident":       {Healthy: true, Incidents: []report.IncidentStatus{{Event: report.Slow}}},
		"bad Unhealthy: 1 job stuck": {Jobs: []report.JobStatus{{Stuck: true}}},
	} {
		if v := statusView(&s); string(v.Tone)+" "+v.Headline != want {
			t.Errorf("got %s %s, want %s", v.Tone, v.Headline, want)
		}
	}
}

func TestACardHasOnlyThePeerOfAllItsRuns(t *testing.T) {
	with, without := findingtest.Group(), findingtest.Group()
	without.LikelyPeer = ""
	s := &report.Status{
		Incidents: []report.IncidentStatus{{ID: "a", Event: report.Overrun, Runs: 1500, Running: 1500, Finding: &with}},
		Runs:      []report.RunStatus{{Incident: "a", Finding: &with}, {Incident: "other", Finding: &without}},
	}
	if c := statusView(s).Cards[0]; !strings.Contains(c.Brief, "likely 10.0.0.7:443") || c.Size != "1,500 runs" {
		t.Errorf("got %q, %q", c.Brief, c.Size)
	}
	s.Runs[1].Incident = "a"
	v := statusView(s)
	if card := string(must(json.Marshal(v.Cards))); strings.Contains(card, "10.0.0.7") || !strings.Contains(v.Runs[0].Waits, "10.0.0.7") || with.LikelyPeer == "" {
		t.Errorf("got %s and %+v", card, v.Runs)
	}
}

func TestCardsPutTheUnhealthyJobFirstAndDateWhatIsOld(t *testing.T) {
	now := time.Date(2026, 3, 14, 12, 0, 0, 0, time.UTC)
	cards := statusView(&report.Status{
		Time: now, Jobs: []report.JobStatus{{Name: "rates"}, {Name: "cart", Unhealthy: true}},
		Incidents: []report.IncidentStatus{
			{Job: "digest", Event: report.Missed, Missed: 41, Summary: "3 due"},
			{Job: "rates", Event: report.Overrun, Runs: 8},
			{Job: "cart", Event: report.Overrun, Runs: 1, Running: 1, Since: now.Add(-time.Minute)},
		},
	}).Cards
	if c := cards[0]; c.Finding.Job != "cart" || c.Size != "1 run, first reported 1m0s ago" {
		t.Errorf("the first card is %+v", c)
	}
	if c := cards[2]; c.Brief != "last alert: 3 due" || c.Size != "41 runs missed" {
		t.Errorf("the last card is %+v", c)
	}
}

func TestCardsOfFindingsThatAreNoWait(t *testing.T) {
	cards := reportView(&report.Report{Findings: []diagnose.Finding{
		{Verdict: diagnose.Stuck, Kind: diagnose.Unknown, Job: "export", What: `job "export" failed`},
		{Verdict: diagnose.Waiting, Kind: diagnose.Unknown, PanicSite: "main.main"},
	}}, time.Now()).Cards
	if cards[0].Brief != `job "export" failed` || cards[1].Badge != (toned{bad, "crashed"}) {
		t.Errorf("got %+v", cards)
	}
}
