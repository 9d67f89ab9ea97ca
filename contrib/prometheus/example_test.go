package promwatch_test

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/zap"

	promwatch "github.com/stuckdump/stuckdump/contrib/prometheus"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func Example() {
	logger, registry := zap.NewNop(), prometheus.NewRegistry()

	metrics := promwatch.New()
	wd := watchdog.New(watchdog.Config{Logger: logger, Sinks: []report.Sink{metrics}})
	registry.MustRegister(metrics.Collector(wd))

	wd.Job("sync-invoices", watchdog.Spec{Deadline: 5 * time.Minute})
	fmt.Println(testutil.GatherAndCount(registry, "stuckdump_overdue_runs"))
	// Output: 1 <nil>
}
