package watchdog_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/stuckdump/stuckdump/watchdog"
)

func Example() {
	ctx := context.Background()
	wd := watchdog.New(watchdog.Config{Logger: zap.NewNop()})
	job := wd.Job("sync-invoices", watchdog.Spec{Deadline: 50 * time.Millisecond, Cancel: true})

	err := job.Run(ctx, func(ctx context.Context) error {
		<-ctx.Done() // an upstream that never answers
		return ctx.Err()
	})
	fmt.Println(errors.Is(err, watchdog.ErrStuck))
	// Output: true
}

func ExampleHeartbeat() {
	wd := watchdog.New(watchdog.Config{})
	job := wd.Job("reindex", watchdog.Spec{MaxSilence: time.Minute, Cancel: true})

	err := job.Run(context.Background(), func(ctx context.Context) error {
		for page := range 3 {
			fmt.Println("indexed page", page)
			watchdog.Heartbeat(ctx) // the run may take hours, as long as it advances
		}
		return nil
	})
	fmt.Println(err)
	// Output:
	// indexed page 0
	// indexed page 1
	// indexed page 2
	// <nil>
}

func ExampleWatchdog_Shutdown() {
	wd := watchdog.New(watchdog.Config{})

	// A fresh timeout: the signal's context has already ended.
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	if err := wd.Shutdown(ctx); err != nil {
		fmt.Println(err) // names each run that did not finish, and where it was
	}
	fmt.Println("now the database pool can be closed")
	// Output: now the database pool can be closed
}
