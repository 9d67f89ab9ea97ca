// Starved-worker shows jobs that share one worker, of which one loops for ever. The others starve,
// among them the job that was meant to resubmit late work. The watchdog needs no worker: it reports
// them as missed behind the loop, names the loop's line, cancels it and runs it again.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/stuckdump/stuckdump/examples/internal/demo"
	"github.com/stuckdump/stuckdump/watchdog"
)

const interval = 500 * time.Millisecond

var exports int

// pollExport starts an export and waits for it. The first is lost, and never becomes ready.
func pollExport(ctx context.Context) error {
	exports++
	fmt.Println("Waiting for export", exports)
	for ready := exports > 1; !ready; {
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(200 * time.Millisecond) // loops here
	}
	fmt.Println("The export is ready.")
	return nil
}

func resubmitLate(context.Context) error  { return nil }
func sendReminders(context.Context) error { return nil }

func main() {
	ctx := context.Background()
	wd := watchdog.New(demo.Config())

	scheduled := watchdog.Spec{Schedule: demo.Every(interval), MaxLate: time.Second}
	resubmit := wd.Job("resubmit-late", scheduled)
	remind := wd.Job("send-reminders", scheduled)
	export := wd.Job("poll-export", watchdog.Spec{
		Deadline: 3 * time.Second,
		Cancel:   true,
		Retries:  1, // after the cancelled run has returned, never beside it
		Grace:    100 * time.Millisecond,
	})

	// This goroutine is the one worker.
	for range 2 {
		resubmit.RunAndLog(ctx, resubmitLate)
		remind.RunAndLog(ctx, sendReminders)
		export.RunAndLog(ctx, pollExport)
		time.Sleep(interval)
	}

	if err := wd.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
}
