package outbox

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

const (
	// recentEvents is how many events the status page shows.
	recentEvents = 100
	// Drain gives up on a sink that has been in one call for this long: sooner if nothing else would end the wait.
	hungSink, hungSinkWithoutDeadline = time.Minute, 5 * time.Second
	drainStep                         = 50 * time.Millisecond
)

// An Outbox hands events to every sink's queue, and never waits for one unless asked to.
// It is safe for concurrent use.
type Outbox struct {
	queues  []*queue
	dropped atomic.Uint64

	mu     sync.Mutex
	recent []report.Event // oldest first
}

// New returns an outbox, which has a goroutine only while a sink has something to write.
func New(sinks ...report.Sink) *Outbox {
	o := &Outbox{}
	for _, sink := range sinks {
		q := &queue{outbox: o, sink: sink}
		q.runSink, _ = sink.(report.RunSink)
		o.queues = append(o.queues, q)
	}
	return o
}

// Post queues the event for every sink.
func (o *Outbox) Post(event report.Event) {
	o.remember(event)
	for _, q := range o.queues {
		q.push(delivery{event: &event})
	}
}

// HasRunSink reports whether PostRun has anyone to tell.
func (o *Outbox) HasRunSink() bool {
	return slices.ContainsFunc(o.queues, func(q *queue) bool { return q.runSink != nil })
}

// PostRun queues the event of one run for every [report.RunSink].
func (o *Outbox) PostRun(ctx context.Context, event report.Event) {
	for _, q := range o.queues {
		if q.runSink != nil {
			q.push(delivery{event: &event, run: ctx})
		}
	}
}

func (o *Outbox) remember(event report.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.recent) == recentEvents {
		o.recent = slices.Delete(o.recent, 0, 1)
	}
	o.recent = append(o.recent, event.WithoutError())
}

// Recent returns the latest events, newest first and with no error's text.
func (o *Outbox) Recent() []report.Event {
	o.mu.Lock()
	defer o.mu.Unlock()
	events := append([]report.Event{}, o.recent...)
	slices.Reverse(events)
	return events
}

// Dropped counts the events that full queues and failing sinks have lost.
func (o *Outbox) Dropped() uint64 { return o.dropped.Load() }

// Flush waits at most d for all that is queued now to be written, and reports whether it was.
// It does not wait for a sink that has stalled.
func (o *Outbox) Flush(d time.Duration) bool {
	marks := make([]uint64, len(o.queues))
	for i, q := range o.queues {
		marks[i] = q.backlog().pushed
	}
	deadline, all := time.Now().Add(d), true
	for i, q := range o.queues {
		all = q.backlog().busyFor < stalledSink && q.waitFor(marks[i], deadline) && all
	}
	return all
}

// Drain waits for the sinks to write everything, until ctx ends and then for grace. The error names those that have not.
func (o *Outbox) Drain(ctx context.Context, grace time.Duration) error {
	patience := hungSinkWithoutDeadline
	if _, ok := ctx.Deadline(); ok {
		patience = hungSink
	}
	for ctx.Err() == nil {
		i := slices.IndexFunc(o.queues, func(q *queue) bool { b := q.backlog(); return b.unwritten > 0 && b.busyFor < patience })
		if i < 0 {
			grace = 0
			break
		}
		o.queues[i].waitFor(o.queues[i].backlog().pushed, time.Now().Add(drainStep))
	}
	deadline := time.Now().Add(grace)
	var behind []string
	for _, q := range o.queues {
		if !q.waitFor(q.backlog().pushed, deadline) {
			behind = append(behind, fmt.Sprintf("the sink %T has yet to write %s", q.sink, words.Plural(q.backlog().unwritten, "alert")))
		}
	}
	switch text := words.JoinSet("; ", behind...); {
	case text == "":
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s: %w", text, ctx.Err())
	default:
		return fmt.Errorf("%s, and has stopped answering", text)
	}
}
