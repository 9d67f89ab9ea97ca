package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/stuckdump/stuckdump/internal/outbox"
	"github.com/stuckdump/stuckdump/internal/watch"
	"github.com/stuckdump/stuckdump/report"
)

// drainTimeout is how long the last alerts may wait for a reader that has stalled.
const drainTimeout = 2 * time.Second

// runWatch writes alerts until a signal comes, nobody reads them, or nothing is left to watch.
func runWatch(ctx context.Context, opts *options) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second one kills.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	out := &alertWriter{fail: cancel}
	box := outbox.New(alertSink(opts.format, out))
	err := watch.Run(ctx, watch.Config{Options: opts.Options, Post: box.Post, Note: complain})
	if drainErr := box.Drain(ctx, drainTimeout); drainErr != nil {
		return drainErr
	}
	if failed, ok := errors.AsType[*os.PathError](context.Cause(ctx)); ok && !errors.Is(failed, syscall.EPIPE) {
		return fmt.Errorf("writing an alert: %w", failed)
	}
	return err
}

func alertSink(format string, out *alertWriter) report.Sink {
	if format == "text" {
		return report.NewTextSink(out)
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	return report.NewZapSink(zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(config), zapcore.AddSync(out), zapcore.InfoLevel)))
}

// An alertWriter is standard output, and ends the watch when that fails: one that nobody hears is worse than none.
type alertWriter struct{ fail func(error) }

func (w *alertWriter) Write(p []byte) (int, error) {
	n, err := os.Stdout.Write(p)
	if err != nil {
		w.fail(err)
	}
	return n, err
}
