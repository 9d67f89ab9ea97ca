package outbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/internal/notify"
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

// A delivery is an event on its way to one sink. With a run, it is for EmitRun.
type delivery struct {
	event *report.Event
	run   context.Context
}

// A queue feeds one sink, from a goroutine that lives only while there is something to write.
type queue struct {
	outbox    *Outbox
	sink      report.Sink
	runSink   report.RunSink
	flushed   notify.Signal
	unflushed bool // only the draining goroutine uses it

	mu              sync.Mutex
	pending         []delivery
	pushed, written uint64
	draining        bool
	movedAt         time.Time // when the sink was last given a delivery, or had none to wait for
	overflow        int       // dropped since the sink last heard of it
	unnoticed       int       // lost since the others last heard of it
	noticedAt       time.Time
}

func (q *queue) push(p delivery) {
	q.mu.Lock()
	full := len(q.pending) >= burstLength || (len(q.pending) >= QueueLength && time.Since(q.movedAt) >= stalledSink)
	if full {
		q.overflow++
	} else {
		q.pending = append(q.pending, p)
		q.pushed++
		if !q.draining {
			q.draining, q.movedAt = true, time.Now()
			go q.drain()
		}
	}
	q.mu.Unlock()
	if full {
		q.lose(p, errQueueFull)
	}
}

func (q *queue) drain() {
	finished := false
	defer func() {
		if !finished { // the sink called runtime.Goexit
			go q.drain()
		}
	}()
	for !finished {
		p, ok := q.pop()
		if ok {
			q.write(p)
			continue
		}
		finished = q.settle()
	}
}

// pop returns the next delivery or, once there is none, word of any that did not fit.
func (q *queue) pop() (p delivery, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, buffers := q.sink.(report.Flusher); !buffers {
		q.written = q.pushed - uint64(len(q.pending))
		q.flushed.Notify()
	}
	if len(q.pending) > 0 {
		p, q.pending[0] = q.pending[0], delivery{}
		q.pending, q.movedAt = q.pending[1:], time.Now()
		return p, true
	}
	if q.overflow > 0 {
		p.event, q.overflow = q.lossEvent(q.overflow, errQueueFull), 0
		return p, true
	}
	return p, false
}

func (q *queue) write(p delivery) {
	q.unflushed = true
	err := panics.CatchError(func() error {
		if p.run != nil {
			return q.runSink.EmitRun(p.run, *p.event)
		}
		return q.sink.Emit(*p.event)
	})
	if err != nil {
		q.lose(p, err)
	}
}

// settle flushes the sink, and reports whether the queue is still empty after that.
func (q *queue) settle() bool {
	q.mu.Lock()
	taken := q.pushed - uint64(len(q.pending))
	q.mu.Unlock()
	if flusher, ok := q.sink.(report.Flusher); ok && q.unflushed {
		q.unflushed = false
		if err := panics.CatchError(flusher.Flush); err != nil {
			q.lose(delivery{}, err)
		}
	}
	defer q.flushed.Notify()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.written = taken
	q.draining = len(q.pending) > 0 || q.overflow > 0
	return !q.draining
}

// lose counts a lost event, and now and then tells the other sinks, since this one may never recover.
func (q *queue) lose(p delivery, why error) {
	if p.event != nil && p.event.Type == report.Dropped {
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
	if !due {
		return
	}
	notice := q.lossEvent(lost, why)
	q.outbox.remember(*notice)
	for _, other := range q.outbox.queues {
		if other != q {
			other.push(delivery{event: notice})
		}
	}
}

func (q *queue) lossEvent(count int, why error) *report.Event {
	text := redact.Error(why)
	return &report.Event{
		Type: report.Dropped, Time: time.Now(), Count: count, Error: text,
		Summary: fmt.Sprintf("the sink %T lost %s: %s", q.sink, words.Plural(count, "event"), text),
	}
}

type backlog struct {
	pushed    uint64
	unwritten int
	busyFor   time.Duration // in the sink's present call
}

func (q *queue) backlog() backlog {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := backlog{pushed: q.pushed, unwritten: int(q.pushed - q.written)}
	if q.draining {
		b.busyFor = time.Since(q.movedAt)
	}
	return b
}

// waitFor waits until everything up to mark is written and flushed, or reports false at the deadline.
func (q *queue) waitFor(mark uint64, deadline time.Time) bool {
	for {
		changed := q.flushed.Next()
		if b := q.backlog(); b.pushed-uint64(b.unwritten) >= mark {
			return true
		}
		select {
		case <-changed:
		case <-time.After(time.Until(deadline)):
			return false
		}
	}
}
