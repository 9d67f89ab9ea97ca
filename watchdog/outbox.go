package watchdog

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/report"
)

// recentEvents is how many events the status page shows.
const recentEvents = 100

// An outbox hands events to every sink's queue, and never waits for one unless asked to.
type outbox struct {
	queues    []*sinkQueue
	wantsRuns bool // some sink is a report.RunSink
	dropped   atomic.Uint64

	mu     sync.Mutex
	recent []report.Event // oldest first
}

func newOutbox(sinks []report.Sink) *outbox {
	o := &outbox{}
	for _, sink := range sinks {
		q := &sinkQueue{outbox: o, sink: sink}
		q.runSink, _ = sink.(report.RunSink)
		o.queues = append(o.queues, q)
		o.wantsRuns = o.wantsRuns || q.runSink != nil
	}
	return o
}

// post queues the event, and returns it with its time.
func (o *outbox) post(event report.Event) report.Event {
	event.Time = time.Now()
	o.remember(event)
	for _, q := range o.queues {
		q.push(parcel{event: &event})
	}
	return event
}

func (o *outbox) postRun(ctx context.Context, event report.Event) {
	event.Time = time.Now()
	for _, q := range o.queues {
		if q.runSink != nil {
			q.push(parcel{event: &event, run: ctx})
		}
	}
}

func (o *outbox) remember(event report.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.recent) == recentEvents {
		o.recent = slices.Delete(o.recent, 0, 1)
	}
	o.recent = append(o.recent, event)
}

func (o *outbox) newestFirst() []report.Event {
	o.mu.Lock()
	defer o.mu.Unlock()
	events := append([]report.Event{}, o.recent...)
	slices.Reverse(events)
	return events
}

// flush waits at most d for all that is queued now to be written, and reports whether it was.
func (o *outbox) flush(d time.Duration) bool {
	marks := make([]uint64, len(o.queues))
	for i, q := range o.queues {
		marks[i] = q.mark()
	}
	timeout := time.NewTimer(d)
	defer timeout.Stop()
	for i, q := range o.queues {
		if !q.waitFor(marks[i], timeout.C) {
			return false
		}
	}
	return true
}

// drain flushes for as long as the sinks make headway, and only briefly once ctx has ended.
func (o *outbox) drain(ctx context.Context) {
	const step = 100 * time.Millisecond
	lastHeadway, lastLive, handled := time.Now(), time.Now(), o.handled()
	for !o.flush(step) {
		if n := o.handled(); n != handled {
			lastHeadway, handled = time.Now(), n
		}
		if ctx.Err() == nil {
			lastLive = time.Now()
		}
		if time.Since(lastHeadway) >= stalledSink || time.Since(lastLive) >= flushBy-step {
			return
		}
	}
}

func (o *outbox) handled() (n uint64) {
	for _, q := range o.queues {
		n += q.handled.Load()
	}
	return n
}
