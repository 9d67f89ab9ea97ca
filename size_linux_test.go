package stuckdump_test

import (
	"context"
	"errors"
	"os"
	"runtime/metrics"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func worldStops() (count uint64) {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(sample)
	for _, n := range sample[0].Value.Float64Histogram().Counts {
		count += n
	}
	return count
}

func TestBesideManyGoroutinesAHangGetsTheSameAlertAndIsFreed(t *testing.T) {
	if !inOwnProcess(t, func(*os.Process) {}) {
		return
	}
	upstream := newUpstream(t)
	hang := func() *diagnose.Finding {
		wd, events := watchtest.NewWith(t, watchdog.Config{})
		stops := worldStops()
		err := wd.Job("sync", watchdog.Spec{Deadline: time.Second, Abort: true, Grace: 200 * time.Millisecond}).Run(t.Context(), func(context.Context) error {
			pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(diagnosis.JobLabel, "a library's")))
			return syncInvoices(context.Background(), newClient(t), upstream.URL)
		})
		if !errors.Is(err, watchdog.ErrStuck) || events.Await(report.Aborted, "sync").Action != "reset" || worldStops() != stops {
			t.Errorf("error %v, with the world stopped %d times, after:\n%v", err, worldStops()-stops, events)
		}
		return events.Await(report.Overrun, "sync").Finding
	}
	alone := hang()

	var crowd sync.WaitGroup
	defer crowd.Wait()
	release := make(chan struct{})
	defer close(release)
	for range 100_000 {
		crowd.Go(func() { <-release })
	}
	if beside := hang(); diagnosis.KeyOf(beside) != diagnosis.KeyOf(alone) || beside.Peer != upstream.Addr || beside.Fix != alone.Fix || beside.Kind != diagnose.NetRead {
		t.Errorf("alone:  %+v\nbeside: %+v", alone, beside)
	}
}
