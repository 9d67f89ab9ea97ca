package bench

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/render"
	"github.com/stuckdump/stuckdump/report"
)

// reportFinding is the i-th of many distinct findings, each 20 frames deep.
func reportFinding(i int) diagnose.Finding {
	f := diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.NetRead, Protocol: diagnose.HTTP, Count: 20, Job: fmt.Sprint("job-", i),
		Peer: "10.0.0.7:443", PeerState: "has acknowledged all we sent; nothing received for 4m59s", HonoursContext: diagnose.Yes,
		What:     "network read: waiting for HTTP response headers",
		Summary:  "The run is waiting for HTTP response headers from 10.0.0.7:443.",
		Fix:      "set http.Client.Timeout, or build the request with http.NewRequestWithContext",
		Evidence: []string{"The run is past its deadline."},
	}
	for depth := range 20 {
		frame := dumpops.NewFrame("net/http.(*persistConn).roundTrip", "net/http/transport.go", 100+depth)
		if depth >= 12 {
			frame = dumpops.NewFrame(fmt.Sprintf("example.com/billing.step%d_%d", i, depth), "example.com/billing/sync.go", depth)
		}
		f.Stack = append(f.Stack, diagnose.Frame{Frame: frame, User: depth >= 12})
	}
	f.Site = f.Stack[12].Frame
	return f
}

func reportEvent(i int) report.Event {
	f := reportFinding(i)
	return report.Event{
		Type: report.Overrun, Time: time.Now(), Incident: fmt.Sprint(i), Job: f.Job, Run: 1, Count: 1,
		Elapsed: time.Minute, Deadline: time.Minute, Summary: f.Summary, Finding: &f, Attrs: []slog.Attr{slog.String("tenant", "acme")},
	}
}

func zapJSONSink(w io.Writer) report.Sink {
	core := zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(w), zapcore.InfoLevel)
	return report.NewZapSink(zap.New(zapcore.NewSamplerWithOptions(core, time.Second, 100, 100)))
}

func BenchmarkSink(b *testing.B) {
	files, err := report.NewFileSink(b.TempDir(), report.FileLimits{})
	if err != nil {
		b.Fatal(err)
	}
	for _, tc := range []struct {
		name string
		sink report.Sink
	}{
		{"zap", zapJSONSink(io.Discard)},
		{"slog", report.NewSlogSink(slog.New(slog.NewJSONHandler(io.Discard, nil)))},
		{"file", files},
	} {
		b.Run(tc.name+"/stuckdump", func(b *testing.B) {
			b.ReportAllocs()
			e := reportEvent(0)
			for i := 0; b.Loop(); i++ {
				e.Incident = fmt.Sprint(i)
				if err := tc.sink.Emit(e); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkWriteReport(b *testing.B) {
	for _, findings := range []int{1, 5000} {
		r := &report.Report{Sources: []report.Source{{Name: "localhost:6060"}}}
		for i := range findings {
			r.Findings = append(r.Findings, reportFinding(i))
		}
		for _, tc := range []struct {
			name  string
			write func(io.Writer, *report.Report) error
		}{
			{"text", func(w io.Writer, r *report.Report) error { return render.Text(w, r, render.TextOptions{}) }},
			{"all", func(w io.Writer, r *report.Report) error {
				return render.Text(w, r, render.TextOptions{All: true})
			}},
			{"json", render.JSON}, {"html", render.HTML}, {"pprof", render.Pprof},
		} {
			b.Run(fmt.Sprintf("%s-%d/stuckdump", tc.name, findings), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := tc.write(io.Discard, r); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkStatusPage(b *testing.B) {
	for _, jobs := range []int{10, 10_000} {
		status := report.Status{Time: time.Now(), Healthy: true}
		for i := range jobs {
			status.Jobs = append(status.Jobs, report.JobStatus{Name: fmt.Sprint("job-", i), LastSuccess: status.Time, NextDue: status.Time})
		}
		for i := range min(jobs, 100) {
			status.Recent = append(status.Recent, reportEvent(i))
		}
		handler := render.StatusHandler(func() report.Status { return status })
		for _, path := range []string{"page", "status.json", "healthz"} {
			b.Run(fmt.Sprintf("%s-%d/stuckdump", path, jobs), func(b *testing.B) {
				b.ReportAllocs()
				request := httptest.NewRequest("GET", "/"+path, nil)
				for b.Loop() {
					handler.ServeHTTP(&httptest.ResponseRecorder{}, request)
				}
			})
		}
	}
}

func BenchmarkReadAlerts(b *testing.B) {
	const chatter = `{"level":"info","ts":1773489600.5,"msg":"request served","path":"/invoices/7","status":200}` + "\n"
	for _, linesBetween := range []int{0, 100} {
		var log bytes.Buffer
		sink := zapJSONSink(&log)
		for i := range 1000 {
			if err := sink.Emit(reportEvent(i)); err != nil {
				b.Fatal(err)
			}
			log.Write(bytes.Repeat([]byte(chatter), linesBetween))
		}
		b.Run(fmt.Sprintf("%d-lines-between/stuckdump", linesBetween), func(b *testing.B) {
			b.SetBytes(int64(log.Len()))
			for b.Loop() {
				if r, err := report.Read(bytes.NewReader(log.Bytes())); err != nil || len(r.Findings) != 1000 {
					b.Fatal("alerts were lost: ", err)
				}
			}
		})
	}
}

// BenchmarkWatchForAlerts is what looking for alerts adds to the reading of a dump that has none.
func BenchmarkWatchForAlerts(b *testing.B) {
	dump, err := os.ReadFile("../../testdata/forms/clean.txt")
	if err != nil {
		b.Fatal(err)
	}
	dump = bytes.Repeat(dump, (32<<20)/len(dump))
	b.Run("32MiB/stuckdump", func(b *testing.B) {
		b.SetBytes(int64(len(dump)))
		for b.Loop() {
			if _, err := report.Read(bytes.NewReader(dump)); err == nil {
				b.Fatal("a dump was taken for a report")
			}
		}
	})
}
