package watchdog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/report"
)

const (
	// A sink that has stalled is kept queueLength events. One that is writing is kept enough for an
	// alarm, a further step and an all-clear from every job at once.
	queueLength, burstLength = 4096, 3 * maxJobs
	// lossNoticeGap is how often the other sinks are told that one is losing events.
	lossNoticeGap = time.Minute
)

var errQueueFull = errors.New("its queue was full")

// A parcel is an event on its way to one sink. With a run, it is for EmitRun.
type parcel struct {
	event *report.Event
	run   context.Context
}

// A sinkQueue feeds one sink, from a goroutine that lives only while there is something to write.
type sinkQueue struct {
	outbox    *outbox
	sink      report.Sink
	runSink   report.RunSink
	handled   atomic.Uint64 // parcels that the sink has been given
	flushed   signal
	unflushed bool // only the draining goroutine uses it

	mu              sync.Mutex
	parcels         []parcel
	pushed, written uint64
	draining        bool
	movedAt         time.Time // when the sink was last given a parcel, or had none to wait for
	overflow        int       // dropped since the sink last heard of it
	unnoticed       int       // lost since the others last heard of it
	noticedAt       time.Time
}

func (q *sinkQueue) push(p parcel) {
	q.mu.Lock()
	full := len(q.parcels) >= burstLength || (len(q.parcels) >= queueLength && time.Since(q.movedAt) >= stalledSink)
	if full {
		q.overflow++
	} else {
		q.parcels = append(q.parcels, p)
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

func (q *sinkQueue) drain() {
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

// pop returns the next parcel or, once there is none, word of any that did not fit.
func (q *sinkQueue) pop() (p parcel, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.parcels) > 0 {
		p, q.parcels[0] = q.parcels[0], parcel{}
		q.parcels, q.movedAt = q.parcels[1:], time.Now()
		return p, true
	}
	if q.overflow > 0 {
		p.event, q.overflow = q.lossEvent(q.overflow, errQueueFull), 0
		return p, true
	}
	return p, false
}

func (q *sinkQueue) write(p parcel) {
	q.handled.Add(1)
	q.unflushed = true
	err := contain(func() error {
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
func (q *sinkQueue) settle() bool {
	q.mu.Lock()
	taken := q.pushed - uint64(len(q.parcels))
	q.mu.Unlock()
	if flusher, ok := q.sink.(report.Flusher); ok && q.unflushed {
		q.unflushed = false
		if err := contain(flusher.Flush); err != nil {
			q.lose(parcel{}, err)
		}
	}
	defer q.flushed.notify()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.written = taken
	q.draining = len(q.parcels) > 0 || q.overflow > 0
	return !q.draining
}

// lose counts a lost event, and now and then tells the other sinks, since this one may never recover.
func (q *sinkQueue) lose(p parcel, why error) {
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
			other.push(parcel{event: notice})
		}
	}
}

func (q *sinkQueue) lossEvent(count int, why error) *report.Event {
	return &report.Event{
		Type: report.Dropped, Time: time.Now(), Count: count,
		Summary: fmt.Sprintf("the sink %T lost events (%d): %v", q.sink, count, why),
	}
}

func (q *sinkQueue) mark() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.pushed
}

// waitFor waits until everything up to mark is written and flushed, or reports false at timeout.
func (q *sinkQueue) waitFor(mark uint64, timeout <-chan time.Time) bool {
	for {
		changed := q.flushed.next()
		q.mu.Lock()
		written := q.written
		q.mu.Unlock()
		if written >= mark {
			return true
		}
		select {
		case <-changed:
		case <-timeout:
			return false
		}
	}
}
