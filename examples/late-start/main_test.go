package main

import (
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
)

func TestMain(m *testing.M) { watchtest.Main(m, main) }

func TestBlameNeedsEvidence(t *testing.T) {
	_, events := watchtest.RunProgram(t, 0)

	missed := events.Of(report.Missed, "send-digest")
	if len(missed) != 2 {
		t.Fatalf("want a late start and a dead scheduler, got:\n%v", events)
	}
	late, dead := missed[0], missed[1]
	if resumed := events.Await(report.Resumed, "send-digest"); resumed.Incident != late.Incident ||
		resumed.BlockedBy != "rebuild-index" || resumed.Late < time.Second {
		t.Errorf("want a start over a second late, behind rebuild-index, got:\n%v", resumed)
	}
	if dead.BlockedBy != "" {
		t.Errorf("want no job blamed for the dead scheduler, got:\n%v", dead)
	}
	for _, e := range events.All() {
		if e.BlockedBy == "backup" || e.Job == "backup" {
			t.Errorf("the unrelated job is named:\n%v", e)
		}
	}
}
