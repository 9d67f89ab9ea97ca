package riverwatch_test

import (
	"context"
	"fmt"

	"github.com/riverqueue/river"

	riverwatch "github.com/stuckdump/stuckdump/contrib/river"
	"github.com/stuckdump/stuckdump/watchdog"
)

type InvoiceArgs struct{ Account string }

func (InvoiceArgs) Kind() string { return "sync-invoices" }

type InvoiceWorker struct {
	river.WorkerDefaults[InvoiceArgs]
}

func (*InvoiceWorker) Work(context.Context, *river.Job[InvoiceArgs]) error { return nil }

func ExampleWrap() {
	wd := watchdog.New(watchdog.Config{})
	workers := river.NewWorkers()

	river.AddWorker(workers, riverwatch.Wrap(wd, watchdog.Spec{Abort: true}, &InvoiceWorker{}))

	fmt.Println(wd.Status().Jobs[0].Name)
	// Output: sync-invoices
}
