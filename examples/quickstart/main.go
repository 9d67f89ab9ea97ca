// Quickstart hangs a job on a server that never answers. The watchdog names the blocked read and
// cancels the run, and the next run succeeds.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/stuckdump/stuckdump/examples/internal/demo"
	"github.com/stuckdump/stuckdump/internal/hangtest"
	"github.com/stuckdump/stuckdump/watchdog"
)

var upstream = hangtest.NewSilent()

func syncInvoices(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, upstream.URL+"/invoices", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request) // hangs here
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func main() {
	ctx := context.Background()
	wd := watchdog.New(demo.Config()) // zap on standard error, and each event for a person on standard output
	job := wd.Job("sync-invoices", watchdog.Spec{Deadline: time.Second, Cancel: true})

	fmt.Println("First run: the upstream at", upstream.Addr, "accepts the request and never answers.")
	err := job.Run(ctx, syncInvoices)
	if !errors.Is(err, watchdog.ErrStuck) {
		log.Fatalf("the run should have been cancelled as stuck, but returned: %v", err)
	}

	upstream.SetSilent(false)
	if err := job.Run(ctx, syncInvoices); err != nil {
		log.Fatal(err)
	}
	fmt.Println("Second run: the upstream answers. It succeeded, and nothing was logged.")

	if err := wd.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
}
