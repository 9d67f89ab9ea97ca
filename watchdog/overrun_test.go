package watchdog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
	"github.com/stuckdump/stuckdump/watchdog"
)

func TestOverrunIsDiagnosedBeforeTheCancel(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		var cause error
		err := r.Job("sync", cancelling).Run(t.Context(), func(ctx context.Context) error {
			err := awaitCancel(ctx)
			cause = context.Cause(ctx)
			time.Sleep(time.Second)
			return err
		})
		if !errors.Is(cause, watchdog.ErrStuck) || !errors.Is(err, watchdog.ErrStuck) || !errors.Is(err, context.Canceled) ||
			!strings.Contains(err.Error(), "awaitCancel") {
			t.Errorf("cause %v, error %v", cause, err)
		}
		events := r.WantTypes(report.Overrun, report.Ended)
		expectCause(t, events[0], diagnose.ChanReceive, "awaitCancel")
		expectEqual(t, "elapsed", events[0].Elapsed, time.Minute)
		expectEqual(t, "action", events[0].Action, "cancelled")
		expectEqual(t, "outcome", events[1].Outcome, report.Errored)
		expectEqual(t, "incident", events[1].Incident, events[0].Incident)
	})
}

func TestOutcomes(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		late := sleepFor(61 * time.Second)
		expectEqual(t, "nil after a cancel", r.Job("a", cancelling).Run(t.Context(), late), nil)
		expectEqual(t, "late success", r.Job("b", watchdog.Spec{Deadline: time.Minute}).Run(t.Context(), late), nil)
		ended := r.OfType(report.Ended)
		expectEqual(t, "outcomes", fmt.Sprint(ended[0].Outcome, " ", ended[1].Outcome), "cancelled ok")
		jobs := r.Status().Jobs
		expectEqual(t, "a cancelled run is a success", !jobs[0].LastSuccess.IsZero(), false)
		expectEqual(t, "a late run is a success", !jobs[1].LastSuccess.IsZero(), true)
	})
}

func TestEachRunGetsItsOwnStack(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{Deadline: time.Minute})
		// This one leaves behind a goroutine with the label of a slot that is used again.
		_ = job.Run(t.Context(), func(context.Context) error { go func() { _ = awaitCancel(t.Context()) }(); return nil })
		start(job, r.hang)
		start(job, sleepFor(90*time.Second))
		pass(30 * time.Second)
		healthy := start(job, sleepFor(50*time.Second))
		pass(31 * time.Second)
		overruns := r.WantTypes(report.Overrun, report.Overrun)
		if overruns[0].Finding.Kind == diagnose.Sleep {
			overruns[0], overruns[1] = overruns[1], overruns[0]
		}
		expectCause(t, overruns[0], diagnose.ChanReceive, "hang")
		expectCause(t, overruns[1], diagnose.Sleep, "sleepFor")
		expectEqual(t, "the healthy run's error", <-healthy, nil)
		expectEqual(t, "runs reported", r.Count(report.Overrun), 2)
	})
}

func TestNestedRunsAreFound(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		err := r.Job("outer", cancelling).Run(t.Context(), func(ctx context.Context) error {
			return r.Job("inner", watchdog.Spec{Deadline: time.Hour, Cancel: true}).Run(ctx, awaitCancel)
		})
		overrun := r.WantTypes(report.Overrun, report.Ended)[0]
		expectCause(t, overrun, diagnose.ChanReceive, "awaitCancel")
		expectEqual(t, "job", overrun.Job, "outer")
		expectEqual(t, "stuck", errors.Is(err, watchdog.ErrStuck), true)
	})
}

func descend(ctx context.Context, depth int) error {
	if depth == 0 {
		return awaitCancel(ctx)
	}
	return descend(ctx, depth-1)
}

func TestDeepRunIsFound(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		_ = r.Job("sync", cancelling).Run(t.Context(), func(ctx context.Context) error { return descend(ctx, 500) })
		expectCause(t, r.OfType(report.Overrun)[0], diagnose.ChanReceive, "awaitCancel")
	})
}

func TestManyOverdueRunsMakeFewEntriesAndCaptures(t *testing.T) {
	for _, stagger := range []time.Duration{0, 20 * time.Microsecond, time.Millisecond} {
		for _, cancel := range []bool{false, true} {
			inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
				job := r.Job("sync", watchdog.Spec{Deadline: time.Minute, Cancel: cancel})
				for range 1000 {
					start(job, func(ctx context.Context) error {
						select {
						case <-ctx.Done():
						case <-r.release:
						}
						return nil
					})
					time.Sleep(stagger)
				}
				pass(time.Minute + 5*time.Second)
				r.free()
				pass(0)
				expectEqual(t, "overruns", r.Count(report.Overrun), 1000)
				expectEqual(t, "all-clears", r.Count(report.Ended), 1000)
				if alarms, ends, captures := len(r.OfType(report.Overrun)), len(r.OfType(report.Ended)), r.Status().Captures; max(alarms, ends, int(captures)) > 8 {
					t.Errorf("stagger %v, cancel %v: %d alarms, %d all-clears, %d captures", stagger, cancel, alarms, ends, captures)
				}
			})
		}
	}
}

func TestRemindersBackOff(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		start(r.Job("sync", watchdog.Spec{Deadline: time.Minute}), r.hang)
		pass(50 * time.Minute)
		var minutes []float64
		overruns := r.OfType(report.Overrun)
		for _, event := range overruns {
			minutes = append(minutes, event.Elapsed.Minutes())
			expectEqual(t, "incident", event.Incident, overruns[0].Incident)
		}
		expectEqual(t, "minutes", fmt.Sprint(minutes), "[1 2 4 8 16 31 46]")
		expectEqual(t, "runs counted", r.Count(report.Overrun), 1)
	})
}

func TestWarningTakesNoAction(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{Deadline: time.Minute, WarnAfter: 10 * time.Second, Cancel: true})
		expectEqual(t, "error", job.Run(t.Context(), func(ctx context.Context) error { time.Sleep(30 * time.Second); return ctx.Err() }), nil)
		_ = job.Run(t.Context(), awaitCancel)
		events := r.WantTypes(report.Slow, report.Ended, report.Slow, report.Overrun, report.Ended)
		expectCause(t, events[0], diagnose.Sleep, "TestWarningTakesNoAction")
		expectEqual(t, "incident", events[4].Incident, events[2].Incident)
	})
}

func TestDefaultDeadlineOnlyReports(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{Cancel: true, Critical: true})
		for range 2 {
			expectEqual(t, "error", job.Run(t.Context(), func(ctx context.Context) error { time.Sleep(630 * time.Second); return ctx.Err() }), nil)
		}
		events := r.WantTypes(report.Misconfigured, report.Overrun, report.Ended, report.Overrun, report.Ended)
		expectEqual(t, "deadline", events[1].Deadline, 10*time.Minute)
	})
}

func TestNoLimitMeansNoAlarm(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		for _, deadline := range []time.Duration{-1, math.MaxInt64} {
			_ = r.Job("sync", watchdog.Spec{Deadline: deadline}).Run(t.Context(), sleepFor(time.Hour))
		}
		_ = r.Job("stream", cancelling).Run(t.Context(), func(ctx context.Context) error {
			watchdog.Exempt(ctx)
			return sleepFor(time.Hour)(ctx)
		})
		r.WantNone()
	})
}

func TestContextDeadlineIsCapturedJustBefore(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{})
		runFor := func(fn work) error {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			return job.Run(ctx, fn)
		}
		expectEqual(t, "a run that just makes it", runFor(sleepFor(9990*time.Millisecond)), nil)
		r.WantNone()
		if err := runFor(awaitCancel); !errors.Is(err, watchdog.ErrStuck) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v", err)
		}
		expectCause(t, r.WantTypes(report.Overrun, report.Ended)[0], diagnose.ChanReceive, "awaitCancel")
	})
}

func TestCapturesOfHealthyRunsAreRationed(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{})
		for range 300 {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			_ = job.Run(ctx, sleepFor(99*time.Millisecond))
			cancel()
		}
		r.WantNone()
		if captures := r.Status().Captures; captures > 75 {
			t.Errorf("%d captures in 30 s", captures)
		}
	})
}

func TestHeartbeatsTellSlowFromStuck(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		began := time.Now()
		err := r.Job("import", watchdog.Spec{MaxSilence: time.Minute, Cancel: true}).Run(t.Context(), func(ctx context.Context) error {
			_ = r.Job("page", watchdog.Spec{Deadline: -1}).Run(ctx, func(ctx context.Context) error {
				for range 60 {
					time.Sleep(59 * time.Second)
					watchdog.Heartbeat(ctx)
				}
				return nil
			})
			return awaitCancel(ctx)
		})
		expectEqual(t, "stuck", errors.Is(err, watchdog.ErrStuck), true)
		expectEqual(t, "time to the cancel", time.Since(began), time.Hour)
		r.WantTypes(report.Overrun, report.Ended)
	})
}

func TestAHeartbeatAfterSilenceClearsTheAlarm(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		_ = r.Job("import", watchdog.Spec{MaxSilence: time.Minute, Critical: true}).Run(t.Context(), func(ctx context.Context) error {
			time.Sleep(90 * time.Second)
			expectEqual(t, "healthy while silent", r.Status().Healthy, false)
			for range 20 {
				watchdog.Heartbeat(ctx)
				time.Sleep(30 * time.Second)
			}
			expectEqual(t, "healthy while advancing", r.Status().Healthy, true)
			return nil
		})
		r.WantTypes(report.Overrun, report.GaveUp, report.Resumed)
	})
}

func TestOnlyACriticalRunFailsHealthAndReachesOnGiveUp(t *testing.T) {
	var r *rig
	var mu sync.Mutex
	var calls []string
	onGiveUp := func(event report.Event) {
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, fmt.Sprintf("%s at %v, flushed %d", event.Job, event.Elapsed, r.Count(report.GaveUp)))
		panic("contained")
	}
	inBubble(t, watchdog.Config{OnGiveUp: onGiveUp}, func(t *testing.T, made *rig) {
		r = made
		start(r.Job("ordinary", cancelling), r.hang)
		pass(2 * time.Minute)
		expectEqual(t, "healthy", r.Status().Healthy, true)

		start(r.Job("vital", watchdog.Spec{Deadline: time.Minute, Abort: true, Critical: true}), r.hang)
		pass(69 * time.Second)
		expectEqual(t, "healthy before the last step", r.Status().Healthy, true)
		expectEqual(t, "action on a wait that is no connection", r.OfType(report.Aborted)[0].Action, "")
		pass(time.Second)
		expectEqual(t, "healthy after it", r.Status().Healthy, false)
		r.free()
		expectEqual(t, "healthy once it has returned", r.Status().Healthy, true)
		mu.Lock()
		defer mu.Unlock()
		expectEqual(t, "calls", fmt.Sprint(calls), "[vital at 1m10s, flushed 2]")
	})
}

func TestABrokenCaptureCostsOnlyTheDiagnosisAndSaysSo(t *testing.T) {
	for why, take := range map[string]func(*rig, capture.Request) capture.Result{
		"captured in time": func(r *rig, _ capture.Request) capture.Result { <-r.release; return capture.Result{} },
		"failed: EOF":      func(*rig, capture.Request) capture.Result { return capture.Result{Err: io.EOF} },
		"failed: panic: boom": func(_ *rig, request capture.Request) capture.Result {
			request.Answer = func(*stackdump.Dump) bool { panic("boom") }
			return capture.Take(context.Background(), request)
		},
		"share of the CPU": func(*rig, capture.Request) capture.Result { return capture.Result{CPU: time.Hour} },
	} {
		inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
			r.ForbidStacks()
			r.SetCapture(func(request capture.Request) capture.Result { return take(r, request) })
			for range 2 {
				began := time.Now()
				err := r.Job("sync", cancelling).Run(t.Context(), awaitCancel)
				if late := time.Since(began) - time.Minute; late > 800*time.Millisecond || !errors.Is(err, watchdog.ErrStuck) {
					t.Errorf("cancelled %v late with %v", late, err)
				}
			}
			if alarm := r.OfType(report.Overrun)[1]; alarm.Finding.Kind != diagnose.Unknown || !strings.Contains(alarm.Summary, why) {
				t.Errorf("want %q in:\n%v", why, alarm)
			}
		})
	}
}

func TestALateCaptureStillGivesItsDiagnosis(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		r.delayCapture(func() { time.Sleep(time.Second) })
		start(r.Job("sync", cancelling), r.hang)
		pass(62 * time.Second)
		expectCause(t, r.WantTypes(report.Overrun, report.Overrun)[1], diagnose.ChanReceive, "hang")
		expectEqual(t, "runs counted", r.Count(report.Overrun), 1)
	})
}

func TestARunThatNoCaptureReachesInTimeIsDiagnosedFromItsOwnStack(t *testing.T) {
	needMemory(t)
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		var slow atomic.Bool
		r.delayCapture(func() {
			if slow.Load() {
				time.Sleep(10 * time.Second)
			}
		})
		job := r.Job("sync", cancelling)
		_ = job.Run(t.Context(), awaitCancel)
		slow.Store(true)
		// The first is in the slow capture, and the second waits behind it.
		first := start(job, awaitCancel)
		pass(time.Second)
		second := start(job, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		pass(61 * time.Second)
		for _, err := range []error{<-first, <-second} {
			expectEqual(t, "the kind in "+err.Error(), strings.Contains(err.Error(), "(chan-receive) after 1m"), true)
		}
		pass(time.Minute)
		runUnderTimeout(r.Job("timeout", watchdog.Spec{}), time.Second, awaitCancel)
		pass(time.Minute)
		alarm := r.Await(report.Overrun, "timeout")
		expectCause(t, alarm, diagnose.ChanReceive, "awaitCancel")
		expectEqual(t, "it says what is missing", strings.Contains(strings.Join(alarm.Finding.Evidence, " "), "own stack"), true)
		incidents := r.Status().Incidents
		expectEqual(t, "runs at one site, and at another", fmt.Sprint(incidents[0].Runs, incidents[1].Runs), "2 1")
	})
}

func TestARunThatEndsDuringTheCaptureLendsNothingToItsSuccessor(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		r.delayCapture(func() { time.Sleep(100 * time.Millisecond) })
		job := r.Job("sync", cancelling)
		expectEqual(t, "the late run's error", job.Run(t.Context(), sleepFor(time.Minute+time.Millisecond)), nil)
		expectEqual(t, "its successor's", job.Run(t.Context(), func(ctx context.Context) error { time.Sleep(time.Second); return ctx.Err() }), nil)
		events := r.WantTypes(report.Overrun, report.Ended)
		expectCause(t, events[0], diagnose.Unknown, "")
		expectEqual(t, "outcome", events[1].Outcome, report.OK)
	})
}

func TestAbortIsWarnedOfAtTheStartIfMemoryIsNotRead(t *testing.T) {
	for budget, warned := range map[time.Duration]bool{0: capture.Check() != nil, -1: true} {
		inBubble(t, watchdog.Config{PauseBudget: budget}, func(t *testing.T, r *rig) {
			r.Job("cancels", cancelling)
			pass(0)
			r.WantNone()
			r.Job("sync", watchdog.Spec{Deadline: time.Minute, Abort: true})
			r.Job("export", watchdog.Spec{Deadline: time.Minute, Abort: true})
			pass(0)
			expectEqual(t, "one warning", r.Count(report.Misconfigured) == 1, warned)
		})
	}
}

func TestARunThatKeepsWakingIsAdvancing(t *testing.T) {
	needMemory(t)
	for busyFor, advancing := range map[time.Duration]bool{time.Hour: true, 45 * time.Second: false, 0: false} {
		inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
			_ = r.Job("sync", cancelling).Run(t.Context(), func(ctx context.Context) error {
				for began := time.Now(); time.Since(began) < busyFor && ctx.Err() == nil; {
					time.Sleep(700 * time.Millisecond)
				}
				return awaitCancel(ctx)
			})
			alarm := r.OfType(report.Overrun)[0]
			expectEqual(t, fmt.Sprint("advancing, when busy for ", busyFor), alarm.Finding.Advancing, advancing)
			expectEqual(t, "time of the alert", alarm.Elapsed, time.Minute)
		})
	}
}
