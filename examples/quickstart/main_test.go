package main

import (
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
)

func TestMain(m *testing.M) { watchtest.Main(m, main) }

func TestTheReadIsNamedAndTheNextRunSucceeds(t *testing.T) {
	output, events := watchtest.RunProgram(t, 0)

	watchtest.WantFinding(t, events.Await(report.Overrun, "sync-invoices"), diagnose.NetRead, "syncInvoices")
	if len(events.All()) != 2 || !strings.Contains(output, "Second run") {
		t.Errorf("want one alarm, its all-clear and a second run, got:\n%v", events)
	}
}
