package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestWhatAStatusAddsToADump(t *testing.T) {
	finding := func(verdict diagnose.Verdict, job string, line, count int, peer string) diagnose.Finding {
		return diagnose.Finding{
			Verdict: verdict, Kind: diagnose.NetRead, Job: job, Count: count, Peer: peer,
			Site: stackdump.Frame{Func: "main.sync", Line: line},
		}
	}
	overdueOn := func(peers ...string) (runs []report.RunStatus) {
		for _, peer := range peers {
			runs = append(runs, report.RunStatus{Job: "sync", Overdue: true, Finding: new(finding(diagnose.Stuck, "sync", 1, 1, peer))})
		}
		return runs
	}
	for name, c := range map[string]struct {
		dumped diagnose.Finding
		runs   []report.RunStatus
		want   []string
	}{
		"its peer":                {finding(diagnose.Stuck, "sync", 1, 2, ""), overdueOn("a", "a"), []string{"stuck 2 sync line 1 a/"}},
		"no peer if they differ":  {finding(diagnose.Stuck, "sync", 1, 2, ""), overdueOn("a", "b"), []string{"stuck 2 sync line 1 /"}},
		"a likely peer, for some": {finding(diagnose.Stuck, "sync", 1, 2, ""), overdueOn("a"), []string{"stuck 2 sync line 1 /a"}},
		"no peer of an old wait":  {finding(diagnose.Stuck, "sync", 2, 1, ""), overdueOn("a"), []string{"stuck 1 sync line 2 /"}},
		"a job and a verdict":     {finding(diagnose.Waiting, "", 1, 3, ""), overdueOn("a"), []string{"stuck 1 sync line 1 a/", "waiting 2  line 1 /"}},
		"nothing of a sound run":  {finding(diagnose.Waiting, "sync", 1, 1, ""), []report.RunStatus{{Job: "sync"}}, []string{"waiting 1 sync line 1 /"}},
		"a run with no diagnosis": {
			finding(diagnose.Stuck, "mail", 1, 2, ""), []report.RunStatus{{Job: "sync", Overdue: true}},
			[]string{"stuck 2 mail line 1 /", "stuck 1 sync line 0 /"},
		},
	} {
		r := &report.Report{Sources: make([]report.Source, 1), Findings: []diagnose.Finding{c.dumped}}
		addStatus(r, &report.Status{Runs: c.runs})
		var got []string
		for _, f := range r.Findings {
			got = append(got, fmt.Sprintf("%s %d %s line %d %s/%s", f.Verdict, f.Count, f.Job, f.Site.Line, f.Peer, f.LikelyPeer))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyRunsOlderThanTheSampleAreMatched(t *testing.T) {
	runs := runsOlderThan(&report.Status{Runs: []report.RunStatus{
		{ID: 65, ElapsedSeconds: 9},
		{ID: 2, ElapsedSeconds: 8, Parent: 65},
		{ID: 3, ElapsedSeconds: 0.5, Parent: 65},
		{ID: 4, ElapsedSeconds: 8, Parent: 4},
	}}, time.Second)
	if len(runs) != 3 || len(runs[0].Nested) != 1 || runs[0].Nested[0].ID != 2 || runs[1].Nested != nil {
		t.Errorf("got %+v, want runs 65, 2 and 4, the second nested in the first", runs)
	}
}

func TestRunsThatHaveEndedAreNotCountedAsGoroutines(t *testing.T) {
	r := &report.Report{Sources: make([]report.Source, 1)}
	addStatus(r, &report.Status{Incidents: []report.IncidentStatus{{Job: "rates", Event: report.Overrun, Runs: 1100}}})
	if f := r.Findings[0]; f.Verdict != diagnose.Stuck || f.Count != 1 || !strings.Contains(fmt.Sprint(f.Evidence), "after 1,100 such runs") {
		t.Errorf("got %+v", f)
	}
}

func TestAWatchdogsChainReplacesADumpsUnlessTheCauseHasMoved(t *testing.T) {
	behind := func(site string, inferred bool) diagnose.Finding {
		return diagnose.Finding{
			Verdict: diagnose.Stuck, Kind: diagnose.Lock, Job: "post", Count: 1, Site: stackdump.Frame{Func: "main.post"},
			Root: &diagnose.Root{Site: stackdump.Frame{Func: site}, Inferred: inferred},
		}
	}
	diagnosed := behind("main.closeBooks", false)
	diagnosed.Chain = []diagnose.Link{{Summary: "the holder"}}
	for inferred, want := range map[bool]string{true: "main.closeBooks", false: "main.audit"} {
		r := &report.Report{Findings: []diagnose.Finding{behind("main.audit", inferred)}}
		r.Findings[0].WaitSeconds = 90
		addWatchdogFindings(r, []diagnose.Finding{diagnosed})
		if f := r.Findings[0]; len(r.Findings) != 1 || f.Root.Site.Func != want || f.WaitSeconds != 90 {
			t.Errorf("with a root that is inferred %t: got %+v", inferred, r.Findings)
		}
	}
}

func TestAStatusNotesMissedAndUnlistedRuns(t *testing.T) {
	r := &report.Report{Sources: make([]report.Source, 1)}
	addStatus(r, &report.Status{RunsOmitted: 1200, Jobs: []report.JobStatus{
		{Name: "poll", Missed: 3, BlockedBy: "poll"}, {Name: "well"}, {Name: "mail", Missed: 1, BlockedBy: "poll"},
	}})
	want := []string{
		"the watchdog has 1,200 more runs under way than it lists",
		`job "poll" has missed 3 of its due runs, behind its own last run`, `job "mail" has missed 1 of its due runs, behind job "poll"`,
	}
	if got := r.Sources[0].Notes; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
