package report

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"
)

// A Sink receives events. Each sink has its own bounded queue and is called from one goroutine at
// a time, so one that blocks, fails or panics delays no run and no other sink.
type Sink interface {
	Emit(Event) error
}

// A Flusher is a Sink that buffers. It is flushed whenever its queue runs empty.
type Flusher interface {
	Sink
	Flush() error
}

// A RunSink is a Sink that also hears of each slow, overdue or unfinished run on its own, with the
// run's context, before Run returns. Emit's events fold many runs into one, and may come later.
type RunSink interface {
	Sink
	EmitRun(ctx context.Context, e Event) error
}

// NewTextSink returns a sink that prints each event as a block of text for a person to read.
func NewTextSink(w io.Writer) Sink { return textSink{w} }

type textSink struct{ w io.Writer }

func (s textSink) Emit(e Event) error {
	_, err := fmt.Fprintf(s.w, "%v\n\n", e)
	return err
}

// NewSlogSink returns a sink that logs one record for each event, with the same message, level and
// fields as [NewZapSink]. The records have no source, which would be the watchdog's own.
func NewSlogSink(logger *slog.Logger) Sink { return slogSink{logger.Handler()} }

type slogSink struct{ handler slog.Handler }

func (s slogSink) Emit(e Event) error {
	ctx := context.Background()
	if !s.handler.Enabled(ctx, e.Level()) {
		return nil
	}
	record := slog.NewRecord(e.Time, e.Level(), e.Type.message(), 0)
	if e.Time.IsZero() {
		record.Time = time.Now()
	}
	record.AddAttrs(e.fields()...)
	if err := s.handler.Handle(ctx, record); err != nil {
		return fmt.Errorf("logging event %s: %w", e.Type, err)
	}
	return nil
}
