package gocronwatch_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/go-co-op/gocron/v2"

	gocronwatch "github.com/stuckdump/stuckdump/contrib/gocron"
	"github.com/stuckdump/stuckdump/watchdog"
)

func syncInvoices(context.Context) error { return nil }

func Example() {
	wd := watchdog.New(watchdog.Config{})
	scheduler, err := gocron.NewScheduler()
	if err != nil {
		log.Fatal(err)
	}

	s := gocronwatch.Wrap(wd, scheduler)
	_, err = s.Watch(gocron.DurationJob(10*time.Minute), watchdog.Spec{Deadline: 5 * time.Minute, Cancel: true}, syncInvoices,
		gocron.WithName("sync-invoices"), gocron.WithSingletonMode(gocron.LimitModeReschedule))
	if err != nil {
		log.Fatal(err)
	}
	s.Start()

	job := wd.Status().Jobs[0]
	fmt.Println(job.Name, "is due in", time.Until(job.NextDue).Round(10*time.Minute))
	if err := s.Shutdown(); err != nil {
		log.Fatal(err)
	}
	// Output: sync-invoices is due in 10m0s
}
