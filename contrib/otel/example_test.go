package otelwatch_test

import (
	"context"
	"fmt"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/zap"

	otelwatch "github.com/stuckdump/stuckdump/contrib/otel"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func syncInvoices(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func ExampleNewSink() {
	logger, spans := zap.NewNop(), tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("billing")

	wd := watchdog.New(watchdog.Config{Logger: logger, Sinks: []report.Sink{otelwatch.NewSink()}})
	job := wd.Job("sync-invoices", watchdog.Spec{Deadline: 50 * time.Millisecond, Cancel: true})

	ctx, span := tracer.Start(context.Background(), "sync-invoices") // outside Run
	_ = job.Run(ctx, syncInvoices)
	_ = wd.Shutdown(ctx)
	span.End()

	fmt.Println(spans.Started()[0].Events()[0].Name)
	// Output: stuckdump.overrun
}
