package cronwatch_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/robfig/cron/v3"
	"go.uber.org/goleak"

	cronwatch "github.com/stuckdump/stuckdump/contrib/cron"
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fixture is a real scheduler on synctest's clock.
type fixture struct {
	*cronwatch.Cron
	t      *testing.T
	wd     *watchdog.Watchdog
	events *watchtest.Events
}

func withCron(t *testing.T, test func(*testing.T, fixture), options ...cron.Option) {
	synctest.Test(t, func(t *testing.T) {
		wd, events := watchtest.New(t)
		c := cronwatch.New(wd, watchdog.Spec{}, options...)
		defer c.Stop()
		test(t, fixture{c, t, wd, events})
	})
}

func (f fixture) watch(name, when string, spec watchdog.Spec, fn func(context.Context) error, wrappers ...cron.JobWrapper) cron.EntryID {
	f.t.Helper()
	id, err := f.Watch(name, when, spec, fn, wrappers...)
	if err != nil {
		f.t.Fatal(err)
	}
	return id
}

func awaitCancel(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func hangOnce() func(context.Context) error {
	var hung atomic.Bool
	return func(ctx context.Context) error {
		if hung.Swap(true) {
			return nil
		}
		return awaitCancel(ctx)
	}
}

func TestRunsSkippedBehindAHangAreMissedUntilTheCancel(t *testing.T) {
	skip := cron.SkipIfStillRunning(cron.DiscardLogger)
	test := func(wrappers ...cron.JobWrapper) func(*testing.T, fixture) {
		return func(t *testing.T, f fixture) {
			f.watch("sync", "*/5 * * * *", watchdog.Spec{Deadline: 22 * time.Minute, Cancel: true}, hangOnce(), wrappers...)
			f.Start()
			time.Sleep(time.Hour)

			watchtest.WantFinding(t, f.events.Await(report.Overrun, "sync"), diagnose.ChanReceive, "awaitCancel")
			if e := f.events.Await(report.Missed, "sync"); e.BlockedBy != "sync" {
				t.Errorf("blocked by %q", e.BlockedBy)
			}
			if e := f.events.Await(report.Resumed, "sync"); e.Count != 4 {
				t.Errorf("%d runs missed, want those at 10, 15, 20 and 25 minutes", e.Count)
			}
		}
	}
	t.Run("for the scheduler", func(t *testing.T) { withCron(t, test(), cron.WithChain(skip)) })
	t.Run("for the entry", func(t *testing.T) { withCron(t, test(skip)) })
}

// On the real clock, because synctest's stands still while a goroutine waits for cron's mutex.
func TestADelayedRunIsMissedAndIsNotItselfOverdue(t *testing.T) {
	wd, events := watchtest.New(t)
	c := cronwatch.New(wd, watchdog.Spec{}, cron.WithSeconds(), cron.WithChain(cron.DelayIfStillRunning(cron.DiscardLogger)))
	spec := watchdog.Spec{Deadline: 3 * time.Second, Cancel: true, MaxLate: time.Second}
	if _, err := c.Watch("sync", "* * * * * *", spec, hangOnce()); err != nil {
		t.Fatal(err)
	}
	c.Start()
	events.Await(report.Ended, "sync")
	events.Await(report.Resumed, "sync")
	<-c.Stop().Done()
	if overruns := events.Of(report.Overrun, "sync"); len(overruns) != 1 || overruns[0].Count != 1 {
		t.Errorf("want only the hung run overdue, got:\n%v", events)
	}
}

func TestAHealthyYearIsSilentInAnyTimeZone(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	withCron(t, func(t *testing.T, f fixture) {
		// The first two are skipped or repeated when the clocks change.
		schedules := []string{"30 2 * * *", "30 1 * * *", "CRON_TZ=Asia/Kathmandu 0 9 * * MON", "@every 7h13m", "@monthly"}
		for _, when := range schedules {
			f.watch(when, when, watchdog.Spec{}, syncInvoices)
		}
		f.Start()
		time.Sleep(366 * 24 * time.Hour)
		f.events.WantNone()

		for _, job := range f.wd.Status().Jobs {
			want := f.Entry(cron.EntryID(slices.Index(schedules, job.Name) + 1)).Next
			if !job.NextDue.Equal(want) || job.LastSuccess.IsZero() {
				t.Errorf("%s: due at %v, want cron's %v; last success %v", job.Name, job.NextDue, want, job.LastSuccess)
			}
		}
	}, cron.WithLocation(newYork))
}

func TestNothingIsDueUnlessTheSchedulerShouldBeRunning(t *testing.T) {
	withCron(t, func(t *testing.T, f fixture) {
		f.watch("kept", "@every 1m", watchdog.Spec{}, syncInvoices)
		time.Sleep(time.Hour)
		go f.Run()
		synctest.Wait()
		f.Remove(f.watch("removed", "@every 1m", watchdog.Spec{}, syncInvoices))
		time.Sleep(time.Hour)
		<-f.Stop().Done() // cron's WaitGroup may not be reused before its Wait returns
		time.Sleep(time.Hour)
		f.Start()
		time.Sleep(time.Hour)
		f.events.WantNone()

		f.Cron.Cron.Stop() // as if it had died
		time.Sleep(time.Hour)
		if e := f.events.Await(report.Missed, "kept"); e.BlockedBy != "" {
			t.Errorf("blocked by %q", e.BlockedBy)
		}
		f.Stop()
		f.events.Await(report.Resumed, "kept")
		if names := watchtest.JobNames(f.wd); !slices.Equal(names, []string{"kept"}) {
			t.Errorf("jobs = %q", names)
		}
	})
}

type digest struct{}

func (*digest) Run() {}

func TestPlainEntriesGetDistinctNames(t *testing.T) {
	withCron(t, func(t *testing.T, f fixture) {
		f.Schedule(cron.Every(time.Hour), cron.FuncJob(purgeSessions))
		f.Schedule(cron.Every(time.Hour), &digest{})
		for _, fn := range []func(){purgeSessions, new(digest).Run} {
			if _, err := f.AddFunc("@daily", fn); err != nil {
				t.Fatal(err)
			}
		}
		want := []string{"cron_test.(*digest).Run", "cron_test.purgeSessions", "cron_test.purgeSessions #2", "cronwatch_test.digest"}
		if got := watchtest.JobNames(f.wd); !slices.Equal(got, want) {
			t.Errorf("jobs = %q, want %q", got, want)
		}
	})
}

func TestErrors(t *testing.T) {
	withCron(t, func(t *testing.T, f fixture) {
		if _, err := f.Watch("typo", "every day", watchdog.Spec{}, syncInvoices); err == nil || !strings.Contains(err.Error(), `"typo"`) {
			t.Errorf("a bad schedule gave %v", err)
		}
		if names := watchtest.JobNames(f.wd); len(names) > 0 {
			t.Errorf("a bad schedule left the jobs %q", names)
		}
		f.watch("sync", "@every 1s", watchdog.Spec{}, func(context.Context) error { return errors.New("no such account") })
		f.Start()
		if e := f.events.Await(report.Failed, "sync"); !strings.Contains(e.Summary, "no such account") {
			t.Errorf("summary = %q", e.Summary)
		}
	})
}
