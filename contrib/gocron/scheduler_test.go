package gocronwatch_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"
	"go.uber.org/goleak"

	gocronwatch "github.com/stuckdump/stuckdump/contrib/gocron"
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fixture is a real scheduler on synctest's clock.
type fixture struct {
	*gocronwatch.Scheduler
	t      *testing.T
	wd     *watchdog.Watchdog
	events *watchtest.Events
}

func withScheduler(t *testing.T, test func(*testing.T, fixture), options ...gocron.SchedulerOption) {
	synctest.Test(t, func(t *testing.T) {
		wd, events := watchtest.New(t)
		scheduler, err := gocron.NewScheduler(options...)
		if err != nil {
			t.Fatal(err)
		}
		s := gocronwatch.Wrap(wd, scheduler)
		defer func() {
			if err := s.Shutdown(); err != nil {
				t.Error(err)
			}
		}()
		test(t, fixture{s, t, wd, events})
	})
}

func (f fixture) watch(name string, when gocron.JobDefinition, spec watchdog.Spec, fn func(context.Context) error, options ...gocron.JobOption) gocron.Job {
	f.t.Helper()
	job, err := f.Watch(when, spec, fn, append(options, gocron.WithName(name))...)
	f.must(err)
	return job
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

var everyFiveMinutes = gocron.DurationJob(5 * time.Minute)

func awaitCancel(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// hangAt returns a task whose nth run hangs.
func hangAt(n int32) func(context.Context) error {
	var runs atomic.Int32
	return func(ctx context.Context) error {
		if runs.Add(1) != n {
			return nil
		}
		return awaitCancel(ctx)
	}
}

func TestRunsHeldBackBySingletonModeAreMissedUntilTheCancel(t *testing.T) {
	for name, c := range map[string]struct {
		mode   gocron.LimitMode
		hang   time.Duration
		missed int
	}{
		"reschedule":       {gocron.LimitModeReschedule, 22 * time.Minute, 4},
		"wait":             {gocron.LimitModeWait, 22 * time.Minute, 4},
		"past the horizon": {gocron.LimitModeReschedule, 502 * time.Minute, 100},
	} {
		t.Run(name, func(t *testing.T) {
			withScheduler(t, func(t *testing.T, f fixture) {
				failures := make(chan error, 1)
				f.watch("sync", everyFiveMinutes, watchdog.Spec{Deadline: c.hang, Cancel: true}, hangAt(3), gocron.WithSingletonMode(c.mode),
					gocron.WithEventListeners(gocron.AfterJobRunsWithError(func(_ uuid.UUID, _ string, err error) { failures <- err })))
				f.Start()
				if err := <-failures; !errors.Is(err, watchdog.ErrStuck) {
					t.Errorf("gocron's listener got %v", err)
				}
				time.Sleep(time.Hour)

				watchtest.WantFinding(t, f.events.Await(report.Overrun, "sync"), diagnose.ChanReceive, "awaitCancel")
				if e := f.events.Await(report.Resumed, "sync"); e.BlockedBy != "sync" || e.Count != c.missed {
					t.Errorf("want %d runs missed behind the job's own, got:\n%v", c.missed, e)
				}
			})
		})
	}
}

func TestAJobThatWaitsForTheOneWorkerBlamesTheJobOnIt(t *testing.T) {
	withScheduler(t, func(t *testing.T, f fixture) {
		f.watch("remind", everyFiveMinutes, watchdog.Spec{}, syncInvoices)
		f.watch("export", gocron.DurationJob(62*time.Minute), watchdog.Spec{Deadline: 30 * time.Minute, Cancel: true}, hangAt(1))
		f.Start()
		time.Sleep(2 * time.Hour)
		if e := f.events.Await(report.Missed, "remind"); e.BlockedBy != "export" {
			t.Errorf("blocked by %q", e.BlockedBy)
		}
		f.events.Await(report.Resumed, "remind")
	}, gocron.WithLimitConcurrentJobs(1, gocron.LimitModeWait))
}

// A rival is another replica, which is the leader and holds every lock until it yields.
type rival struct{ yielded atomic.Bool }

func (r *rival) IsLeader(context.Context) error {
	time.Sleep(time.Second)
	if r.yielded.Load() {
		return nil
	}
	return errors.New("taken")
}
func (r *rival) Lock(ctx context.Context, _ string) (gocron.Lock, error) { return r, r.IsLeader(ctx) }
func (r *rival) Unlock(context.Context) error                            { return nil }

func TestAReplicaThatIsPassedOverMissesNothing(t *testing.T) {
	for name, option := range map[string]func(*rival) gocron.SchedulerOption{
		"elector": func(r *rival) gocron.SchedulerOption { return gocron.WithDistributedElector(r) },
		"locker":  func(r *rival) gocron.SchedulerOption { return gocron.WithDistributedLocker(r) },
		"job locker": func(r *rival) gocron.SchedulerOption {
			return gocron.WithGlobalJobOptions(gocron.WithDistributedJobLocker(r))
		},
		"listener": func(r *rival) gocron.SchedulerOption {
			skip := func(uuid.UUID, string) error { return r.IsLeader(context.Background()) }
			return gocron.WithGlobalJobOptions(gocron.WithEventListeners(gocron.BeforeJobRunsSkipIfBeforeFuncErrors(skip)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			other := &rival{}
			withScheduler(t, func(_ *testing.T, f fixture) {
				f.watch("sync", everyFiveMinutes, watchdog.Spec{Deadline: 20 * time.Minute, Cancel: true}, hangAt(1),
					gocron.WithSingletonMode(gocron.LimitModeReschedule))
				f.watch("often", gocron.DurationJob(5*time.Second), watchdog.Spec{}, syncInvoices)
				f.watch("once", gocron.OneTimeJob(gocron.OneTimeJobStartDateTime(time.Now().Add(time.Minute))), watchdog.Spec{}, syncInvoices)
				f.Start()
				time.Sleep(time.Hour)
				f.events.WantNone()

				other.yielded.Store(true)
				time.Sleep(time.Hour)
				f.events.Await(report.Missed, "sync")
			}, option(other))
		})
	}
}

func TestAHealthyYearIsSilentForEveryKindOfSchedule(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	withScheduler(t, func(t *testing.T, f fixture) {
		const day = 24 * time.Hour
		// The clocks skip 2:30 and repeat 1:30.
		at := gocron.NewAtTimes(gocron.NewAtTime(1, 30, 0), gocron.NewAtTime(2, 30, 0))
		daily, soon := gocron.DurationJob(day), time.Now().Add(9*day)
		jobs := map[string]gocron.Job{}
		add := func(name string, when gocron.JobDefinition, options ...gocron.JobOption) {
			jobs[name] = f.watch(name, when, watchdog.Spec{Deadline: -1}, func(context.Context) error {
				time.Sleep(20 * time.Minute)
				return nil
			}, options...)
		}
		add("cron", gocron.CronJob("30 2 * * *", false), gocron.WithDaylightSavingsTimePolicy(gocron.DaylightSavingsTimeRunAfterTransition))
		add("cron elsewhere", gocron.CronJob("CRON_TZ=Asia/Kathmandu 0 9 * * MON", false))
		add("daily", gocron.DailyJob(3, at))
		add("weekly", gocron.WeeklyJob(2, gocron.NewWeekdays(time.Sunday), at))
		add("monthly", gocron.MonthlyJob(1, gocron.NewDaysOfTheMonth(-1), at))
		add("random", gocron.DurationRandomJob(time.Hour, 3*day))
		add("from completion", daily, gocron.WithIntervalFromCompletion())
		add("late start", daily, gocron.WithStartAt(gocron.WithStartDateTime(soon)))
		add("once", gocron.OneTimeJob(gocron.OneTimeJobStartDateTime(soon)))
		add("limited", daily, gocron.WithLimitedRuns(3))
		add("stopping", daily, gocron.WithStopAt(gocron.WithStopDateTime(soon)))
		add("longer than its interval", gocron.DurationJob(time.Minute), gocron.WithIntervalFromCompletion(),
			gocron.WithStartAt(gocron.WithStartImmediately()), gocron.WithLimitedRuns(5))
		f.Start()
		time.Sleep(366*day + time.Hour)
		f.events.WantNone()

		for _, job := range f.wd.Status().Jobs {
			want, err := jobs[job.Name].NextRun()
			if err != nil || job.LastSuccess.IsZero() || (job.Running == 0 && !job.NextDue.Equal(want)) {
				t.Errorf("%s: due at %v, want gocron's %v (%v); last success %v", job.Name, job.NextDue, want, err, job.LastSuccess)
			}
		}
		f.must(f.StopJobsWithContext(t.Context()))
	}, gocron.WithLocation(newYork), gocron.WithStopTimeout(time.Hour))
}

func TestNothingIsDueUnlessTheSchedulerShouldBeRunning(t *testing.T) {
	withScheduler(t, func(t *testing.T, f fixture) {
		add := func(name string) uuid.UUID {
			return f.watch(name, everyFiveMinutes, watchdog.Spec{}, syncInvoices, gocron.WithTags(name)).ID()
		}
		kept := add("kept")
		time.Sleep(time.Hour)
		f.Start()
		f.must(f.RemoveJob(add("removed")))
		add("tagged")
		f.RemoveByTags("tagged")
		_, err := f.Update(add("replaced"), everyFiveMinutes, gocron.NewTask(func() {}))
		f.must(err)
		_, err = f.UpdateWatched(kept, gocron.DurationJob(20*time.Minute), watchdog.Spec{}, syncInvoices, gocron.WithName("kept"))
		f.must(err)
		if names := watchtest.JobNames(f.wd); !slices.Equal(names, []string{"kept"}) {
			t.Errorf("jobs = %q", names)
		}
		time.Sleep(61 * time.Minute) // gocron really loses a run if it is stopped just as one is due
		f.must(f.StopJobs())
		time.Sleep(time.Hour)
		f.Start()
		time.Sleep(time.Hour)
		f.events.WantNone()

		f.must(f.Scheduler.Scheduler.StopJobs()) // as if it had died
		time.Sleep(time.Hour)
		if e := f.events.Await(report.Missed, "kept"); e.BlockedBy != "" {
			t.Errorf("blocked by %q", e.BlockedBy)
		}
	})
}

func TestAJobKeepsTheNameThatGocronWouldGiveIt(t *testing.T) {
	withScheduler(t, func(t *testing.T, f fixture) {
		bare, err := f.NewJob(everyFiveMinutes, gocron.NewTask(syncInvoices))
		f.must(err)
		for range 2 {
			job, err := f.Watch(everyFiveMinutes, watchdog.Spec{}, syncInvoices)
			f.must(err)
			if job.Name() != bare.Name() {
				t.Errorf("name = %q, want %q", job.Name(), bare.Name())
			}
		}
		if _, err := f.Watch(gocron.CronJob("every day", false), watchdog.Spec{}, syncInvoices); !errors.Is(err, gocron.ErrCronJobParse) {
			t.Errorf("a bad schedule gave %v", err)
		}
		if got, want := watchtest.JobNames(f.wd), []string{bare.Name(), bare.Name() + " #2"}; !slices.Equal(got, want) {
			t.Errorf("jobs = %q, want %q", got, want)
		}
	})
}
