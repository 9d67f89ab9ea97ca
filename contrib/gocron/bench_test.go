package gocronwatch_test

import (
	"context"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"

	gocronwatch "github.com/stuckdump/stuckdump/contrib/gocron"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/watchdog"
)

// BenchmarkGocron times the dispatch and run of a scheduled job that does nothing.
func BenchmarkGocron(b *testing.B) {
	hourly, ran := gocron.DurationJob(time.Hour), make(chan struct{})
	task := func(ctx context.Context) error {
		ran <- struct{}{}
		return ctx.Err()
	}
	run := func(b *testing.B, s gocron.Scheduler, job gocron.Job, err error) {
		if err != nil {
			b.Fatal(err)
		}
		b.ReportAllocs()
		s.Start()
		for b.Loop() {
			if err := job.RunNow(); err != nil {
				b.Fatal(err)
			}
			<-ran
		}
		if err := s.Shutdown(); err != nil {
			b.Fatal(err)
		}
	}
	newScheduler := func(b *testing.B) gocron.Scheduler {
		s, err := gocron.NewScheduler()
		if err != nil {
			b.Fatal(err)
		}
		return s
	}
	b.Run("run/stuckdump", func(b *testing.B) {
		wd, _ := watchtest.New(b)
		s := gocronwatch.Wrap(wd, newScheduler(b))
		job, err := s.Watch(hourly, watchdog.Spec{Deadline: time.Minute, Cancel: true}, task)
		run(b, s, job, err)
	})
	b.Run("run/bare", func(b *testing.B) {
		s := newScheduler(b)
		job, err := s.NewJob(hourly, gocron.NewTask(task))
		run(b, s, job, err)
	})
}
