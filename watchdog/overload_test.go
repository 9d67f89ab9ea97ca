package watchdog_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/outbox"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func runUnderTimeout(job *watchdog.Job, timeout time.Duration, fn work) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_ = job.Run(ctx, fn)
}

func TestManyRunsThatTimeOutOneByOneAreOneIncident(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("quote", watchdog.Spec{})
		var runs sync.WaitGroup
		for range 500 {
			runs.Go(func() { runUnderTimeout(job, time.Second, awaitCancel) })
			time.Sleep(4 * time.Millisecond)
		}
		runs.Wait()
		pass(time.Second)
		expectEqual(t, "runs reported", r.Count(report.Overrun), 500)
		expectEqual(t, "runs cleared", r.Count(report.Ended), 500)
		alarms := r.OfType(report.Overrun)
		if len(alarms) > 6 {
			t.Fatalf("%d alarms", len(alarms))
		}
		for _, alarm := range alarms {
			expectCause(t, alarm, diagnose.ChanReceive, "awaitCancel")
			expectEqual(t, "incident", alarm.Incident, alarms[0].Incident)
		}
	})
}

func TestEachOfASequenceOfTimeoutsIsDiagnosed(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		for range 30 {
			runUnderTimeout(r.Job("quote", watchdog.Spec{}), 100*time.Millisecond, awaitCancel)
		}
		pass(time.Second)
		expectEqual(t, "runs reported", r.Count(report.Overrun), 30)
		for _, alarm := range r.OfType(report.Overrun) {
			expectCause(t, alarm, diagnose.ChanReceive, "awaitCancel")
		}
	})
}

func TestAFewHungRunsDoNotDelayTheNextCancel(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		const deadline = 50 * time.Millisecond
		job := r.Job("sync", watchdog.Spec{Deadline: deadline, Cancel: true})
		for range 6 {
			began, cancelled := time.Now(), make(chan struct{})
			start(job, func(ctx context.Context) error {
				<-ctx.Done()
				close(cancelled)
				return r.hang(ctx)
			})
			<-cancelled
			expectEqual(t, "time to the cancel", time.Since(began), deadline)
		}
	})
}

func TestASinkThatIsWritingLosesNothingInABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := sinkFunc(func(report.Event) error { time.Sleep(time.Millisecond); return nil })
		r := newRig(t, watchdog.Config{Sinks: []report.Sink{slow}})
		for i := range 2 * outbox.QueueLength {
			r.Job(strconv.Itoa(i), watchdog.Spec{}).RunAndLog(t.Context(), func(context.Context) error { return context.Canceled })
		}
		expectEqual(t, "Shutdown", r.Shutdown(t.Context()), nil)
		expectEqual(t, "losses", r.Status().Dropped, 0)
	})
}

func TestEachOfThousandsOfRunsGetsItsOwnKind(t *testing.T) {
	needMemory(t)
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		var examined atomic.Int64
		r.SetCapture(func(request capture.Request) capture.Result {
			examined.Add(int64(len(request.Goroutines)))
			return capture.Take(context.Background(), request)
		})
		job := r.Job("quote", cancelling)
		for range 2000 {
			start(job, awaitCancel)
		}
		start(job, sleepFor(62*time.Second))
		pass(70 * time.Second)
		expectEqual(t, "kinds", fmt.Sprint(r.Status().Jobs[0].Overruns), "map[chan-receive:2000 sleep:1]")
		expectEqual(t, "incidents", len(r.Status().Incidents), 2)
		if examined.Load() > 20 {
			t.Errorf("%d runs were examined one by one", examined.Load())
		}
	})
}
