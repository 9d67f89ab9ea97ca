package report

import (
	"context"
	"fmt"
	"log/slog"
	"time"
)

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
