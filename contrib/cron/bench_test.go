package cronwatch_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	cronwatch "github.com/stuckdump/stuckdump/contrib/cron"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/watchdog"
)

// atOnce is always due, so that the scheduler is timed and not the wait.
type atOnce struct{}

func (atOnce) Next(t time.Time) time.Time { return t.Add(time.Nanosecond) }

type scheduler interface {
	Schedule(cron.Schedule, cron.Job) cron.EntryID
	Start()
	Stop() context.Context
}

// BenchmarkCron times the scheduling and running of a job that does nothing.
func BenchmarkCron(b *testing.B) {
	run := func(b *testing.B, c scheduler) {
		b.ReportAllocs()
		var runs atomic.Int64
		done := make(chan struct{})
		c.Schedule(atOnce{}, cron.FuncJob(func() {
			if runs.Add(1) == int64(b.N) {
				close(done)
			}
		}))
		c.Start()
		<-done
		<-c.Stop().Done()
	}
	b.Run("run/stuckdump", func(b *testing.B) {
		wd, _ := watchtest.New(b)
		run(b, cronwatch.New(wd, watchdog.Spec{Deadline: time.Minute, Cancel: true}))
	})
	b.Run("run/bare", func(b *testing.B) { run(b, cron.New()) })
}
