package otelwatch

import (
	"context"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
)

const (
	scope  = "github.com/stuckdump/stuckdump/contrib/otel"
	prefix = "stuckdump."
	// maxFrames keeps a deep stack from outgrowing a collector's limits.
	maxFrames = 64
)

// NewSink returns a sink for watchdog.Config.Sinks. When a run is slow, overdue or unfinished, its
// span gets an event with the diagnosis, such as "stuckdump.overrun", and but for a slow run the
// error status.
//
// A span is exported only when it ends, which that of a hung run may never do. So the diagnosis is
// also a child span of the same name, which ends at once.
func NewSink() report.RunSink { return sink{} }

type sink struct{}

// Emit has nothing to do: its events stand for many runs, or none, and so have no span.
func (sink) Emit(report.Event) error { return nil }

func (sink) EmitRun(ctx context.Context, e report.Event) error {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return nil
	}
	name, at, attrs := prefix+string(e.Type), trace.WithTimestamp(e.Time), trace.WithAttributes(attributes(&e)...)
	span.AddEvent(name, at, attrs)
	_, child := span.TracerProvider().Tracer(scope).Start(ctx, name, at, attrs)
	if e.Type != report.Slow {
		span.SetStatus(codes.Error, text(e.Summary))
		child.SetStatus(codes.Error, text(e.Summary))
	}
	child.End(at)
	return nil
}

// attributes has the names of the alert's fields, so that one query finds both.
func attributes(e *report.Event) []attribute.KeyValue {
	attrs := []attribute.KeyValue{
		attribute.Int64(prefix+"run", int64(e.Run)),
		attribute.Float64(prefix+"elapsed_seconds", e.Elapsed.Seconds()),
	}
	if e.Deadline > 0 {
		attrs = append(attrs, attribute.Float64(prefix+"deadline_seconds", e.Deadline.Seconds()))
	}
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, attribute.String(prefix+key, text(value)))
		}
	}
	add("job", e.Job)
	add("incident", e.Incident)
	add("summary", e.Summary)
	add("action", e.Action)
	f := e.Finding
	if f == nil {
		return attrs
	}
	add("kind", string(f.Kind))
	add("protocol", string(f.Protocol))
	add("site", f.Site.Func)
	if f.Site.File != "" {
		add("location", fmt.Sprintf("%s:%d", f.Site.File, f.Site.Line))
	}
	if f.Root != nil {
		add("root_kind", string(f.Root.Kind))
		add("root_site", f.Root.Site.Func)
	}
	add("peer", f.Peer)
	add("likely_peer", f.LikelyPeer)
	add("fix", f.Fix)
	add("stack", stack(f.Stack))
	return attrs
}

func stack(frames []diagnose.Frame) string {
	var b strings.Builder
	for _, frame := range frames[:min(len(frames), maxFrames)] {
		fmt.Fprintf(&b, "%s\n\t%s:%d\n", frame.Func, frame.File, frame.Line)
	}
	if len(frames) > maxFrames {
		fmt.Fprintf(&b, "... %d more frames\n", len(frames)-maxFrames)
	}
	return b.String()
}

// text makes s valid UTF-8: OTLP refuses a whole batch of spans for one string that is not.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
