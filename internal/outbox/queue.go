package outbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/internal/panics"
	"github.com/stuckdump/stuckdump/internal/redact"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

const (
	// QueueLength events are kept for a sink that has stalled.
	QueueLength = 4096
	stalledSink = time.Second
	// One that is writing is kept enough for an alarm, a further step and an all-clear from 10,000 jobs at once.
	burstLength = 30_000
	// lossNoticeGap is how often the other sinks are told that one is losing events.
	lossNoticeGap = time.Minute
)

var errQueueFull = errors.New("its queue was full")

// A delivery is an event on its way to one sink. With a run, it is for EmitRun. With no event, it is a flush.
type delivery struct {
	event *report.Event
	run   context.Context
}

// A queue feeds one sink, from a goroutine that lives only while there is something to write.
type queue struct {
	outbox *Outbox
	sink   report.Sink

	mu        sync.Mutex
	pending   []delivery
	idle      chan struct{} // closed, and then nil, once everything is written and flushed
	calledAt  time.Time     // when the sink was last given a delivery
	unflushed bool
	overflow  int // dropped since the sink last heard of it
	unnoticed int // lost since the others last heard of it
	noticedAt time.Time
}

func (q *queue) push(d delivery) {
	q.mu.Lock()
	full := len(q.pending) >= burstLength || len(q.pending) >= QueueLength && time.Since(q.calledAt) >= stalledSink
	if full {
		q.overflow++
	} else if q.pending = append(q.pending, d); q.idle == nil {
		q.idle, q.calledAt = make(chan struct{}), time.Now()
		go q.drain()
	}
	q.mu.Unlock()
	if full {
		q.lose(d, errQueueFull)
	}
}

func (q *queue) drain() {
	d, more := q.pop()
	defer func() {
		if more { // the sink called runtime.Goexit
			go q.drain()
		}
	}()
	for ; more; d, more = q.pop() {
		if err := panics.CatchError(func() error { return q.write(d) }); err != nil {
			q.lose(d, err)
		}
	}
}

// pop returns the pending events, then word of any that did not fit, and then a flush.
func (q *queue) pop() (d delivery, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case len(q.pending) > 0:
		d, q.pending[0] = q.pending[0], delivery{}
		q.pending = q.pending[1:]
	case q.overflow > 0:
		d.event, q.overflow = q.lossEvent(q.overflow, errQueueFull), 0
	case !q.unflushed:
		close(q.idle)
		q.idle = nil
		return d, false
	}
	q.unflushed, q.calledAt = d.event != nil, time.Now()
	return d, true
}

func (q *queue) write(d delivery) error {
	if d.run != nil {
		return q.sink.(report.RunSink).EmitRun(d.run, *d.event)
	}
	if d.event != nil {
		return q.sink.Emit(*d.event)
	}
	if flusher, ok := q.sink.(report.Flusher); ok {
		return flusher.Flush()
	}
	return nil
}

// lose counts a lost event, and now and then tells the other sinks, since this one may never recover.
func (q *queue) lose(d delivery, why error) {
	if d.event != nil && d.event.Type == report.Dropped {
		return
	}
	q.outbox.dropped.Add(1)
	q.mu.Lock()
	q.unnoticed++
	lost, due := q.unnoticed, time.Since(q.noticedAt) >= lossNoticeGap
	if due {
		q.unnoticed, q.noticedAt = 0, time.Now()
	}
	q.mu.Unlock()
	if due {
		q.outbox.post(q.lossEvent(lost, why), q)
	}
}

func (q *queue) lossEvent(count int, why error) *report.Event {
	text := redact.Error(why)
	return &report.Event{
		Type: report.Dropped, Time: time.Now(), Count: count, Error: text,
		Summary: fmt.Sprintf("the sink %T lost %s: %s", q.sink, words.Plural(count, "event"), text),
	}
}

// wait returns how many events are unwritten: none, unless ctx has ended or one call of the sink has taken maxCall.
func (q *queue) wait(ctx context.Context, maxCall time.Duration) (unwritten int) {
	for {
		q.mu.Lock()
		idle, pending, left := q.idle, len(q.pending), maxCall-time.Since(q.calledAt)
		q.mu.Unlock()
		if idle == nil {
			return 0
		}
		if left <= 0 || ctx.Err() != nil {
			return pending + 1
		}
		select {
		case <-idle:
			return 0
		case <-ctx.Done():
		case <-time.After(left):
		}
	}
}
