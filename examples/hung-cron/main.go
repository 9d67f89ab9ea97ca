// Hung-cron shows a scheduled job that hangs in a socket read, and so is never run again.
// The watchdog names the read, reports the runs that are skipped behind it, and resets the
// connection, after which the schedule resumes. The reset needs Linux.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/stuckdump/stuckdump/examples/internal/demo"
	"github.com/stuckdump/stuckdump/internal/hangtest"
	"github.com/stuckdump/stuckdump/watchdog"
)

const interval = 500 * time.Millisecond

// syncInvoices sets no deadline and takes no context, so a cancel cannot free it.
func syncInvoices(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := fmt.Fprint(conn, "GET /invoices HTTP/1.0\r\n\r\n"); err != nil {
		return err
	}
	_, err = bufio.NewReader(conn).ReadString('\n') // hangs here
	return err
}

func main() {
	upstream := hangtest.NewSilent()
	ctx, stop := context.WithCancel(context.Background())
	// Where no reset is possible, this is what ends the example.
	time.AfterFunc(10*time.Second, func() { stop(); upstream.Close() })

	wd := watchdog.New(demo.Config())
	job := wd.Job("sync-invoices", watchdog.Spec{
		Deadline: time.Second,
		Abort:    true, // cancel, and if the run is still there after Grace, reset its connection
		Grace:    2 * time.Second,
		Schedule: demo.Every(interval),
		MaxLate:  time.Second,
	})

	fmt.Println("The upstream at", upstream.Addr, "never answers the first run.")
	_ = job.Every(ctx, interval, func(context.Context) error { // returns when ctx ends
		defer upstream.SetSilent(false)
		if err := syncInvoices(upstream.Addr); err != nil {
			return err
		}
		fmt.Println("Invoices synced.")
		stop()
		return nil
	})

	if err := wd.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
}
