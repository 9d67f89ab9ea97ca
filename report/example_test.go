package report_test

import (
	"fmt"
	"log"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/report"
)

func ExampleRead() {
	const pasted = `billing-7 | {"level":"error","msg":"job is stuck","event":"overrun","incident":"7f3a9c21",` +
		`"job":"sync-invoices","kind":"net-read","site":"main.syncInvoices","peer":"10.0.0.7:443"}`
	r, err := report.Read(strings.NewReader(pasted))
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range r.Findings {
		fmt.Println(f.Verdict, f.Kind, f.Site.Func, f.Peer)
	}
	// Output: stuck net-read main.syncInvoices 10.0.0.7:443
}

func ExampleNewSlogSink() {
	// A program gives the sink to watchdog.Config.Sinks, and the watchdog calls Emit.
	sink := report.NewSlogSink(slog.New(slog.NewTextHandler(os.Stdout, nil)))
	err := sink.Emit(report.Event{
		Type: report.Missed, Time: time.Date(2026, 3, 14, 12, 0, 0, 0, time.UTC),
		Job: "send-reminders", Count: 4, BlockedBy: "sync-invoices",
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: time=2026-03-14T12:00:00.000Z level=ERROR msg="job did not start" event=missed job=send-reminders count=4 blocked_by=sync-invoices
}
