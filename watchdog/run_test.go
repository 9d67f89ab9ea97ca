package watchdog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

var cancelling = watchdog.Spec{Deadline: time.Minute, Cancel: true}

func TestHealthyRunAllocatesOnce(t *testing.T) {
	r := newRig(t, watchdog.Config{})
	job := r.Job("sync", watchdog.Spec{Deadline: time.Minute, MaxSilence: time.Minute, Cancel: true})
	ctx := pprof.WithLabels(t.Context(), pprof.Labels("tenant", "a"))
	beat := func(ctx context.Context) error {
		watchdog.Heartbeat(ctx)
		return ctx.Err()
	}
	expectEqual(t, "allocations", testing.AllocsPerRun(1000, func() { _ = job.Run(ctx, beat) }), 1)
	_ = r.Job("outer", watchdog.Spec{}).Run(ctx, func(ctx context.Context) error {
		expectEqual(t, "allocations when nested", testing.AllocsPerRun(1000, func() { _ = job.Run(ctx, beat) }), 1)
		return nil
	})
	r.WantNone()
}

func TestLabelsAreKeptAndRestored(t *testing.T) {
	job := newRig(t, watchdog.Config{}).Job("sync", cancelling)
	ownLabels := func(tenant string) map[string]string {
		dump, err := capture.Profile()
		if err != nil {
			t.Fatal(err)
		}
		for _, g := range dump.Goroutines {
			if g.Labels["tenant"] == tenant {
				return g.Labels
			}
		}
		t.Fatalf("no goroutine has the label tenant=%s", tenant)
		return nil
	}
	for _, tenant := range []string{"a", "b"} {
		pprof.Do(t.Context(), pprof.Labels("tenant", tenant), func(ctx context.Context) {
			_ = job.Run(ctx, func(ctx context.Context) error {
				inContext, _ := pprof.Label(ctx, "tenant")
				expectEqual(t, "tenant in the context", inContext, tenant)
				expectEqual(t, "job during the run", ownLabels(tenant)["job"], "sync")
				return nil
			})
			expectEqual(t, "labels after the run", len(ownLabels(tenant)), 1)
		})
	}
}

func TestContextEndsWithTheRunOnlyUnderCancel(t *testing.T) {
	type key struct{}
	r := newRig(t, watchdog.Config{})
	for _, touch := range []bool{false, true} {
		for _, cancel := range []bool{false, true} {
			parent, cancelParent := context.WithCancelCause(context.WithValue(t.Context(), key{}, "kept"))
			var ctx context.Context
			_ = r.Job("sync", watchdog.Spec{Deadline: time.Minute, Cancel: cancel}).Run(parent, func(given context.Context) error {
				if ctx = given; touch {
					ctx.Done()
				}
				return nil
			})
			expectEqual(t, "ended", ctx.Err() != nil, cancel)
			cancelParent(io.EOF)
			<-ctx.Done()
			expectEqual(t, "cause is the parent's", errors.Is(context.Cause(ctx), io.EOF), !cancel)
			expectEqual(t, "value", ctx.Value(key{}), "kept")
		}
	}
}

func TestParentCancelReachesTheRunAndItsChildren(t *testing.T) {
	r := newRig(t, watchdog.Config{})
	parent, cancel := context.WithCancelCause(t.Context())
	err := r.Job("sync", cancelling).Run(parent, func(ctx context.Context) error {
		before := runtime.NumGoroutine()
		child, stop := context.WithCancel(ctx)
		defer stop()
		if runtime.NumGoroutine() > before {
			t.Error("deriving a context from a run's started a goroutine")
		}
		cancel(io.EOF)
		<-child.Done()
		return context.Cause(child)
	})
	expectEqual(t, "error", err, io.EOF)
	r.WantNone()
}

func TestPanicAndGoexitPassThrough(t *testing.T) {
	for name, leave := range map[string]func(){"panic": func() { panic("boom") }, "goexit": runtime.Goexit} {
		inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
			recovered := make(chan bool)
			go func() {
				defer func() { recovered <- recover() == "boom" }()
				_ = r.Job("sync", cancelling).Run(t.Context(), func(ctx context.Context) error {
					<-ctx.Done()
					leave()
					return nil
				})
				t.Error("Run returned")
			}()
			expectEqual(t, "panic seen by the caller", <-recovered, name == "panic")
			expectEqual(t, "ended by a panic", r.OfType(report.Ended)[0].Outcome == report.Panicked, name == "panic")
			expectEqual(t, "failed", r.Count(report.Failed) == 1, name == "panic")
		})
	}
}

func TestRetriesFollowTheCancelledRun(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{Deadline: time.Minute, Cancel: true, Retries: 2, Grace: time.Second})
		began := time.Now()
		var starts []time.Duration
		err := job.Run(t.Context(), func(ctx context.Context) error {
			expectEqual(t, "a fresh context's error", ctx.Err(), nil)
			starts = append(starts, time.Since(began))
			return awaitCancel(ctx)
		})
		if !errors.Is(err, watchdog.ErrStuck) || len(starts) != 3 || starts[2] != 2*(time.Minute+time.Second) {
			t.Errorf("got %v after starts at %v", err, starts)
		}

		calls := 0
		for _, fn := range []work{
			func(context.Context) error { return io.EOF },
			func(ctx context.Context) error { <-ctx.Done(); return nil },
		} {
			_ = job.Run(t.Context(), func(ctx context.Context) error { calls++; return fn(ctx) })
		}
		expectEqual(t, "calls for an ordinary error and for nil after a cancel", calls, 2)
	})
}

func TestRespecLeavesRunsUnderWayAlone(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{Deadline: time.Hour})
		slow := start(job, sleepFor(30*time.Minute))
		pass(time.Second)
		expectEqual(t, "job", r.Job("sync", cancelling), job)
		if err := job.Run(t.Context(), awaitCancel); !errors.Is(err, watchdog.ErrStuck) {
			t.Errorf("the new spec did not apply: %v", err)
		}
		expectEqual(t, "the older run's error", <-slow, nil)
		expectEqual(t, "overruns", r.Count(report.Overrun), 1)
	})
}

func TestRunAsGivesOneRunItsOwnSpec(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", cancelling)
		for _, deadline := range []time.Duration{time.Second, time.Hour} {
			began := time.Now()
			_ = job.RunAs(t.Context(), watchdog.Spec{Deadline: deadline, Cancel: true}, awaitCancel)
			_ = job.Run(t.Context(), awaitCancel)
			expectEqual(t, "time to both cancels", time.Since(began), deadline+cancelling.Deadline)
		}
	})
}

func TestJobsPastTheBoundAreStillWatched(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		r.Job(strings.Repeat("long", 2<<20), cancelling)
		for i := range 2 * watchdog.MaxJobs {
			r.Job("tenant-"+strconv.Itoa(i), cancelling)
		}
		r.Job("vital", watchdog.Spec{Deadline: time.Hour, Critical: true})
		expectEqual(t, "jobs remembered", len(r.Status().Jobs), watchdog.MaxJobs+1)

		_ = r.Job("one-more", cancelling).Run(t.Context(), awaitCancel)
		overrun := r.WantTypes(report.Misconfigured, report.Overrun, report.Ended)[1]
		expectEqual(t, "job", overrun.Job, "one-more")
		expectCause(t, overrun, diagnose.ChanReceive, "awaitCancel")
	})
}

func TestEveryKeepsItsRateThroughErrors(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
		defer cancel()
		began := time.Now()
		var starts []string
		err := r.Job("sync", watchdog.Spec{}).Every(ctx, 10*time.Second, func(context.Context) error {
			if starts = append(starts, time.Since(began).String()); len(starts) == 2 {
				time.Sleep(23 * time.Second)
			}
			return io.EOF
		})
		expectEqual(t, "error", err, context.DeadlineExceeded)
		expectEqual(t, "starts", strings.Join(starts, " "), "0s 10s 33s 40s")
		pass(time.Minute)
		expectEqual(t, "failures", r.Count(report.Failed), 4)
		expectEqual(t, "missed alarms", r.Count(report.Missed), 0)
	})
}

func TestEveryReportsAtThreeIntervalsAndStopsAtShutdown(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{})
		if job.Every(t.Context(), 0, succeed) == nil {
			t.Error("an interval of zero was accepted")
		}
		result := make(chan error, 1)
		go func() { result <- job.Every(t.Context(), time.Hour, r.hang) }()
		pass(3 * time.Hour)
		expectEqual(t, "deadline", r.OfType(report.Overrun)[0].Deadline, 3*time.Hour)
		expectEqual(t, "next due", time.Since(r.Status().Jobs[0].NextDue), 2*time.Hour)
		r.free()
		expectEqual(t, "Shutdown", r.Shutdown(t.Context()), nil)
		expectEqual(t, "Every", <-result, watchdog.ErrClosed)
	})
}

func TestAFloodOfFailuresIsFolded(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{})
		for range 1000 {
			job.RunAndLog(t.Context(), func(context.Context) error { return io.EOF })
		}
		pass(time.Second)
		if entries := len(r.OfType(report.Failed)); entries > 15 || r.Count(report.Failed) != 1000 {
			t.Errorf("%d entries count %d failures", entries, r.Count(report.Failed))
		}
	})
}

func TestPrintingTheContextShowsOnlyTheJob(t *testing.T) {
	_ = newRig(t, watchdog.Config{}).Job("sync", cancelling).Run(t.Context(), func(ctx context.Context) error {
		expectEqual(t, "text", fmt.Sprint(ctx), `watchdog.Run("sync")`)
		return nil
	})
}

func TestARetryIsCapturedBeforeWhatIsLeftOfTheContextEnds(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("import", watchdog.Spec{MaxSilence: time.Minute, Cancel: true, Retries: 1})
		runUnderTimeout(job, 90*time.Second, awaitCancel)
		pass(time.Second)
		retry := r.OfType(report.Overrun)[1]
		expectCause(t, retry, diagnose.ChanReceive, "awaitCancel")
	})
}

func TestWithoutMemoryABusyJobTakesNoTraceback(t *testing.T) {
	r := newRig(t, watchdog.Config{})
	r.ForbidMemory()
	r.Job("report", minutely)
	job := r.Job("quote", cancelling)
	// The traceback's buffer would be a second allocation.
	expectEqual(t, "allocations", testing.AllocsPerRun(1000, func() { _ = job.Run(t.Context(), succeed) }), 1)
}
