package watchdog_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

var busyOutage = flag.Duration("outage", 20*time.Second, "how long the simulated outage at 1,000 requests a second lasts")

// An upstream answers, or lets calls hang until they are cancelled.
type upstream struct {
	down atomic.Bool
	hung atomic.Int64
}

func (u *upstream) call(ctx context.Context) error {
	if !u.down.Load() {
		return nil
	}
	u.hung.Add(1)
	return awaitCancel(ctx)
}

// load starts a request at each gap, and waits for them all.
func load(length, gap time.Duration, request func()) {
	var requests sync.WaitGroup
	for range length / gap {
		requests.Go(request)
		time.Sleep(gap)
	}
	requests.Wait()
}

func isAllClear(e report.Event) bool {
	return (e.Type == report.Ended || e.Type == report.Resumed) && e.Remaining == 0
}

// wantOneIncident checks that the events so far are few, share one id, and have an all-clear only at their end, if over.
func (r *rig) wantOneIncident(t *testing.T, over bool) {
	t.Helper()
	r.wantOneIncidentIn(t, r.All(), over)
}

func (r *rig) wantOneIncidentIn(t *testing.T, events []report.Event, over bool) {
	t.Helper()
	for i, e := range events {
		if e.Incident != events[0].Incident || isAllClear(e) != (over && i == len(events)-1) || len(events) > 50 {
			t.Fatalf("event %d is out of place among:\n%v", i, r.Events)
		}
	}
}

// wantVerdict checks what the command makes of the log, and of the status.
func (r *rig) wantVerdict(t *testing.T, want diagnose.Verdict) {
	t.Helper()
	var log bytes.Buffer
	sink := report.NewSlogSink(slog.New(slog.NewJSONHandler(&log, nil)))
	for _, e := range r.All() {
		expectEqual(t, "logging", sink.Emit(e), nil)
	}
	status, err := json.Marshal(r.Status())
	expectEqual(t, "encoding the status", err, nil)
	for name, input := range map[string]io.Reader{"log": &log, "status": bytes.NewReader(status)} {
		if read, err := report.Read(input); err != nil || len(read.Findings) != 1 || read.Findings[0].Verdict != want {
			t.Errorf("want one %s finding in the %s, got %+v, %v", want, name, read, err)
		}
	}
}

func TestAnOutagePagesOnceAndClearsOnce(t *testing.T) {
	for _, c := range []struct {
		name        string
		length, gap time.Duration
		spec        watchdog.Spec
	}{
		{"1 a second", time.Hour, time.Second, watchdog.Spec{Deadline: time.Second, Cancel: true}},
		{"1,000 a second", *busyOutage, time.Millisecond, watchdog.Spec{Deadline: time.Second, Cancel: true}},
		{"shedding", 2 * time.Minute, 100 * time.Millisecond, watchdog.Spec{Deadline: time.Second, Cancel: true, MaxOverdue: 5}},
		{"the caller's timeout", 2 * time.Minute, time.Second, watchdog.Spec{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
				var spent, refused atomic.Int64
				r.SetCapture(func(request capture.Request) capture.Result {
					result := capture.Take(context.Background(), request)
					spent.Add(int64(result.CPU))
					return result
				})
				var u upstream
				job := r.Job("quote", c.spec)
				request := func() {
					ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
					defer cancel()
					if errors.Is(job.Run(ctx, u.call), watchdog.ErrShed) {
						refused.Add(1)
					}
				}
				u.down.Store(true)
				load(c.length, c.gap, request)
				r.wantOneIncident(t, false)
				r.wantVerdict(t, diagnose.Stuck)
				status := r.Status()
				expectEqual(t, "stuck", status.Jobs[0].Stuck, true)
				expectEqual(t, "runs in the incident", status.Incidents[0].Runs, int(u.hung.Load()))
				expectEqual(t, "refusals in the incident", status.Incidents[0].Refused, int(refused.Load()))
				expectEqual(t, "most are shed", refused.Load() > 5*u.hung.Load(), c.spec.MaxOverdue > 0)
				expectEqual(t, "kind", status.Incidents[0].Finding.Kind, diagnose.ChanReceive)

				u.down.Store(false)
				load(time.Minute, 100*time.Millisecond, request)
				r.wantOneIncident(t, true)
				r.wantVerdict(t, report.Over)
				expectEqual(t, "overruns", r.Count(report.Overrun), int(u.hung.Load()))
				expectEqual(t, "ends", r.Count(report.Ended), int(u.hung.Load()))
				expectEqual(t, "stuck afterwards", r.Status().Jobs[0].Stuck, false)
				// On the bubble's clock, this is a test of the watchdog's limit and not of the machine's speed.
				cpu := time.Duration(spent.Load())
				if cpu > 2*time.Second+c.length/10 {
					t.Errorf("captures took %v", cpu)
				}
				t.Logf("%d entries, %d captures in %v of CPU, kinds %v", len(r.All()), status.Captures, cpu, status.Jobs[0].Overruns)
			})
		})
	}
}

func TestAScheduledJobThatGoesWrongOnEveryRunIsOneIncident(t *testing.T) {
	for name, c := range map[string]struct {
		interval time.Duration
		fn       work
		page     report.EventType
	}{
		"cancelled":               {6 * time.Hour, awaitCancel, report.Overrun},
		"cancelled, missing runs": {time.Minute, awaitCancel, report.Overrun},
		"failing":                 {6 * time.Hour, func(context.Context) error { return io.EOF }, report.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
				const broken = 6
				var runs atomic.Int64
				job := r.Job("sync", watchdog.Spec{Deadline: 5 * time.Minute, Cancel: true})
				go job.Every(t.Context(), c.interval, func(ctx context.Context) error { //nolint:errcheck // it ends with the test
					if runs.Add(1) > broken {
						return nil
					}
					return c.fn(ctx)
				})
				period := max(c.interval, 5*time.Minute)
				pass(broken*period - time.Second)
				r.wantOneIncident(t, false)
				r.wantVerdict(t, diagnose.Stuck)
				pass(10 * time.Minute)
				r.wantOneIncident(t, true)
				expectEqual(t, "runs reported", r.Count(c.page), broken)
				for _, e := range r.All() {
					expectEqual(t, fmt.Sprint("an error: ", e), e.Level() == slog.LevelError, e.Type == c.page)
				}
			})
		})
	}
}

func TestARunThatASchedulerSkippedForACancelledOneIsNoSecondError(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		spec := minutely
		spec.Deadline, spec.Cancel = 65*time.Second, true
		r.Job("report", spec).RunAndLog(t.Context(), awaitCancel)
		pass(10 * time.Second)
		missed := r.OfType(report.Missed)[0]
		if !missed.Secondary || missed.BlockedBy != "report" {
			t.Errorf("got:\n%v", missed)
		}
		pass(5 * time.Minute)
		all := r.OfType(report.Missed)
		expectEqual(t, "secondary, once the scheduler is clearly dead too", all[len(all)-1].Secondary, false)
		r.wantOneIncident(t, false)
	})
}

func TestMissedCountsInTheStatusAreCurrent(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		r.Job("dead", watchdog.Spec{MaxLate: time.Second, Schedule: scheduleFunc(func(t time.Time) time.Time { return t.Add(2 * time.Second) })})
		go r.Job("hung", watchdog.Spec{Deadline: time.Second}).Every(t.Context(), 2*time.Second, r.hang) //nolint:errcheck // it ends with the test
		for _, want := range []int{25, 50, 75} {
			pass(50 * time.Second)
			status := r.Status()
			for _, job := range status.Jobs {
				expectEqual(t, job.Name+" missed", job.Missed, want)
				expectEqual(t, job.Name+" missed in all", job.MissedTotal, want)
			}
			expectEqual(t, "missed in the incident", status.Incidents[1].Missed, want)
		}
	})
}

func TestEveryCountsTheRunsThatAShortHangMakesItSkip(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		runs := 0
		job := r.Job("sync", watchdog.Spec{Deadline: 35 * time.Second, Cancel: true})
		go job.Every(t.Context(), 10*time.Second, func(ctx context.Context) error { //nolint:errcheck // it ends with the test
			if runs++; runs == 3 || runs == 4 {
				return awaitCancel(ctx)
			}
			return nil
		})
		// The hangs last from 20 s to 90 s. Of the seven runs due meanwhile, two start late.
		pass(5 * time.Minute)
		expectEqual(t, "missed in all", r.Status().Jobs[0].MissedTotal, 5)
		r.wantOneIncident(t, true)
	})
}

func TestIncidentsCountTheRunsThatAreNotListed(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		for job, runs := range map[string]int{"many": 1500, "one": 1} {
			for range runs {
				start(r.Job(job, watchdog.Spec{Deadline: time.Minute}), r.hang)
			}
			pass(2 * time.Minute)
		}
		status, counts := r.Status(), map[string]int{}
		for _, f := range status.Findings() {
			counts[f.Job] += f.Count
		}
		expectEqual(t, "runs in the findings", fmt.Sprint(counts), "map[many:1500 one:1]")
	})
}

func TestARunWhoseContextEndsAtItsDeadlineIsDiagnosed(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		r.delayCapture(func() { time.Sleep(10 * time.Millisecond) })
		ctx, cancel := context.WithTimeout(t.Context(), cancelling.Deadline+time.Millisecond)
		defer cancel()
		_ = r.Job("sync", cancelling).Run(ctx, awaitCancel)
		pass(time.Second)
		expectCause(t, r.OfType(report.Overrun)[0], diagnose.ChanReceive, "awaitCancel")
	})
}
