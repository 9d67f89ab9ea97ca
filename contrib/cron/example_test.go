package cronwatch_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/robfig/cron/v3"

	cronwatch "github.com/stuckdump/stuckdump/contrib/cron"
	"github.com/stuckdump/stuckdump/watchdog"
)

func purgeSessions()                     {}
func syncInvoices(context.Context) error { return nil }

func Example() {
	wd := watchdog.New(watchdog.Config{})

	// In place of cron.New. What AddFunc adds is now watched, under its function's name.
	c := cronwatch.New(wd, watchdog.Spec{Deadline: time.Hour}, cron.WithChain(cron.SkipIfStillRunning(cron.DiscardLogger)))
	if _, err := c.AddFunc("@daily", purgeSessions); err != nil {
		log.Fatal(err)
	}
	// Watch gives a job a name, a spec of its own, and a context that can be cancelled.
	if _, err := c.Watch("sync-invoices", "*/10 * * * *", watchdog.Spec{Deadline: 5 * time.Minute, Cancel: true}, syncInvoices); err != nil {
		log.Fatal(err)
	}
	c.Start()
	defer c.Stop()

	for _, job := range wd.Status().Jobs {
		fmt.Println(job.Name, "is scheduled:", !job.NextDue.IsZero())
	}
	// Unordered output:
	// cron_test.purgeSessions is scheduled: true
	// sync-invoices is scheduled: true
}
