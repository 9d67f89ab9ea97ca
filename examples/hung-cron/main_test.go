package main

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
)

func TestMain(m *testing.M) { watchtest.Main(m, main) }

func TestTheScheduleResumesAfterTheReset(t *testing.T) {
	const job = "sync-invoices"
	output, events := watchtest.RunProgram(t, 0)

	watchtest.WantFinding(t, events.Await(report.Overrun, job), diagnose.NetRead, "syncInvoices")
	missed := events.Await(report.Missed, job)
	if missed.BlockedBy != job || missed.Count < 2 {
		t.Errorf("want several runs missed behind the job's own, got:\n%v", missed)
	}
	if runtime.GOOS != "linux" {
		return
	}
	if aborted := events.Await(report.Aborted, job); aborted.Action != "reset" {
		t.Errorf("want a reset, got:\n%v", aborted)
	}
	if resumed := events.Await(report.Resumed, job); resumed.Incident != missed.Incident || resumed.Count < missed.Count {
		t.Errorf("want the all-clear of the missed runs, got:\n%v", resumed)
	}
	if !strings.Contains(output, "Invoices synced.") {
		t.Error("no later run succeeded")
	}
}
