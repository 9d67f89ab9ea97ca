package main

import (
	"cmp"
	"runtime"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
)

func TestMain(m *testing.M) { watchtest.Main(m, main) }

func TestAPileIsOneIncidentAndShedsOnlyItsRoute(t *testing.T) {
	const job = "GET /rates/{currency}"
	output, events := watchtest.RunProgram(t, 0)

	// A very busy machine still has requests on their way, or being dialled, when the first is overdue.
	entries, runs, incidents, peer := 0, 0, map[string]bool{}, ""
	for _, e := range events.Of(report.Overrun, job) {
		if e.Finding.Kind == diagnose.NetRead {
			watchtest.WantFinding(t, e, diagnose.NetRead, "serveRates")
			entries, runs, incidents[e.Incident], peer = entries+1, runs+e.Count, true, cmp.Or(peer, e.Finding.Peer)
		}
	}
	if runs < 100 || runs > 1000 || entries > 10 || len(incidents) != 1 {
		t.Errorf("got %d runs in %d entries and %d incidents, want the pile in a few entries of one", runs, entries, len(incidents))
	}
	if runtime.GOOS == "linux" && !strings.Contains(output, "upstream at "+peer+" answers none") {
		t.Errorf("peer %q is not the upstream", peer)
	}
	if shedding := events.Await(report.Shedding, job); events.Await(report.Resumed, job).Incident != shedding.Incident {
		t.Error("the shedding has no all-clear")
	}
	for _, want := range []string{"GET /rates/usd: 503", "GET /about: 200", "GET /rates/usd: 200"} {
		if !strings.Contains(output, want) {
			t.Errorf("the output lacks %q", want)
		}
	}
}
