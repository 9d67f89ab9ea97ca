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
)

// An Outbox hands events to every sink's queue, and never waits for one unless asked to.
// It is safe for concurrent use.
type Outbox struct {
	queues    []*queue
	runQueues []*queue // those of the sinks that are a [report.RunSink]
	dropped   atomic.Uint64

	mu     sync.Mutex
	recent []report.Event // oldest first
}

// New returns an outbox, which has a goroutine only while a sink has something to write.
func New(sinks ...report.Sink) *Outbox {
	o := &Outbox{}
	for _, sink := range sinks {
		q := &queue{outbox: o, sink: sink}
		o.queues = append(o.queues, q)
		if _, ok := sink.(report.RunSink); ok {
			o.runQueues = append(o.runQueues, q)
		}
	}
	return o
}

// Post queues the event for every sink.
func (o *Outbox) Post(event report.Event) { o.post(&event, nil) }

func (o *Outbox) post(event *report.Event, except *queue) {
	o.mu.Lock()
	o.recent = append(o.recent[max(len(o.recent)-recentEvents+1, 0):], event.WithoutError())
	o.mu.Unlock()
	for _, q := range o.queues {
		if q != except {
			q.push(delivery{event: event})
		}
	}
}

// HasRunSink reports whether PostRun has anyone to tell.
func (o *Outbox) HasRunSink() bool { return len(o.runQueues) > 0 }

// PostRun queues the event of one run for every [report.RunSink].
func (o *Outbox) PostRun(ctx context.Context, event report.Event) {
	for _, q := range o.runQueues {
		q.push(delivery{&event, ctx})
	}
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

// Flush waits at most d for everything to be written. It does not wait for a sink that has stalled.
func (o *Outbox) Flush(d time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	for _, q := range o.queues {
		q.wait(ctx, stalledSink)
	}
}

// Drain waits for the sinks to write everything, until ctx ends and then for grace. The error names those that have not.
func (o *Outbox) Drain(ctx context.Context, grace time.Duration) error {
	maxCall := hungSinkWithoutDeadline
	if _, ok := ctx.Deadline(); ok {
		maxCall = hungSink
	}
	for _, q := range o.queues {
		q.wait(ctx, maxCall)
	}
	last, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	var behind []string
	for _, q := range o.queues {
		if unwritten := q.wait(last, maxCall); unwritten > 0 {
			behind = append(behind, fmt.Sprintf("the sink %T has yet to write %s", q.sink, words.Plural(unwritten, "alert")))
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
