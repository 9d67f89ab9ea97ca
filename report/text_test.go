package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/words"
)

func TestEventString(t *testing.T) {
	blocking, many, ended := overrun(), overrun(), next(overrun(), Ended)
	blocking.Blocks = "send-reminders (due 4m ago, not started)"
	many.Count, many.Finding, many.Attrs, many.Summary = 1000, nil, nil, "No stack could be captured in time."
	ended.Remaining = 2
	missed := Event{Type: Missed, Job: "send-reminders", Count: 4, Late: 4 * time.Minute, BlockedBy: "sync-invoices", Finding: blocking.Finding, Summary: "4 due runs did not start."}
	checkGolden(t, "events.txt", fmt.Sprintf("%v\n%v\n%v\n%v\n", blocking, many, ended, missed))
}

func TestEventStringIsPrintable(t *testing.T) {
	if got := hostileEvent(hostile).String(); strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && words.IsControl(r) }) || strings.Contains(got, "\nSTUCK") {
		t.Errorf("got %q", got)
	}
}

func TestTheAlertsOfWatchCountGoroutines(t *testing.T) {
	var out strings.Builder
	alarm := Event{Type: Overrun, Job: "billing", Count: 3, Elapsed: time.Minute, CountsGoroutines: true}
	end := Event{Type: Ended, Job: "billing", Count: 3, Summary: "billing (pid 7) is no longer stuck", CountsGoroutines: true}
	emit(t, NewTextSink(&out), alarm, end)
	if want := "job \"billing\" is stuck: 3 goroutines, for at least 1m0s\n\nbilling (pid 7) is no longer stuck\n\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}
