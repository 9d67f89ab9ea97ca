package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/findingtest"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

func oneProcess(findings ...diagnose.Finding) *report.Report {
	return &report.Report{Sources: []report.Source{{Name: "localhost:6060", Goroutines: 1227, Plumbing: 9}}, Findings: findings}
}

func fleet() *report.Report {
	common, rare := findingtest.Read(), findingtest.Group()
	r := &report.Report{}
	for i := range 40 {
		name := fmt.Sprintf("billing-%d:6060", i)
		r.Sources = append(r.Sources, report.Source{Name: name, Goroutines: 9000, Notes: []string{"took only the profile; raise --pause-budget for more"}})
		if i != 7 && i != 31 {
			common.Sources = append(common.Sources, name)
		}
	}
	common.Count, rare.Sources = 38, []string{"billing-7:6060"}
	r.Sources = append(r.Sources, report.Source{Name: "billing-40:6060", Error: "connection refused"})
	r.Findings = []diagnose.Finding{common, rare}
	return r
}

func TestTextGolden(t *testing.T) {
	busy := oneProcess(append([]diagnose.Finding{findingtest.Read()}, findingtest.Idle(30)...)...)
	busy.Sources[0].Truncated = true
	busy.Sources[0].Runs = []report.RunStatus{
		{Job: "poll", ElapsedSeconds: 0.02}, {Job: "poll", ElapsedSeconds: 1.5},
		{Job: "sync-invoices", ElapsedSeconds: 301, DeadlineSeconds: 300, Overdue: true},
	}
	agent, stopped := oneProcess(findingtest.Chain(), findingtest.Deadlock()), oneProcess()
	agent.Sources[0].Program = &stackdump.Program{PID: 4242, Name: "billing", GoVersion: "go1.26.1", State: stackdump.Sleeping, CPUPercent: 1.4, UptimeSeconds: 7260}
	stopped.Sources[0].Program = &stackdump.Program{PID: 4242, Name: "billing", State: stackdump.Frozen}
	young := oneProcess(append(findingtest.Idle(3), findingtest.Read())...)
	young.Findings[3].Verdict, young.Findings[3].TooYoung, young.Findings[3].Job, young.Findings[3].Evidence = diagnose.Waiting, true, "", nil
	mostlyDown := &report.Report{Sources: []report.Source{{Name: "a:6060", Goroutines: 9}, {Name: "b:6060", Error: "refused"}, {Name: "c:6060", Error: "refused"}}}
	for name, got := range map[string]string{
		"chain":    asText(t, agent, TextOptions{Width: 100}),
		"stopped":  asText(t, stopped, TextOptions{}),
		"young":    asText(t, young, TextOptions{Width: 60, Recheck: strings.Fields("stuckdump --interval 1m0s billing-1.internal:6060 billing-2.internal:6060")}),
		"down":     asText(t, mostlyDown, TextOptions{}),
		"read":     asText(t, oneProcess(findingtest.Read()), TextOptions{}),
		"narrow":   asText(t, fleet(), TextOptions{Width: 60}),
		"root":     asText(t, oneProcess(findingtest.Group()), TextOptions{}),
		"all":      asText(t, oneProcess(findingtest.Group(), findingtest.Idle(1)[0]), TextOptions{All: true}),
		"busy":     asText(t, busy, TextOptions{}),
		"idle":     asText(t, oneProcess(findingtest.Idle(40)...), TextOptions{}),
		"fleet":    asText(t, fleet(), TextOptions{}),
		"empty":    asText(t, oneProcess(), TextOptions{}),
		"failed":   asText(t, &report.Report{Sources: []report.Source{{Name: "db:6060", Error: "db:6060 refused the connection"}}}, TextOptions{}),
		"incident": asText(t, endedIncident(), TextOptions{}),
	} {
		checkGolden(t, name+".txt", got)
	}
}

func TestAReplicaWithAYoungerWaitIsAtTheLine(t *testing.T) {
	stuck, young := findingtest.Group(), findingtest.Group()
	stuck.Sources, young.Sources, young.Verdict = []string{"a"}, []string{"b"}, diagnose.Waiting
	var out strings.Builder
	r := &report.Report{Sources: []report.Source{{Name: "a"}, {Name: "b"}, {Name: "c"}}, Findings: []diagnose.Finding{stuck, young}}
	if err := Text(&out, r, TextOptions{}); err != nil {
		t.Fatal(err)
	}
	if want := "2 of 3 replicas wait at this line; not c; this finding is from a"; !strings.Contains(out.String(), want) {
		t.Errorf("want %q in:\n%s", want, &out)
	}
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

func TestColourChangesNothingElse(t *testing.T) {
	coloured := asText(t, fleet(), TextOptions{Color: true})
	if want := asText(t, fleet(), TextOptions{}); colour.ReplaceAllString(coloured, "") != want {
		t.Errorf("got:\n%s\nwant:\n%s", coloured, want)
	}
	if !strings.Contains(coloured, "\x1b[1;36m> main.syncInvoices") {
		t.Errorf("the user's findingtest.Frame does not stand out:\n%q", coloured)
	}
}

func TestLinesFitAndLoseNothing(t *testing.T) {
	r := fleet()
	long := findingtest.Everywhere(strings.Repeat("長い", 70) + strings.Repeat("x", 200) + " and\x1b " + strings.Repeat("é ", 40))
	r.Findings = slices.Concat([]diagnose.Finding{findingtest.Chain(), long}, r.Findings, slices.Repeat([]diagnose.Finding{long}, 3))
	r.Events = []report.Event{overrun()}
	letters := func(text string) string { return strings.Join(strings.Fields(text), "") }
	for width := minWidth; width <= 130; width++ {
		all := asText(t, r, TextOptions{Width: width, All: true})
		if letters(all) != letters(asText(t, r, TextOptions{All: true})) {
			t.Fatalf("wrapping at %d changed the text:\n%s", width, all)
		}
		for line := range strings.SplitSeq(all+colour.ReplaceAllString(asText(t, r, TextOptions{Width: width, Color: true}), ""), "\n") {
			if n := utf8.RuneCountInString(line) + strings.Count(line, "長") + strings.Count(line, "い"); n > width || !utf8.ValidString(line) {
				t.Fatalf("%d columns in %d: %q", n, width, line)
			}
		}
	}
}

func TestStuckFindingsOutlastTheFold(t *testing.T) {
	findings := findingtest.Idle(60)
	for i := range findings {
		if findings[i].TooYoung = i >= 15; i < 15 {
			findings[i].Verdict = diagnose.Stuck
		}
	}
	if got := asText(t, oneProcess(findings...), TextOptions{}); !strings.Contains(got, "main.worker14 ") || !strings.Contains(got, "45 more findings") {
		t.Errorf("got:\n%s", got)
	}
	if got := asText(t, oneProcess(findings...), TextOptions{All: true}); !strings.Contains(got, "> main.worker59 ") || strings.Contains(got, ellipsis) {
		t.Errorf("with All, got:\n%s", got)
	}
}

func TestFoldedStackKeepsTheSite(t *testing.T) {
	f := findingtest.Read()
	wrapper := []diagnose.Frame{findingtest.Frame("main.(*logged).RoundTrip", "example.com/billing/client.go", 9), f.Stack[2]}
	f.Stack = slices.Concat(slices.Repeat(wrapper, 20), f.Stack, slices.Repeat(wrapper, 20))
	got := asText(t, oneProcess(f), TextOptions{})
	if !strings.Contains(got, "> main.syncInvoices") || !strings.HasSuffix(got, "… 41 outer frames\n") || strings.Count(got, "\n") > screenLines {
		t.Errorf("got:\n%s", got)
	}
}

func TestSiteInALibraryStandsOut(t *testing.T) {
	f := findingtest.Read()
	f.Stack, f.Site = f.Stack[:5], f.Stack[3].Frame
	if got := asText(t, oneProcess(f), TextOptions{}); !strings.Contains(got, "> net/http.(*Client).Do") || f.Stack[3].User {
		t.Errorf("got:\n%s", got)
	}
}

func TestRecordedHangsFitOneScreen(t *testing.T) {
	paths := slices.Concat(must(filepath.Glob("../../testdata/corpus/*/debug2.txt*")), must(filepath.Glob("../../testdata/corpus/*/profile.pb.gz")))
	if len(paths) == 0 {
		t.Fatal("the recorded dumps are missing")
	}
	for _, path := range paths {
		dump := must(stackdump.Parse(bytes.NewReader(must(os.ReadFile(path)))))
		r := oneProcess(diagnosis.Process(diagnosis.Input{Samples: []*stackdump.Dump{dump}, MinWait: time.Minute}).Findings...)
		r.Sources[0].Notes = []string{"a note, which takes room too"}
		lines := slices.Collect(strings.Lines(asText(t, r, TextOptions{})))
		if len(lines) > 25 {
			t.Errorf("%s takes %d lines:\n%s", path, len(lines), strings.Join(lines, ""))
		}
		first := slices.IndexFunc(r.Findings, func(f diagnose.Finding) bool { return f.Verdict == diagnose.Stuck || f.TooYoung })
		if first < 0 {
			continue
		}
		f, top := r.Findings[first], strings.Join(lines[:min(len(lines), 16)], "")
		for _, want := range []string{string(f.Kind), f.What, f.Site.Func, f.Fix} {
			if !strings.Contains(top, want) {
				t.Errorf("%s: %q is not in the first lines:\n%s", path, want, top)
			}
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	r := &report.Report{
		Findings: slices.Repeat([]diagnose.Finding{findingtest.Everywhere(findingtest.Hostile)}, 2),
		Events:   []report.Event{{Type: report.Overrun, Job: findingtest.Hostile, BlockedBy: findingtest.Hostile, Action: findingtest.Hostile, Attrs: []slog.Attr{slog.String(findingtest.Hostile, findingtest.Hostile)}}},
		Sources:  []report.Source{{Name: findingtest.Hostile, Notes: []string{findingtest.Hostile}, Runs: []report.RunStatus{{Job: findingtest.Hostile}}}, {Name: "b"}, {Name: findingtest.Hostile, Error: findingtest.Hostile}},
	}
	var asJSON, asHTML bytes.Buffer
	if err := JSON(&asJSON, r); err != nil {
		t.Fatal(err)
	}
	if err := HTML(&asHTML, r); err != nil {
		t.Fatal(err)
	}
	for name, out := range map[string]string{
		"text":   asText(t, r, TextOptions{}),
		"all":    asText(t, r, TextOptions{All: true}),
		"colour": colour.ReplaceAllString(asText(t, r, TextOptions{Color: true}), ""),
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
	if got := must(report.Read(&asJSON)).Findings[0].Job; got != findingtest.Hostile {
		t.Errorf("JSON changed the name to %q", got)
	}
}

func TestJSON(t *testing.T) {
	r := oneProcess(findingtest.Group(), diagnose.Finding{Kind: diagnose.Unknown})
	var out, empty bytes.Buffer
	if err := JSON(&out, r); err != nil {
		t.Fatal(err)
	}
	checkGolden(t, "report.json", out.String())
	if r.Schema != 0 || r.Findings[1].Stack != nil {
		t.Error("JSON changed the report")
	}
	if got, want := asText(t, must(report.Read(&out)), TextOptions{}), asText(t, r, TextOptions{}); got != want {
		t.Errorf("read back:\n%s\nwant:\n%s", got, want)
	}

	if err := JSON(&empty, &report.Report{}); err != nil {
		t.Fatal(err)
	}
	if got := string(must(json.Marshal(json.RawMessage(empty.Bytes())))); got != `{"schema":1,"sources":[],"findings":[]}` {
		t.Errorf("got %s", got)
	}
}

func TestFailedWritesAreErrors(t *testing.T) {
	_, out := io.Pipe()
	out.Close()
	r := oneProcess(findingtest.Read())
	for i, err := range []error{Text(out, r, TextOptions{}), JSON(out, r), HTML(out, r), Pprof(out, r), Dump(out, &stackdump.Dump{Crash: stackdump.Crash{Kind: stackdump.Deadlock}})} {
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("writer %d: got %v", i, err)
		}
	}
}

func FuzzWhatWasRead(f *testing.F) {
	f.Add(string(must(os.ReadFile("testdata/report.json"))))
	f.Add(string(must(json.Marshal(overrun()))))
	f.Fuzz(func(t *testing.T, input string) {
		r, err := report.Read(strings.NewReader(input))
		if err != nil {
			return
		}
		for _, all := range []bool{false, true} {
			if out := asText(t, r, TextOptions{All: all}); strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && words.IsControl(r) }) {
				t.Errorf("a control character reached the terminal: %q", out)
			}
		}
		var out bytes.Buffer
		if err := errors.Join(JSON(&out, r), HTML(io.Discard, r), Pprof(io.Discard, r)); err != nil {
			t.Fatal(err)
		}
		if again, err := report.Read(&out); err != nil || len(again.Findings) != len(r.Findings) {
			t.Errorf("the report's own JSON does not read back: %v", err)
		}
	})
}
