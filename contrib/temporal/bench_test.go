package temporalwatch_test

import (
	"testing"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	temporalwatch "github.com/stuckdump/stuckdump/contrib/temporal"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/watchdog"
)

// BenchmarkTemporal times an activity that does nothing: in the SDK's test environment,
// and as the only step of a workflow on the dev server.
func BenchmarkTemporal(b *testing.B) {
	wd, _ := watchtest.New(b)
	setups := []struct {
		name         string
		interceptors []interceptor.WorkerInterceptor
	}{
		{"stuckdump", []interceptor.WorkerInterceptor{temporalwatch.NewInterceptor(wd, watchdog.Spec{})}},
		{"bare", nil},
	}
	for _, s := range setups {
		b.Run("activity/"+s.name, func(b *testing.B) {
			b.ReportAllocs()
			env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment().SetWorkerOptions(worker.Options{Interceptors: s.interceptors})
			env.RegisterActivity(SyncInvoices)
			for b.Loop() {
				if _, err := env.ExecuteActivity(SyncInvoices); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for _, s := range setups {
		b.Run("server/"+s.name, func(b *testing.B) {
			b.ReportAllocs()
			cl := newCluster(b, SyncInvoices, s.interceptors...)
			for b.Loop() {
				cl.wantSuccess(cl.start(plan{StartToClose: time.Minute}), 1)
			}
		})
	}
}
