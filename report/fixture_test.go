package report

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata/golden")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// hostile is a name with markup, terminal escapes, a line break and a change of text direction.
const hostile = "</script><img src=x onerror=alert(1)>\x1b[2J\x1b]0;x\a\u009b31m\r\nSTUCK\u202egnp.exe\x7f"

var noon = time.Date(2026, 3, 14, 12, 0, 0, 0, time.UTC)

func frame(symbol, file string, line int) diagnose.Frame {
	f := stackdump.NewFrame(symbol, file, line)
	return diagnose.Frame{Frame: f, User: f.Package == "main"}
}

func httpStack(site diagnose.Frame) []diagnose.Frame {
	return []diagnose.Frame{
		frame("net/http.(*persistConn).roundTrip", "net/http/transport.go", 2911),
		frame("net/http.(*Transport).roundTrip", "net/http/transport.go", 704),
		frame("net/http.send", "net/http/client.go", 264),
		frame("net/http.(*Client).Do", "net/http/client.go", 592),
		frame("github.com/go-resty/resty/v2.(*Request).Get", "github.com/go-resty/resty/v2@v2.16.5/request.go", 939),
		site,
		frame("main.main", "example.com/billing/main.go", 20),
	}
}

func readFinding() diagnose.Finding {
	site := frame("main.syncInvoices", "example.com/billing/sync.go", 66)
	return diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.NetRead, Protocol: diagnose.HTTP, Count: 1, Job: "sync-invoices",
		Site: site.Frame, Stack: httpStack(site),
		Peer: "127.0.0.1:8443", PeerState: "has acknowledged all we sent; nothing received for 4m59s",
		HonoursContext: diagnose.Yes,
		What:           "network read: waiting for HTTP response headers",
		Summary:        "main.syncInvoices is waiting for HTTP response headers from 127.0.0.1:8443.",
		Fix:            "set http.Client.Timeout, or build the request with http.NewRequestWithContext",
		Evidence:       []string{"The run is past its deadline of 5m0s."},
	}
}

func groupFinding() diagnose.Finding {
	site, child := frame("main.consolidateRegions", "example.com/billing/jobs.go", 41), frame("main.regionTotal", "example.com/billing/jobs.go", 58)
	f := readFinding()
	f.Root = &diagnose.Root{Kind: f.Kind, What: f.What, Site: child.Frame, Stack: httpStack(child)[:6], Inferred: true, Job: "totals"}
	f.Kind, f.Job, f.What, f.Site = diagnose.WaitGroup, "consolidate-regions", "WaitGroup: waiting for child goroutines", site.Frame
	f.Stack = []diagnose.Frame{frame("sync.runtime_SemacquireWaitGroup", "runtime/sema.go", 114), frame("sync.(*WaitGroup).Wait", "sync/waitgroup.go", 206), site}
	f.Peer, f.LikelyPeer, f.PeerState = "", "10.0.0.7:443", ""
	return f
}

func idleFindings(n int) []diagnose.Finding {
	findings := make([]diagnose.Finding, n)
	for i := range findings {
		site := frame(fmt.Sprintf("main.worker%d", i), "example.com/billing/workers.go", 10*i+10)
		findings[i] = diagnose.Finding{
			Verdict: diagnose.Waiting, Kind: diagnose.ChanReceive, Count: n - i, Site: site.Frame, Stack: []diagnose.Frame{site},
			What: "channel receive", HonoursContext: diagnose.No, WaitSeconds: 300, WaitApproximate: true,
		}
	}
	return findings
}

// hostileFinding has text in every place that takes any.
func hostileFinding(text string) diagnose.Finding {
	f := diagnose.Frame{Frame: stackdump.Frame{Func: text, File: text, Line: 1}, User: true}
	library := diagnose.Frame{Frame: f.Frame}
	stack := []diagnose.Frame{library, library, library, f}
	return diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.Kind(text), Protocol: diagnose.Protocol(text), Count: 1, Job: text, Site: f.Frame,
		Root: &diagnose.Root{Kind: diagnose.Kind(text), Site: f.Frame, Job: text + "2", What: text, Stack: stack},
		Peer: text, LikelyPeer: text, PeerState: text, HonoursContext: diagnose.Answer(text), What: text, Summary: text, Fix: text,
		Evidence: []string{text}, Sources: []string{text}, Stack: stack,
	}
}

func hostileEvent(text string) Event {
	f := hostileFinding(text)
	return Event{
		Type: Overrun, Time: noon, Incident: text, Job: text, Run: 1<<64 - 1, Elapsed: 1<<63 - 1, Deadline: 1<<63 - 1, Late: 1<<63 - 1,
		Count: 1<<31 - 1, Remaining: 1<<31 - 1, Reminder: true, Summary: text, Action: text, Outcome: Outcome(text),
		BlockedBy: text, Blocks: text, Finding: &f, Attrs: []slog.Attr{slog.String(text, text)},
	}
}

func overrun() Event {
	f := readFinding()
	return Event{
		Type: Overrun, Time: noon, Incident: "7f3a9c21", Job: f.Job, Run: 12, Count: 1,
		Elapsed: 5*time.Minute + 3*time.Millisecond, Deadline: 5 * time.Minute,
		Summary: f.Summary, Action: "cancelled", Finding: &f, Attrs: []slog.Attr{slog.String("tenant", "acme")},
	}
}

// next is an event of e's incident, a minute later.
func next(e Event, kind EventType) Event {
	e.Type, e.Time, e.Elapsed, e.Action, e.Reminder = kind, e.Time.Add(time.Minute), e.Elapsed+time.Minute, "", kind == e.Type
	if kind == Ended {
		e.Outcome, e.Summary = Errored, "The run returned an error."
	}
	return e
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func emit(t testing.TB, sink Sink, events ...Event) {
	t.Helper()
	for _, e := range events {
		if err := sink.Emit(e); err != nil {
			t.Fatal(err)
		}
	}
}

func asText(t testing.TB, r *Report, opts TextOptions) string {
	t.Helper()
	var out strings.Builder
	if err := WriteText(&out, r, opts); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func checkGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", "golden", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want := must(os.ReadFile(path)); !bytes.Equal(want, []byte(got)) {
		t.Errorf("%s differs; -update accepts the change\ngot:\n%s\nwant:\n%s", path, got, want)
	}
}
