package watchdog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func TestShutdownWaitsForRunsAndAdmitsNestedOnes(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", cancelling)
		var stale context.Context
		_ = r.Job("earlier", watchdog.Spec{}).Run(t.Context(), func(ctx context.Context) error { stale = ctx; return nil })
		outer := start(job, func(ctx context.Context) error {
			time.Sleep(10 * time.Second)
			expectEqual(t, "a new run", job.Run(t.Context(), succeed), watchdog.ErrClosed)
			expectEqual(t, "a run under one that has ended", job.Run(stale, succeed), watchdog.ErrClosed)
			return job.Run(ctx, sleepFor(10*time.Second))
		})
		pass(0)
		began := time.Now()
		expectEqual(t, "Shutdown", r.Shutdown(t.Context()), nil)
		expectEqual(t, "its wait", time.Since(began).Round(10*time.Millisecond), 20*time.Second)
		expectEqual(t, "the nested run", <-outer, nil)
		r.WantNone()
	})
}

func shutDownWithin(t *testing.T, r *rig, limit time.Duration) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	began := time.Now()
	err := r.Shutdown(ctx)
	if over := time.Since(began) - limit; over > time.Second {
		t.Errorf("Shutdown took %v past its context", over)
	}
	return err
}

func TestShutdownNamesWhatDidNotFinish(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		cancellable := start(r.Job("export", cancelling), awaitCancel)
		start(r.Job("import", watchdog.Spec{}), r.hang)
		pass(0)
		err := shutDownWithin(t, r, 5*time.Second)
		for _, want := range []string{`"export"`, "awaitCancel", `"import"`, "hang"} {
			if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), want) {
				t.Errorf("want %s in the error: %v", want, err)
			}
		}
		for _, event := range r.OfType(report.Unfinished) {
			expectCause(t, event, diagnose.ChanReceive, map[string]string{"export": "awaitCancel", "import": "hang"}[event.Job])
		}
		expectEqual(t, "unfinished", r.Count(report.Unfinished), 2)
		expectEqual(t, "returned before Shutdown did", r.Count(report.Ended), 1)
		expectEqual(t, "stuck", errors.Is(<-cancellable, watchdog.ErrStuck), true)
	})
}

func TestShutdownIsBoundedWhateverHangs(t *testing.T) {
	var stuck *rig
	blocked := sinkFunc(func(report.Event) error { return stuck.hang(context.Background()) })
	inBubble(t, watchdog.Config{Sinks: []report.Sink{blocked}}, func(t *testing.T, r *rig) {
		stuck = r
		r.delayCapture(func() { <-r.release })
		start(r.Job("export", cancelling), r.hang)
		pass(0)
		if err := shutDownWithin(t, r, time.Second); err == nil || !strings.Contains(err.Error(), "export") {
			t.Errorf("error = %v", err)
		}
		r.WantTypes(report.Unfinished)
	})
}

func TestRepeatedShutdownsReportEachRunOnce(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		const jobs = 30
		for i := range jobs {
			start(r.Job(fmt.Sprint("job-", i), watchdog.Spec{}), r.hang)
		}
		pass(0)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		shutDown := func() {
			if err := r.Shutdown(ended); strings.Count(fmt.Sprint(err), `"job-`) != jobs {
				t.Errorf("not every job is named: %v", err)
			}
		}
		var callers sync.WaitGroup
		callers.Go(shutDown)
		callers.Go(shutDown)
		callers.Wait()
		shutDown()
		pass(time.Second)
		expectEqual(t, "runs reported", r.Count(report.Unfinished), jobs)
	})
}

func TestShutdownWaitsForASlowSinkOrSaysThatItCouldNot(t *testing.T) {
	for limit, written := range map[time.Duration]int32{time.Minute: 2, 5 * time.Second: 0} {
		var sent atomic.Int32
		pager := sinkFunc(func(report.Event) error { time.Sleep(10 * time.Second); sent.Add(1); return nil })
		inBubble(t, watchdog.Config{Sinks: []report.Sink{pager}}, func(t *testing.T, r *rig) {
			_ = r.Job("sync", cancelling).Run(t.Context(), awaitCancel)
			if err := shutDownWithin(t, r, limit); sent.Load() != written || errors.Is(err, context.DeadlineExceeded) != (written == 0) {
				t.Errorf("within %v: %d alerts written, error %v", limit, sent.Load(), err)
			}
		})
	}
}

func TestShutdownGivesNoAllClearForAJobThatStillHangs(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		shedding(t, r)
		if shutDownWithin(t, r, 5*time.Second) == nil {
			t.Error("Shutdown returned nil")
		}
		expectEqual(t, "all-clears", len(r.OfType(report.Resumed)), 0)
		refusals := r.OfType(report.Shedding)
		expectEqual(t, "refusals in the last entry", refusals[len(refusals)-1].Count, 5)
	})
}

func TestShutdownCountsOnlyTheAlertsThatAreUnwritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := sinkFunc(func(report.Event) error { time.Sleep(10 * time.Second); return nil })
		wd := watchdog.New(watchdog.Config{Sinks: []report.Sink{slow}})
		for _, name := range []string{"a", "b", "c"} {
			wd.Job(name, watchdog.Spec{}).RunAndLog(t.Context(), func(context.Context) error { return io.EOF })
		}
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		if err := wd.Shutdown(ctx); err == nil || !strings.Contains(err.Error(), "2 alerts") {
			t.Errorf("error = %v", err)
		}
		pass(time.Minute)
	})
}
