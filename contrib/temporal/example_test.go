package temporalwatch_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	temporalwatch "github.com/stuckdump/stuckdump/contrib/temporal"
	"github.com/stuckdump/stuckdump/watchdog"
)

func SyncInvoices(context.Context) error { return nil }

func ExampleNewInterceptor() {
	wd := watchdog.New(watchdog.Config{})

	watch := temporalwatch.NewInterceptor(wd, watchdog.Spec{}).
		Override("SyncInvoices", watchdog.Spec{Deadline: 5 * time.Minute, Abort: true})
	options := worker.Options{Interceptors: []interceptor.WorkerInterceptor{watch}}

	// A service passes the options to worker.New. Temporal's test environment needs no server.
	env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment().SetWorkerOptions(options)
	env.RegisterActivity(SyncInvoices)
	if _, err := env.ExecuteActivity(SyncInvoices); err != nil {
		log.Fatal(err)
	}
	fmt.Println(wd.Status().Jobs[0].Name)
	// Output: SyncInvoices
}
