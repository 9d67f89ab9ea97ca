package main

import (
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
)

func TestMain(m *testing.M) { watchtest.Main(m, main) }

func TestItExitsWithTheDiagnosis(t *testing.T) {
	output, events := watchtest.RunProgram(t, 1)

	gaveUp := events.Await(report.GaveUp, "import-rows")
	watchtest.WantFinding(t, gaveUp, diagnose.Lock, "post")
	if len(gaveUp.Attrs) != 1 || gaveUp.Attrs[0].String() != "file=march.csv" {
		t.Errorf("attrs = %v, want the file", gaveUp.Attrs)
	}
	if !strings.Contains(output, "Posted 96") || !strings.Contains(output, "Giving up: "+gaveUp.Summary) {
		t.Error("want the import to outlast MaxSilence while it advances, and OnGiveUp to get the diagnosis")
	}
}
