package watchdog_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func shedding(t *testing.T, r *rig) *watchdog.Job {
	job := r.Job("quote", watchdog.Spec{Deadline: 10 * time.Second, MaxOverdue: 2})
	start(job, r.hang)
	pass(11 * time.Second)
	expectEqual(t, "with one overdue", job.Run(t.Context(), succeed), nil)
	start(job, r.hang)
	pass(11 * time.Second)
	for range 5 {
		expectEqual(t, "with two overdue", job.Run(t.Context(), succeed), watchdog.ErrShed)
	}
	return job
}

func TestSheddingEndsWithATrialThatIsInTime(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := shedding(t, r)
		expectEqual(t, "another job", r.Job("other", cancelling).Run(t.Context(), succeed), nil)

		pass(9 * time.Second)
		start(job, r.hang)
		pass(time.Second)
		expectEqual(t, "beside a trial that hangs", job.Run(t.Context(), succeed), watchdog.ErrShed)
		pass(10 * time.Second)
		for range 3 {
			expectEqual(t, "from the next trial on", job.Run(t.Context(), succeed), nil)
		}
		pass(0)
		alarm, allClear := r.OfType(report.Shedding), r.OfType(report.Resumed)
		if len(alarm) != 1 || len(allClear) != 1 || allClear[0].Incident != alarm[0].Incident || allClear[0].Count != 6 {
			t.Errorf("got %v and %v", alarm, allClear)
		}
	})
}

func TestSheddingEndsWhenTheOverdueRunsDo(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := shedding(t, r)
		pass(time.Minute)
		expectEqual(t, "the reminder's count", r.OfType(report.Shedding)[1].Count, 5)
		r.free()
		expectEqual(t, "all-clears", len(r.OfType(report.Resumed)), 1)
		expectEqual(t, "error", job.Run(t.Context(), succeed), nil)
	})
}

func TestCloseClearsShedding(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		shedding(t, r).Close()
		pass(time.Hour)
		expectEqual(t, "alarms and all-clears", len(r.OfType(report.Shedding, report.Resumed)), 2)
		expectEqual(t, "jobs", len(r.Status().Jobs), 0)
	})
}

func TestAJobAtTheBrinkDoesNotFloodTheLog(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("quote", watchdog.Spec{Deadline: 50 * time.Millisecond, MaxOverdue: 1})
		for range 50 {
			start(job, sleepFor(80*time.Millisecond))
			pass(60 * time.Millisecond)
			expectEqual(t, "error", job.Run(t.Context(), succeed), watchdog.ErrShed)
			pass(30 * time.Millisecond)
		}
		expectEqual(t, "once it is well", job.Run(t.Context(), succeed), nil)
		pass(time.Minute)
		expectEqual(t, "all-clears", len(r.OfType(report.Resumed)), 2)
		expectEqual(t, "refusals cleared", r.Count(report.Resumed), 50)
	})
}

func TestCancelledRunsTripTheBreakerOnlyWhileNoneSucceeds(t *testing.T) {
	for _, someSucceed := range []bool{false, true} {
		inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
			job := r.Job("quote", watchdog.Spec{Deadline: 10 * time.Second, Cancel: true, MaxOverdue: 3})
			for range 3 {
				done := start(job, awaitCancel)
				if pass(time.Second); someSucceed {
					expectEqual(t, "a healthy run", job.Run(t.Context(), succeed), nil)
				}
				expectEqual(t, "stuck", errors.Is(<-done, watchdog.ErrStuck), true)
			}
			expectEqual(t, "shedding", r.Status().Jobs[0].Shedding, !someSucceed)
			expectEqual(t, "refused", job.Run(t.Context(), succeed) != nil, !someSucceed)
			pass(time.Minute)
			start(job, sleepFor(time.Second))
			pass(0)
			expectEqual(t, "a run long after the outage, beside another", job.Run(t.Context(), succeed), nil)
		})
	}
}
