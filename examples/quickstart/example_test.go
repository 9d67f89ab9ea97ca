package main

import (
	"context"
	"log"
	"time"

	"go.uber.org/zap"

	"github.com/stuckdump/stuckdump/watchdog"
)

// The README quotes this.
func Example() {
	ctx, logger := context.Background(), zap.Must(zap.NewProduction())

	wd := watchdog.New(watchdog.Config{Logger: logger})
	job := wd.Job("sync-invoices", watchdog.Spec{Deadline: 5 * time.Minute, Cancel: true})
	err := job.Run(ctx, syncInvoices)
	if err != nil {
		log.Print(err)
	}
}
