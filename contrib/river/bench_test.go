package riverwatch_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/riverqueue/river"

	riverwatch "github.com/stuckdump/stuckdump/contrib/river"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/watchdog"
)

// BenchmarkRiver times a job that does nothing: the worker's call under River's timeout, and
// the whole way from the queue to its completion in PostgreSQL.
func BenchmarkRiver(b *testing.B) {
	wd, _ := watchtest.New(b)
	workers := []struct {
		name string
		river.Worker[InvoiceArgs]
	}{
		{"stuckdump", riverwatch.Wrap(wd, watchdog.Spec{Cancel: true}, &InvoiceWorker{})},
		{"bare", &InvoiceWorker{}},
	}
	for _, w := range workers {
		b.Run("call/"+w.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				ctx, cancel := context.WithTimeout(b.Context(), river.JobTimeoutDefault)
				if err := w.Work(ctx, invoiceJob); err != nil {
					b.Fatal(err)
				}
				cancel()
			}
		})
	}
	for _, w := range workers {
		b.Run("postgres/"+w.name, func(b *testing.B) { drainQueue(b, w.Worker) })
	}
}

func drainQueue(b *testing.B, worker river.Worker[InvoiceArgs]) {
	workers := river.NewWorkers()
	river.AddWorker(workers, worker)
	queue := newQueue(b, &river.Config{
		Workers: workers, FetchCooldown: time.Millisecond, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1000}},
	})
	jobs := slices.Repeat([]river.InsertManyParams{{Args: InvoiceArgs{}}}, b.N)
	must(queue.InsertManyFast(b.Context(), jobs))(b)
	completed, unsubscribe := queue.SubscribeConfig(&river.SubscribeConfig{ChanSize: b.N, Kinds: []river.EventKind{river.EventKindJobCompleted}})
	defer unsubscribe()

	b.ReportAllocs()
	b.ResetTimer()
	if err := queue.Start(b.Context()); err != nil {
		b.Fatal(err)
	}
	for range b.N {
		<-completed
	}
	b.StopTimer()
	if err := queue.Stop(b.Context()); err != nil {
		b.Fatal(err)
	}
}
