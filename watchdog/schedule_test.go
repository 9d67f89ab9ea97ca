package watchdog_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

type scheduleFunc func(time.Time) time.Time

func (f scheduleFunc) Next(t time.Time) time.Time { return f(t) }

// minutely is due on the minute, which is when a bubble's clock starts.
var minutely = watchdog.Spec{
	Deadline: time.Hour, MaxLate: 10 * time.Second,
	Schedule: scheduleFunc(func(t time.Time) time.Time { return t.Truncate(time.Minute).Add(time.Minute) }),
}

// worker runs what it is sent, one thing at a time.
func worker(t *testing.T) func(*watchdog.Job, work) {
	tasks := make(chan func(), 10)
	t.Cleanup(func() { close(tasks) })
	go func() {
		for task := range tasks {
			task()
		}
	}()
	return func(job *watchdog.Job, fn work) { tasks <- func() { _ = job.Run(context.Background(), fn) } }
}

func TestRunsOnScheduleAreSilent(t *testing.T) {
	for _, skew := range []time.Duration{0, -5 * time.Millisecond, 9 * time.Second} {
		inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
			pass(time.Minute + skew)
			for i := range 20 {
				if job := r.Job("report", minutely); i%3 == 0 {
					job.PassOver()
				} else {
					_ = job.Run(t.Context(), succeed)
				}
				pass(time.Minute)
			}
			r.WantNone()
		})
	}
}

func TestADeadSchedulerIsReportedWithACount(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("report", minutely)
		expectEqual(t, "next due", time.Until(r.Status().Jobs[0].NextDue), time.Minute)
		pass(5 * time.Minute)
		_ = job.Run(t.Context(), succeed)
		pass(0)
		events := r.WantTypes(report.Missed, report.Missed, report.Missed, report.Resumed)
		for i, count := range []int{1, 2, 4, 4} {
			expectEqual(t, "count", events[i].Count, count)
			expectEqual(t, "incident", events[i].Incident, events[0].Incident)
			expectEqual(t, "blocked by", events[i].BlockedBy, "")
		}
		expectEqual(t, "late", events[3].Late, 4*time.Minute)
	})
}

func TestAHungRunBlocksItsOwnSuccessors(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		start(r.Job("report", minutely), r.hang)
		pass(70 * time.Second)
		missed := r.WantTypes(report.Missed)[0]
		expectEqual(t, "blocked by", missed.BlockedBy, "report")
		expectCause(t, missed, diagnose.ChanReceive, "hang")
	})
}

func TestBlameGoesToTheJobOnTheSameWorker(t *testing.T) {
	long := watchdog.Spec{Deadline: time.Hour}
	everyWay(t, func(t *testing.T, r *rig) {
		shared, other := worker(t), worker(t)
		other(r.Job("unrelated", long), r.hang)
		starved := r.Job("starved", minutely)
		shared(starved, succeed)
		pass(time.Minute)
		shared(r.Job("hog", long), sleepFor(30*time.Second))
		shared(starved, succeed)
		pass(31 * time.Second)
		events := r.WantTypes(report.Missed, report.Resumed)
		expectEqual(t, "blocked by", events[0].BlockedBy, "hog")
		expectCause(t, events[0], diagnose.Sleep, "sleepFor")
		expectEqual(t, "late", events[1].Late, 30*time.Second)
	})
}

func TestBlameNeedsEvidence(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		first, second := worker(t), worker(t)
		job := r.Job("report", minutely)
		first(job, succeed)
		pass(time.Minute)
		second(job, succeed)
		second(r.Job("unrelated", watchdog.Spec{Deadline: time.Hour}), r.hang)
		pass(70 * time.Second)
		expectEqual(t, "blamed while a worker is free", r.WantTypes(report.Missed)[0].BlockedBy, "")
	})
}

func TestAFirstRunThatStartsLateNamesWhatHeldItUp(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		shared, second := worker(t), r.Job("second", minutely)
		pass(time.Minute)
		shared(r.Job("first", watchdog.Spec{}), sleepFor(30*time.Second))
		shared(second, succeed)
		pass(31 * time.Second)
		expectEqual(t, "blocked by", r.WantTypes(report.Missed, report.Resumed)[1].BlockedBy, "first")
	})
}

func TestAClosedOrUnscheduledJobIsNotMissed(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(_ *testing.T, r *rig) {
		closed := r.Job("closed", minutely)
		r.Job("unscheduled", minutely)
		pass(80 * time.Second)
		closed.Close()
		r.Job("unscheduled", watchdog.Spec{})
		pass(time.Hour)
		r.WantTypes(report.Missed, report.Missed, report.Resumed, report.Resumed)
	})
}

func TestAnOddScheduleHarmsNothing(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		for name, next := range map[string]scheduleFunc{
			"panics": func(time.Time) time.Time { panic("boom") },
			"ends":   func(time.Time) time.Time { return time.Time{} },
			"stands": func(t time.Time) time.Time { return t },
			"remote": func(t time.Time) time.Time { return t.AddDate(5000, 0, 0) },
		} {
			expectEqual(t, name, r.Job(name, watchdog.Spec{Schedule: next}).Run(t.Context(), succeed), nil)
		}
		pass(time.Hour)
		r.Status()
		r.WantTypes(report.Misconfigured)
	})
}

// A sleeping laptop is a step forward too: the monotonic clock stands still.
func TestASteppedClockRaisesNoAlarm(t *testing.T) {
	for _, step := range []time.Duration{8 * time.Hour, -time.Hour, 30 * time.Second} {
		for _, onWallClock := range []bool{false, true} {
			inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
				var offset atomic.Int64
				wall := func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }
				r.SetWallClock(wall)
				time.AfterFunc(150*time.Second, func() { offset.Store(int64(step)) })
				job := r.Job("report", minutely)
				for range 10 {
					due := minutely.Schedule.Next(wall())
					time.Sleep(due.Sub(wall()))
					if onWallClock {
						time.Sleep(due.Sub(wall()))
					}
					_ = job.Run(t.Context(), succeed)
				}
				r.WantNone()
				pass(2 * time.Minute)
				expectEqual(t, "alarms once it really stops", r.Count(report.Missed), 1)
			})
		}
	}
}

func TestDaylightSavingRaisesNoAlarm(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Skip(err)
	}
	noon := scheduleFunc(func(t time.Time) time.Time {
		t = t.In(zone).Add(12 * time.Hour)
		return time.Date(t.Year(), t.Month(), t.Day(), 12, 0, 0, 0, zone)
	})
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("daily", watchdog.Spec{Schedule: noon})
		for range 366 {
			time.Sleep(time.Until(noon(time.Now())))
			_ = job.Run(t.Context(), succeed)
		}
		r.WantNone()
	})
}

func TestAnOverrunNamesWhatItBlocks(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		shared := worker(t)
		shared(r.Job("send-reminders", minutely), succeed)
		shared(r.Job("sync", watchdog.Spec{Deadline: 5 * time.Minute}), r.hang)
		pass(5 * time.Minute)
		expectEqual(t, "blocks", r.OfType(report.Overrun)[0].Blocks, "send-reminders (due 4m0s ago, not started)")
	})
}

func TestAFirstRunAtStartUpDoesNotPassForAFreeWorker(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		shared, starved := worker(t), r.Job("starved", minutely)
		_ = starved.Run(t.Context(), succeed)
		pass(time.Minute)
		shared(starved, succeed)
		shared(r.Job("hog", watchdog.Spec{Deadline: time.Hour}), r.hang)
		pass(70 * time.Second)
		expectEqual(t, "blocked by", r.WantTypes(report.Missed)[0].BlockedBy, "hog")
	})
}

func TestAScheduleThatBlocksHoldsUpNothingAndIsReported(t *testing.T) {
	for _, callsThatReturn := range []int64{0, 1, 3} {
		inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
			var calls atomic.Int64
			spec := minutely
			spec.Schedule = scheduleFunc(func(t time.Time) time.Time {
				if calls.Add(1) > callsThatReturn {
					<-r.release
				}
				return minutely.Schedule.Next(t)
			})
			r.Job("other", minutely)
			for range 3 {
				began := time.Now()
				expectEqual(t, "the run", r.Job("blocks", spec).Run(t.Context(), succeed), nil)
				expectEqual(t, "healthy", r.Status().Healthy, true)
				if took := time.Since(began); took > 100*time.Millisecond {
					t.Errorf("held up for %v", took)
				}
				pass(2 * time.Minute)
			}
			expectEqual(t, "runs that the other job missed", r.Status().Jobs[1].Missed, 6)
			expectEqual(t, "warnings", len(r.Of(report.Misconfigured, "blocks")), 1)
		})
	}
}
