package otelwatch_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	otelwatch "github.com/stuckdump/stuckdump/contrib/otel"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

// traced runs fn in a span of its own, and returns the span once it has ended.
func traced(spans *tracetest.SpanRecorder, job *watchdog.Job, fn func(context.Context) error) sdktrace.ReadOnlySpan {
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test").Start(context.Background(), "run")
	defer span.End()
	_ = job.Run(ctx, fn)
	return span.(sdktrace.ReadOnlySpan)
}

func value(attrs []attribute.KeyValue, key attribute.Key) string {
	set := attribute.NewSet(attrs...)
	v, _ := set.Value("stuckdump." + key)
	return v.AsString()
}

func oversleep(context.Context) error {
	time.Sleep(90 * time.Second)
	return nil
}

func succeed(context.Context) error { return nil }

func TestEachRunsSpanHasItsOwnDiagnosis(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, _ := watchtest.New(t, otelwatch.NewSink())
		job := wd.Job("sync\xff", watchdog.Spec{Deadline: time.Minute, Cancel: true})
		var runs sync.WaitGroup
		for range 3 { // the log folds these into one entry
			for site, fn := range map[string]func(context.Context) error{"syncInvoices": syncInvoices, "oversleep": oversleep} {
				runs.Go(func() {
					span := traced(tracetest.NewSpanRecorder(), job, fn)
					if len(span.Events()) != 1 || span.Status().Code != codes.Error {
						t.Errorf("%s: events %v, status %v", site, span.Events(), span.Status())
						return
					}
					attrs := span.Events()[0].Attributes
					if !strings.HasSuffix(value(attrs, "site"), site) || !strings.Contains(value(attrs, "stack"), site) || !utf8.ValidString(value(attrs, "job")) {
						t.Errorf("%s: attributes %v", site, attrs)
					}
				})
			}
		}
		if span := traced(tracetest.NewSpanRecorder(), job, succeed); len(span.Events()) > 0 || span.Status().Code != codes.Unset {
			t.Errorf("the healthy run has events %v and status %v", span.Events(), span.Status())
		}
		runs.Wait()
	})
}

func TestTheDiagnosisIsExportedWhileTheRunStillHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, _ := watchtest.New(t, otelwatch.NewSink())
		spans := tracetest.NewSpanRecorder()
		go traced(spans, wd.Job("sync", watchdog.Spec{Deadline: time.Minute}), oversleep)
		time.Sleep(70 * time.Second)

		ended := spans.Ended()
		if len(ended) != 1 || value(ended[0].Attributes(), "kind") != "sleep" || !ended[0].Parent().Equal(spans.Started()[0].SpanContext()) {
			t.Errorf("want one child span with the diagnosis, got %v", tracetest.SpanStubsFromReadOnlySpans(ended))
		}
	})
}

func TestASlowRunIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, _ := watchtest.New(t, otelwatch.NewSink())
		span := traced(tracetest.NewSpanRecorder(), wd.Job("sync", watchdog.Spec{WarnAfter: time.Minute}), oversleep)
		if len(span.Events()) != 1 || span.Events()[0].Name != "stuckdump.slow" || span.Status().Code != codes.Unset {
			t.Errorf("events %v, status %v", span.Events(), span.Status())
		}
	})
}

// BenchmarkSink times a healthy traced run, which the sink should not slow.
func BenchmarkSink(b *testing.B) {
	run := func(b *testing.B, sinks ...report.Sink) {
		b.ReportAllocs()
		wd, _ := watchtest.New(b, sinks...)
		job, tracer := wd.Job("sync", watchdog.Spec{Deadline: time.Minute}), sdktrace.NewTracerProvider().Tracer("bench")
		for b.Loop() {
			ctx, span := tracer.Start(b.Context(), "run")
			_ = job.Run(ctx, succeed)
			span.End()
		}
	}
	b.Run("run/stuckdump", func(b *testing.B) { run(b, otelwatch.NewSink()) })
	b.Run("run/bare", func(b *testing.B) { run(b) })
}
