package main

import (
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
)

func TestMain(m *testing.M) { watchtest.Main(m, main) }

func TestStarvedJobsBlameTheLoop(t *testing.T) {
	output, events := watchtest.RunProgram(t, 0)

	for _, job := range []string{"resubmit-late", "send-reminders"} {
		missed := events.Await(report.Missed, job)
		if missed.BlockedBy != "poll-export" {
			t.Errorf("want it blocked by poll-export, got:\n%v", missed)
		}
		events.Await(report.Resumed, job)
	}
	overrun := events.Await(report.Overrun, "poll-export")
	if overrun.Finding.Kind == diagnose.Busy { // caught between two sleeps
		watchtest.WantFinding(t, overrun, diagnose.Busy, "pollExport")
	} else {
		watchtest.WantFinding(t, overrun, diagnose.Sleep, "pollExport")
	}
	// Two rounds, and the retry.
	if !strings.Contains(output, "Waiting for export 3") {
		t.Error("the cancelled run was not run again")
	}
}
