package watchdog_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func TestHandlerShowsOverdueRunsFirstAndTakesNoCapture(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		get := func(path string) *httptest.ResponseRecorder {
			response := httptest.NewRecorder()
			r.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/stuckdump/"+path, nil))
			return response
		}
		for range 1100 {
			start(r.Job("long", watchdog.Spec{Deadline: time.Hour}), r.hang)
		}
		pass(time.Second)
		start(r.Job("vital", watchdog.Spec{Deadline: time.Second, Critical: true}), r.hang)
		pass(2 * time.Second)
		expectEqual(t, "healthz while overdue", get("healthz").Code, http.StatusOK)

		var status report.Status
		if err := json.Unmarshal(get("status.json").Body.Bytes(), &status); err != nil {
			t.Fatal(err)
		}
		if first := status.Runs[0]; first.Job != "vital" || !first.Overdue || first.Finding.Kind != diagnose.ChanReceive {
			t.Errorf("first run = %+v", first)
		}
		expectEqual(t, "runs", len(status.Runs)+status.RunsOmitted, 1101)
		expectEqual(t, "running", status.Jobs[0].Running, 1100)
		expectEqual(t, "overdue", status.Jobs[1].Overdue, 1)
		expectEqual(t, "recent", status.Recent[0].Type, report.Overrun)
		expectEqual(t, "captures", r.Status().Captures, 1)

		pass(5 * time.Second)
		expectEqual(t, "healthz once given up", get("healthz").Code, http.StatusServiceUnavailable)
	})
}

func TestManyOverdueRunsOfOneJobHideNoOtherJobs(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		spec := watchdog.Spec{Deadline: time.Minute}
		for range 2500 {
			start(r.Job("many", spec), r.hang)
			time.Sleep(time.Microsecond)
		}
		start(r.Job("one", spec), r.hang)
		pass(62 * time.Second)
		status := r.Status()
		expectEqual(t, "the second run's job", status.Runs[1].Job, "one")
		expectEqual(t, "omitted", status.RunsOmitted, 1501)
		for i, run := range slices.Delete(status.Runs, 1, 2) {
			expectEqual(t, "age", run.ElapsedSeconds, (62*time.Second + time.Duration(2500-i)*time.Microsecond).Seconds())
		}
	})
}
