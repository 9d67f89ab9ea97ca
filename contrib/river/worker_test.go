package riverwatch_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	riverwatch "github.com/stuckdump/stuckdump/contrib/river"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

var invoiceJob = &river.Job[InvoiceArgs]{JobRow: &rivertype.JobRow{ID: 7, Attempt: 1}}

func awaitCancel(ctx context.Context, _ *river.Job[InvoiceArgs]) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestTheEarlierLimitApplies(t *testing.T) {
	for name, c := range map[string]struct {
		spec               watchdog.Spec
		reported, returned time.Duration
	}{
		"River's, reported":  {watchdog.Spec{}, 58 * time.Second, time.Minute},
		"River's, cancelled": {watchdog.Spec{Deadline: time.Hour, Cancel: true}, 58 * time.Second, 58 * time.Second},
		"the spec's":         {watchdog.Spec{Deadline: time.Second, Cancel: true, Retries: 2}, time.Second, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				wd, events := watchtest.New(t)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				start := time.Now()
				err := riverwatch.Wrap(wd, c.spec, river.WorkFunc(awaitCancel)).Work(ctx, invoiceJob)

				if took := time.Since(start).Round(time.Second); took != c.returned || !strings.Contains(err.Error(), "awaitCancel") {
					t.Errorf("after %v: %v; want the diagnosis after %v", took, err, c.returned)
				}
				if e := events.Await(report.Overrun, "sync-invoices"); e.Deadline != c.reported || e.Attrs[0].String() != "river_job_id=7" {
					t.Errorf("want it reported at %v with River's id, got:\n%v", c.reported, e)
				}
			})
		})
	}
}

func TestARefusedJobUsesUpNoAttempt(t *testing.T) {
	wd, _ := watchtest.New(t)
	worker := riverwatch.Wrap(wd, watchdog.Spec{}, &InvoiceWorker{})
	if err := wd.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := worker.Work(t.Context(), invoiceJob); !errors.Is(err, &river.JobSnoozeError{}) {
		t.Errorf("got %v, want a snooze", err)
	}
}
