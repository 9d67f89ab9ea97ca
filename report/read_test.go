package report

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/alertlog"
)

// checkHang checks that r has the finding of overrun(), and no other.
func checkHang(t *testing.T, r *Report, verdict diagnose.Verdict) {
	t.Helper()
	if len(r.Findings) != 1 {
		t.Fatalf("got %d findings: %+v", len(r.Findings), r.Findings)
	}
	got, want := r.Findings[0], readFinding()
	want.Verdict, got.Evidence, want.Evidence = verdict, nil, nil
	if g, w := must(json.Marshal(got)), must(json.Marshal(want)); !bytes.Equal(g, w) {
		t.Errorf("got:\n%s\nwant:\n%s", g, w)
	}
}

func eachLine(change func(line string) string) func(string) string {
	return func(text string) string {
		var out strings.Builder
		for line := range strings.Lines(text) {
			out.WriteString(change(strings.TrimSuffix(line, "\n")) + "\n")
		}
		return out.String()
	}
}

func jsonString(s string) string { return string(must(json.Marshal(s))) }

func indent(text string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(text), "", "    "); err != nil {
		panic(err)
	}
	return out.String()
}

func array(text string) string {
	return "[" + strings.ReplaceAll(strings.TrimSpace(text), "\n", ",") + "]"
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	w.Close()
	return out.String()
}

var inDockerLog = eachLine(func(l string) string { return `{"log":` + jsonString(l+"\n") + `,"stream":"stderr"}` })

const noise = "GET /incident/7 {\"unbalanced\": {\n\"stray quote, event=overrun }}\nfunc main() {\n" +
	`{"level":"info","event":"login","incident":"none","job":"x"}` + "\n"

// anyForms can hold lines of any encoding, and jsonForms only JSON.
var anyForms = map[string]func(string) string{
	"clean":           func(s string) string { return s },
	"no last newline": strings.TrimSpace,
	"prefixed":        eachLine(func(l string) string { return `Mar 14 12:00:00 host billing[7]: [pod/a] ` + l }),
	"logfmt prefix":   eachLine(func(l string) string { return `pod=a stream="std err" ` + l }),
	"odd quote":       eachLine(func(l string) string { return `19" rack | ` + l }),
	"in a string":     inDockerLog,
	"in two strings":  func(s string) string { return inDockerLog(inDockerLog(s)) },
	"in logfmt":       eachLine(func(l string) string { return "pod=a line=" + strconv.Quote(l) }),
	"in CSV":          eachLine(func(l string) string { return `"a","` + strings.ReplaceAll(l, `"`, `""`) + `",3` }),
	"string array": func(s string) string {
		return indent(`{"values":` + array(eachLine(func(l string) string { return `["1",` + jsonString(l) + `]` })(s)) + "}")
	},
	"other lines":  eachLine(func(l string) string { return noise + l + "\n" + noise }),
	"pasted twice": func(s string) string { return s + s },
	"newest first": func(s string) string {
		lines := slices.Collect(strings.Lines(s))
		slices.Reverse(lines)
		return strings.Join(lines, "")
	},
	"CRLF and BOM": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	"UTF-16": func(s string) string {
		return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
	},
	"gzip":            gzipped,
	"coloured":        eachLine(func(l string) string { return strings.ReplaceAll(l, " event=", " \x1b[2mevent=\x1b[0m") + "\x1b[0m" }),
	"no-break spaces": strings.NewReplacer(" ", "\u00a0").Replace,
	"HTML":            html.EscapeString,
	"split by a node": eachLine(func(l string) string {
		return "2026-03-14T12:00:00Z stderr P " + l[:len(l)/2] + "\n2026-03-14T12:00:00Z stderr F " + l[len(l)/2:]
	}),
	"late in a long line": func(s string) string {
		return "[" + strings.Repeat(`"a \"long\" line",`, 30_000) + array(eachLine(jsonString)(s))[1:]
	},
}

var jsonForms = map[string]func(string) string{
	"in an object":     eachLine(func(l string) string { return `{"schema":"log/v2","labels":{"a":"b"},"payload":` + l + `}` }),
	"pretty":           eachLine(indent),
	"array":            array,
	"pretty array":     func(s string) string { return indent(array(s)) },
	"pretty, prefixed": func(s string) string { return eachLine(func(l string) string { return "> " + l })(indent(array(s))) },
	"escaped":          eachLine(func(l string) string { return "log: " + strings.Trim(jsonString(l), `"`) }),
	"events export":    func(s string) string { return `{"events":` + array(inDockerLog(s)) + `}` },
}

func TestReadAlerts(t *testing.T) {
	open := []Event{overrun(), next(overrun(), Overrun)}
	over := append(slices.Clone(open), next(open[1], Ended))
	for encoding := range encodings {
		for i, forms := range []map[string]func(string) string{anyForms, jsonForms} {
			for name, form := range forms {
				if i == 1 && !strings.Contains(encoding, "JSON") {
					continue
				}
				t.Run(encoding+"/"+name, func(t *testing.T) {
					for verdict, events := range map[diagnose.Verdict][]Event{diagnose.Stuck: open, Over: over} {
						r, err := Read(iotest.HalfReader(strings.NewReader(form(logged(t, encoding, events...)))))
						if err != nil {
							t.Fatal(err)
						}
						if checkHang(t, r, verdict); len(r.Events) != len(events) || r.Sources[0].Truncated {
							t.Errorf("got %d of %d events, from %+v", len(r.Events), len(events), r.Sources)
						}
					}
				})
			}
		}
	}
}

func TestReadKeepsTimesAndNames(t *testing.T) {
	for _, name := range []string{hostile, "007", "12e3", "true", `a=b "c" {d}`, "{x}", strings.TrimSpace(logged(t, "zap JSON", next(overrun(), Ended)))} {
		for encoding := range encodings {
			e := overrun()
			e.Job, e.Time = name, noon.In(time.FixedZone("", 5*3600+1800))
			text := logged(t, encoding, e)
			if encoding == "slog JSON" {
				text = indent(text)
			}
			r := must(Read(strings.NewReader(text)))
			if len(r.Events) != 1 || r.Events[0].Job != name || !r.Events[0].Time.Equal(e.Time) || r.Events[0].Elapsed != e.Elapsed {
				t.Errorf("%s, job %q: got %v at %v", encoding, name, r.Events, r.Events[0].Time)
			}
		}
	}
}

func TestReadIndentedValueThatLooksLikeMembers(t *testing.T) {
	e := overrun()
	e.Summary = `job "a": stuck, "b": too }`
	if got := must(Read(strings.NewReader(indent(logged(t, "zap JSON", e))))).Events[0]; got.Summary != e.Summary || got.Finding.Fix == "" {
		t.Errorf("got %+v", got)
	}
}

func TestReadAcrossBlockEdges(t *testing.T) {
	alert, filler := indent(logged(t, "zap JSON", overrun())), "an ordinary line\n"
	for offset := 0; offset < len(alert); offset += 100 {
		log := strings.Repeat(filler, (3*alertlog.BlockBytes-offset)/len(filler)) + alert + strings.Repeat(filler, 3*alertlog.BlockBytes/len(filler))
		checkHang(t, must(Read(strings.NewReader(log))), diagnose.Stuck)
	}
}

func TestReadCutAlert(t *testing.T) {
	for encoding := range encodings {
		line := logged(t, encoding, overrun())
		r := must(Read(strings.NewReader(line[:len(line)-100] + "\n" + noise)))
		if f := r.Findings[0]; f.Site.Func != "main.syncInvoices" || f.Verdict != diagnose.Stuck || !r.Sources[0].Truncated {
			t.Errorf("%s: got %+v from %+v", encoding, f, r.Sources)
		}
	}
}

func TestReadCutArchive(t *testing.T) {
	archive := gzipped(logged(t, "zap JSON", overrun()))
	r := must(Read(strings.NewReader(archive[:len(archive)-4])))
	if checkHang(t, r, diagnose.Stuck); !r.Sources[0].Truncated {
		t.Errorf("the cut is not noted: %+v", r.Sources)
	}
}

func TestIncidentVerdicts(t *testing.T) {
	with := func(e Event, count, remaining int) Event {
		e.Count, e.Remaining = count, remaining
		return e
	}
	alarm, more, slow := overrun(), next(overrun(), Overrun), overrun()
	more.Reminder, slow.Type, slow.Time = false, Slow, noon.Add(-time.Minute)
	dead := Event{Type: Missed, Time: noon, Incident: "m", Job: "send-reminders", Count: 4, Summary: "The scheduler has stopped."}
	starved := dead
	starved.BlockedBy, starved.Finding = alarm.Job, alarm.Finding
	unwell, undiagnosed := with(next(alarm, Ended), 10, 1), overrun()
	unwell.AwaitsRecovery, undiagnosed.Finding = true, &diagnose.Finding{Kind: diagnose.Unknown}
	for name, tc := range map[string]struct {
		events []Event
		want   string
	}{
		"only slow":            {[]Event{slow}, "[waiting 1 net-read sync-invoices]"},
		"slow, then stuck":     {[]Event{slow, alarm}, "[stuck 1 net-read sync-invoices]"},
		"counts add":           {[]Event{with(alarm, 600, 0), with(more, 400, 0), with(next(more, Overrun), 1000, 0)}, "[stuck 1000 net-read sync-invoices]"},
		"some have ended":      {[]Event{with(alarm, 10, 0), with(next(alarm, Ended), 7, 3)}, "[stuck 3 net-read sync-invoices]"},
		"aborted and over":     {[]Event{alarm, next(alarm, Aborted), next(more, Ended)}, "[ended 1 net-read sync-invoices]"},
		"only an all-clear":    {[]Event{next(alarm, Ended)}, "[ended 1 net-read sync-invoices]"},
		"not yet well":         {[]Event{with(alarm, 10, 0), unwell}, "[stuck 10 net-read sync-invoices]"},
		"diagnosed at its end": {[]Event{undiagnosed, next(alarm, Ended)}, "[ended 1 net-read sync-invoices]"},
		"stuck again":          {[]Event{alarm, next(alarm, Resumed), next(more, Overrun)}, "[stuck 1 net-read sync-invoices]"},
		"dead scheduler":       {[]Event{dead}, "[stuck 1 unknown send-reminders]"},
		"resumed":              {[]Event{dead, next(dead, Resumed)}, "[ended 1 unknown send-reminders]"},
		"starved":              {[]Event{alarm, starved}, "[stuck 1 net-read sync-invoices]"},
		"shedding":             {[]Event{alarm, {Type: Shedding, Time: noon, Incident: "s", Job: alarm.Job}}, "[stuck 1 net-read sync-invoices]"},
		"open comes first":     {[]Event{dead, alarm, next(alarm, Ended)}, "[stuck 1 unknown send-reminders ended 1 net-read sync-invoices]"},
	} {
		var got []string
		for _, f := range must(Read(strings.NewReader(logged(t, "zap JSON", tc.events...)))).Findings {
			got = append(got, fmt.Sprint(f.Verdict, " ", f.Count, " ", f.Kind, " ", f.Job))
		}
		if fmt.Sprint(got) != tc.want {
			t.Errorf("%s: got %v, want %s", name, got, tc.want)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	for _, input := range []string{"", noise, "{}", `{"schema":1}`, `{"findings":[]}`, string(must(os.ReadFile("../testdata/forms/clean.txt")))} {
		if _, err := Read(strings.NewReader(input)); !errors.Is(err, ErrNotReport) {
			t.Errorf("%.40q: got %v", input, err)
		}
	}
	for input, want := range map[string]string{
		`{"incident_format":2,"events":"new"}`:    "incident file has version 2, and this stuckdump reads up to version 1; use a newer",
		`{"schema":2,"sources":{},"findings":{}}`: "report has version 2",
		`{"schema":1,"sources":[],"findings":[{`:  "damaged or cut short",
		`{"schema":1,"time":"2026-03-14T12:00:00Z","healthy":true,"recent":[` + logged(t, "zap JSON", next(overrun(), Ended)): "damaged or cut short",
		`{"schema":"1","sources":[],"findings":[]}`: `its version is "1"`,
		`{"schema":1,"sources":[],"findings":7}`:    "damaged",
	} {
		_, err := Read(strings.NewReader(input))
		if err == nil || errors.Is(err, ErrNotReport) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

func TestReadPastedReport(t *testing.T) {
	const saved = `{"schema": 1, "sources": [], "findings": [{"verdict": "stuck", "kind": "lock"}]}`
	for _, text := range []string{"```json\n" + saved + "\n```\n", "$ stuckdump --format json\r\n" + saved + "\r\n$ "} {
		if r, err := Read(strings.NewReader(text)); err != nil || len(r.Findings) != 1 || r.Findings[0].Kind != diagnose.Lock {
			t.Errorf("%q: got %+v, %v", text, r, err)
		}
	}
	if _, err := Read(strings.NewReader(strings.Replace(saved, "stuck", "Stuck", 1))); err == nil || !strings.Contains(err.Error(), `verdict "Stuck"`) {
		t.Errorf("an unknown verdict gives %v", err)
	}
}

func TestLongLogIsNotHeld(t *testing.T) {
	chunk, alert := bytes.Repeat([]byte("main.work()\n\texample.com/billing/sync.go:66 +0x1d\n"), 1000), logged(t, "zap JSON", overrun())
	var parts []io.Reader
	for range 1000 {
		parts = append(parts, bytes.NewReader(chunk))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := must(Read(io.MultiReader(append(parts, strings.NewReader(alert))...)))
	runtime.ReadMemStats(&after)
	if checkHang(t, r, diagnose.Stuck); after.TotalAlloc-before.TotalAlloc > 5<<20 {
		t.Errorf("reading 50 MB allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestTooManyAlertsAreRefused(t *testing.T) {
	var log bytes.Buffer
	for i := range maxAlerts + 1 {
		fmt.Fprintf(&log, "event=slow incident=%d job=j\n", i)
	}
	if _, err := Read(&log); err == nil || !strings.Contains(err.Error(), "over 100,000 alerts") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for encoding := range encodings {
		line := logged(f, encoding, overrun(), next(overrun(), Ended))
		f.Add(line)
		f.Add(inDockerLog(line))
	}
	for _, path := range []string{"v1/open.json", "golden/report.json"} {
		f.Add(string(must(os.ReadFile("testdata/" + path))))
	}
	f.Fuzz(func(t *testing.T, input string) {
		r, err := Read(strings.NewReader(input))
		if err != nil {
			return
		}
		out := bytes.NewBuffer(must(json.Marshal(r)))
		if again, err := Read(out); err != nil || len(again.Findings) != len(r.Findings) {
			t.Errorf("the report's own JSON does not read back: %v", err)
		}
	})
}
