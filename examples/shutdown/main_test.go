package main

import (
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
)

func TestMain(m *testing.M) { watchtest.Main(m, main) }

func TestSIGTERMWaitsAndNamesWhatDidNotFinish(t *testing.T) {
	output, events := watchtest.RunProgram(t, 0)

	if runtime.GOOS != "windows" && !strings.Contains(output, "Shutting down: terminated") {
		t.Error("the shutdown did not come from SIGTERM")
	}
	watchtest.WantFinding(t, events.Await(report.Unfinished, "export-ledger"), diagnose.NetRead, "exportLedger")
	if unfinished := events.Of(report.Unfinished, "save-orders"); len(unfinished) > 0 {
		t.Errorf("the job that finished is reported:\n%v", unfinished[0])
	}
	inOrder := regexp.MustCompile(`(?s)Orders saved.*exportLedger.*watchdog: shutdown [^\n]*export-ledger.*Pool closed`)
	if !inOrder.MatchString(output) {
		t.Error("want the finished job, the alert and Shutdown's error, and only then the pool closed")
	}
}
