package watchdog_test

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func refuse(context.Context) error { return syscall.ECONNREFUSED }

// Ways to keep a job running for a time.
var (
	requests = func(job *watchdog.Job, length time.Duration, next func() work) {
		load(length, 2*time.Second, func() { job.RunAndLog(context.Background(), next()) })
	}
	consumer = func(job *watchdog.Job, length time.Duration, next func() work) {
		for began := time.Now(); time.Since(began) < length; time.Sleep(5 * time.Second) {
			job.RunAndLog(context.Background(), next())
		}
	}
	ticker = func(job *watchdog.Job, length time.Duration, next func() work) {
		ctx, cancel := context.WithCancel(context.Background())
		time.AfterFunc(length, cancel)
		_ = job.Every(ctx, 30*time.Second, func(ctx context.Context) error { return next()(ctx) })
	}
)

func TestHoursOfAnOutageOfAnyShareOfRunsAreOneIncident(t *testing.T) {
	const length = 2 * time.Hour
	late := sleepFor(4 * time.Second)
	for name, c := range map[string]struct {
		drive   func(*watchdog.Job, time.Duration, func() work)
		wellFor time.Duration
		share   float64
		// The outage's first half, and its second.
		first, second work
		cancel        bool
		// skip is 2 where the first late run is an incident of its own, with its overrun and its end.
		skip int
	}{
		"requests, late from the start":   {requests, 0, 0.1, late, late, false, 2},
		"requests, a few late":            {requests, time.Hour, 0.03, late, late, false, 2},
		"requests, a few cancelled":       {requests, time.Hour, 0.03, awaitCancel, awaitCancel, true, 0},
		"requests, a few hang then fail":  {requests, time.Hour, 0.05, awaitCancel, refuse, true, 0},
		"consumer, some late":             {consumer, time.Hour, 0.2, late, late, false, 2},
		"consumer, a few cancelled":       {consumer, time.Hour, 0.08, awaitCancel, awaitCancel, true, 0},
		"ticker, all late from the start": {ticker, 0, 1, late, late, false, 0},
		"ticker, half late":               {ticker, time.Hour, 0.5, late, late, false, 0},
		"ticker, all hang then fail":      {ticker, 0, 1, awaitCancel, refuse, true, 0},
		"ticker, all late then fail":      {ticker, time.Hour, 1, late, refuse, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, watchdog.Config{PauseBudget: -1}, func(t *testing.T, r *rig) {
				job := r.Job("quote", watchdog.Spec{Deadline: 3 * time.Second, Cancel: c.cancel})
				began := time.Now().Add(c.wellFor)
				var troubled atomic.Int64
				go c.drive(job, c.wellFor+length+20*time.Minute, func() work {
					age := time.Since(began)
					if age < 0 || age >= length || rand.New(rand.NewPCG(1, uint64(age))).Float64() >= c.share {
						return sleepFor(2500 * time.Millisecond)
					}
					if troubled.Add(1); age < length/2 {
						return c.first
					}
					return c.second
				})
				pass(c.wellFor + length)
				r.wantOneIncidentIn(t, r.All()[:c.skip], true)
				r.wantOneIncidentIn(t, r.All()[c.skip:], false)
				expectEqual(t, "stuck", r.Status().Jobs[0].Stuck, true)
				pass(21 * time.Minute)
				r.wantOneIncidentIn(t, r.All()[c.skip:], true)
				reported := r.Count(report.Overrun)
				for _, e := range r.OfType(report.Failed) {
					if !e.Secondary {
						reported += e.Count
					}
				}
				expectEqual(t, "runs reported", reported, int(troubled.Load()))
			})
		})
	}
}

func TestHowLongTheAllClearOfABusyJobTakes(t *testing.T) {
	for name, c := range map[string]struct {
		hangFor, clearAfter time.Duration
	}{
		"one hang may be the first of many": {time.Second, 6 * time.Minute},
		"an outage of every run is over":    {time.Minute, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
				var u upstream
				job := r.Job("quote", watchdog.Spec{Deadline: 3 * time.Second, Cancel: true})
				go requests(job, 20*time.Minute, func() work { return u.call })
				pass(10*time.Minute - time.Second/2)
				u.down.Store(true)
				pass(c.hangFor)
				u.down.Store(false)
				pass(30 * time.Second)
				expectEqual(t, "stuck, soon afterwards", r.Status().Jobs[0].Stuck, false)
				r.wantOneIncident(t, c.clearAfter <= 30*time.Second)
				pass(c.clearAfter)
				r.wantOneIncident(t, true)
				pass(10 * time.Minute)
			})
		})
	}
}

func TestLateRunsThatMakeASchedulerSkipTheNextAreOneIncident(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		spec := minutely
		spec.Deadline = time.Minute
		job := r.Job("report", spec)
		for _, length := range []time.Duration{150 * time.Second, time.Second} {
			for range 20 {
				job.RunAndLog(t.Context(), sleepFor(length))
				pass(time.Until(spec.Schedule.Next(time.Now())))
			}
			r.wantOneIncident(t, length == time.Second)
		}
	})
}

func TestALateRunOfARareJobIsOverWhenItReturns(t *testing.T) {
	hourly := scheduleFunc(func(t time.Time) time.Time { return t.Add(time.Hour) })
	for _, schedule := range []watchdog.Schedule{nil, hourly} {
		inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
			job := r.Job("report", watchdog.Spec{Deadline: time.Minute, Schedule: schedule})
			for _, length := range []time.Duration{time.Second, time.Second, 90 * time.Second} {
				pass(time.Hour)
				job.RunAndLog(t.Context(), sleepFor(length))
			}
			r.WantTypes(report.Overrun, report.Ended)
			r.wantOneIncident(t, true)
		})
	}
}

func TestShutdownEndsAnIncidentThatWasOpenOnlyInCaseOfMore(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		go r.Job("sync", watchdog.Spec{Deadline: time.Second}).Every(t.Context(), time.Minute, sleepFor(2*time.Second)) //nolint:errcheck // it ends at Shutdown
		pass(10 * time.Second)
		r.wantOneIncident(t, false)
		expectEqual(t, "Shutdown", r.Shutdown(t.Context()), nil)
		r.wantOneIncident(t, true)
	})
}
