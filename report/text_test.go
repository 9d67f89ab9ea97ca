package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

func oneProcess(findings ...diagnose.Finding) *Report {
	return &Report{Sources: []Source{{Name: "localhost:6060", Goroutines: 1227, Plumbing: 9}}, Findings: findings}
}

func fleet() *Report {
	common, rare := readFinding(), groupFinding()
	r := &Report{}
	for i := range 40 {
		name := fmt.Sprintf("billing-%d:6060", i)
		r.Sources = append(r.Sources, Source{Name: name, Goroutines: 9000, Notes: []string{"took only the profile; raise --pause-budget for more"}})
		if i != 7 && i != 31 {
			common.Sources = append(common.Sources, name)
		}
	}
	common.Count, rare.Sources = 38, []string{"billing-7:6060"}
	r.Sources = append(r.Sources, Source{Name: "billing-40:6060", Error: "connection refused"})
	r.Findings = []diagnose.Finding{common, rare}
	return r
}

func TestTextGolden(t *testing.T) {
	busy := oneProcess(append([]diagnose.Finding{readFinding()}, idleFindings(30)...)...)
	busy.Sources[0].Truncated = true
	busy.Sources[0].Runs = []RunStatus{
		{Job: "poll", ElapsedSeconds: 0.02}, {Job: "poll", ElapsedSeconds: 1.5},
		{Job: "sync-invoices", ElapsedSeconds: 301, DeadlineSeconds: 300, Overdue: true},
	}
	for name, got := range map[string]string{
		"read":     asText(t, oneProcess(readFinding()), TextOptions{}),
		"narrow":   asText(t, fleet(), TextOptions{Width: 60}),
		"root":     asText(t, oneProcess(groupFinding()), TextOptions{}),
		"all":      asText(t, oneProcess(groupFinding(), idleFindings(1)[0]), TextOptions{All: true}),
		"busy":     asText(t, busy, TextOptions{}),
		"idle":     asText(t, oneProcess(idleFindings(40)...), TextOptions{}),
		"fleet":    asText(t, fleet(), TextOptions{}),
		"empty":    asText(t, oneProcess(), TextOptions{}),
		"failed":   asText(t, &Report{Sources: []Source{{Name: "db:6060", Error: "db:6060 refused the connection"}}}, TextOptions{}),
		"incident": asText(t, fromEvents([]Event{overrun(), next(overrun(), Ended)}), TextOptions{}),
	} {
		checkGolden(t, name+".txt", got)
	}
}

func TestAReplicaWithAYoungerWaitIsAtTheLine(t *testing.T) {
	stuck, young := groupFinding(), groupFinding()
	stuck.Sources, young.Sources, young.Verdict = []string{"a"}, []string{"b"}, diagnose.Waiting
	var out strings.Builder
	r := &Report{Sources: []Source{{Name: "a"}, {Name: "b"}, {Name: "c"}}, Findings: []diagnose.Finding{stuck, young}}
	if err := WriteText(&out, r, TextOptions{}); err != nil {
		t.Fatal(err)
	}
	if want := "2 of 3 replicas wait at this line; not c; this finding is from a"; !strings.Contains(out.String(), want) {
		t.Errorf("want %q in:\n%s", want, &out)
	}
}

func TestEventString(t *testing.T) {
	blocking, pile, ended := overrun(), overrun(), next(overrun(), Ended)
	blocking.Blocks = "send-reminders (due 4m ago, not started)"
	pile.Count, pile.Finding, pile.Attrs, pile.Summary = 1000, nil, nil, "No stack could be captured in time."
	ended.Remaining = 2
	missed := Event{Type: Missed, Job: "send-reminders", Count: 4, Late: 4 * time.Minute, BlockedBy: "sync-invoices", Finding: blocking.Finding, Summary: "4 due runs did not start."}
	checkGolden(t, "events.txt", fmt.Sprintf("%v\n%v\n%v\n%v\n", blocking, pile, ended, missed))
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

func TestColourChangesNothingElse(t *testing.T) {
	coloured := asText(t, fleet(), TextOptions{Color: true})
	if want := asText(t, fleet(), TextOptions{}); colour.ReplaceAllString(coloured, "") != want {
		t.Errorf("got:\n%s\nwant:\n%s", coloured, want)
	}
	if !strings.Contains(coloured, "\x1b[1;36m> main.syncInvoices") {
		t.Errorf("the user's frame does not stand out:\n%q", coloured)
	}
}

func TestStuckFindingsOutlastTheFold(t *testing.T) {
	findings := idleFindings(60)
	for i := range 15 {
		findings[i].Verdict = diagnose.Stuck
	}
	if got := asText(t, oneProcess(findings...), TextOptions{}); !strings.Contains(got, "main.worker14 ") || !strings.Contains(got, "45 more findings") {
		t.Errorf("got:\n%s", got)
	}
	if got := asText(t, oneProcess(findings...), TextOptions{All: true}); !strings.Contains(got, "> main.worker59 ") || strings.Contains(got, ellipsis) {
		t.Errorf("with All, got:\n%s", got)
	}
}

func TestFoldedStackKeepsTheSite(t *testing.T) {
	f := readFinding()
	wrapper := []diagnose.Frame{frame("main.(*logged).RoundTrip", "example.com/billing/client.go", 9), f.Stack[2]}
	f.Stack = slices.Concat(slices.Repeat(wrapper, 20), f.Stack, slices.Repeat(wrapper, 20))
	got := asText(t, oneProcess(f), TextOptions{})
	if !strings.Contains(got, "> main.syncInvoices") || !strings.HasSuffix(got, "… 41 outer frames\n") || strings.Count(got, "\n") > screenLines {
		t.Errorf("got:\n%s", got)
	}
}

func TestSiteInALibraryStandsOut(t *testing.T) {
	f := readFinding()
	f.Stack, f.Site = f.Stack[:5], f.Stack[3].Frame
	if got := asText(t, oneProcess(f), TextOptions{}); !strings.Contains(got, "> net/http.(*Client).Do") || f.Stack[3].User {
		t.Errorf("got:\n%s", got)
	}
}

func TestRecordedHangsFitOneScreen(t *testing.T) {
	paths := slices.Concat(must(filepath.Glob("../testdata/corpus/*/debug2.txt*")), must(filepath.Glob("../testdata/corpus/*/profile.pb.gz")))
	if len(paths) == 0 {
		t.Fatal("the recorded dumps are missing")
	}
	for _, path := range paths {
		dump := must(stackdump.Parse(bytes.NewReader(must(os.ReadFile(path)))))
		r := oneProcess(diagnose.Process(diagnose.Input{Samples: []*stackdump.Dump{dump}, MinWait: time.Minute}).Findings...)
		r.Sources[0].Notes = []string{"a note, which takes room too"}
		lines := slices.Collect(strings.Lines(asText(t, r, TextOptions{})))
		if len(lines) > 25 {
			t.Errorf("%s takes %d lines:\n%s", path, len(lines), strings.Join(lines, ""))
		}
		if len(r.Findings) == 0 {
			continue
		}
		f, top := r.Findings[0], strings.Join(lines[:min(len(lines), 10)], "")
		for _, want := range []string{string(f.Kind), f.What, f.Site.Func, f.Fix} {
			if !strings.Contains(top, want) {
				t.Errorf("%s: %q is not in the first ten lines:\n%s", path, want, top)
			}
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	r := &Report{
		Findings: slices.Repeat([]diagnose.Finding{hostileFinding(hostile)}, 2),
		Events:   []Event{hostileEvent(hostile)},
		Sources:  []Source{{Name: hostile, Notes: []string{hostile}, Runs: []RunStatus{{Job: hostile}}}, {Name: "b"}, {Name: hostile, Error: hostile}},
	}
	var asJSON, asHTML bytes.Buffer
	if err := WriteJSON(&asJSON, r); err != nil {
		t.Fatal(err)
	}
	if err := WriteHTML(&asHTML, r); err != nil {
		t.Fatal(err)
	}
	for name, out := range map[string]string{
		"text":   asText(t, r, TextOptions{}),
		"all":    asText(t, r, TextOptions{All: true}),
		"colour": colour.ReplaceAllString(asText(t, r, TextOptions{Color: true}), ""),
		"event":  r.Events[0].String(),
		"JSON":   asJSON.String(),
		"HTML":   asHTML.String(),
	} {
		if strings.ContainsAny(out, "\x1b\a\r\x7f\u009b\u202e") || strings.Contains(out, "\nSTUCK\\") || !strings.Contains(out, "gnp.exe") {
			t.Errorf("%s: got %.2000q", name, out)
		}
	}
	if strings.Contains(asHTML.String(), "<img") {
		t.Error("a name became markup")
	}
	if got := must(Read(&asJSON)).Findings[0].Job; got != hostile {
		t.Errorf("JSON changed the name to %q", got)
	}
}

func TestJSON(t *testing.T) {
	r := oneProcess(groupFinding(), diagnose.Finding{Kind: diagnose.Unknown})
	var out, empty bytes.Buffer
	if err := WriteJSON(&out, r); err != nil {
		t.Fatal(err)
	}
	checkGolden(t, "report.json", out.String())
	if r.Schema != 0 || r.Findings[1].Stack != nil {
		t.Error("WriteJSON changed the report")
	}
	if got, want := asText(t, must(Read(&out)), TextOptions{}), asText(t, r, TextOptions{}); got != want {
		t.Errorf("read back:\n%s\nwant:\n%s", got, want)
	}

	if err := WriteJSON(&empty, &Report{}); err != nil {
		t.Fatal(err)
	}
	if got := string(must(json.Marshal(json.RawMessage(empty.Bytes())))); got != `{"schema":1,"sources":[],"findings":[]}` {
		t.Errorf("got %s", got)
	}
}
