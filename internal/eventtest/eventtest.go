// Package eventtest records a watchdog's events for tests.
package eventtest

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/report"
)

// patience is long because tests share their machine.
const patience = 30 * time.Second

// A Recorder is a report.Sink that keeps what it is given. Its zero value is ready.
type Recorder struct {
	mu     sync.Mutex
	events []report.Event
}

// Emit keeps the event.
func (r *Recorder) Emit(event report.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	return nil
}

// Of returns the events of the given types so far, or all events if none is given.
func (r *Recorder) Of(types ...report.EventType) []report.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e report.Event) bool {
		return len(types) > 0 && !slices.Contains(types, e.Type)
	})
}

// Count adds up the runs that the events of a type stand for, reminders aside.
func (r *Recorder) Count(of report.EventType) (n int) {
	for _, event := range r.Of(of) {
		if !event.Reminder {
			n += event.Count
		}
	}
	return n
}

// Await waits until the events of a type stand for n runs, and returns the first of them.
func (r *Recorder) Await(t testing.TB, of report.EventType, n int) report.Event {
	t.Helper()
	for deadline := time.Now().Add(patience); r.Count(of) < n; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("got %d %s, want %d; all events:\n%v", r.Count(of), of, n, r.Of())
		}
	}
	return r.Of(of)[0]
}

// Expect fails the test unless the events so far have exactly these types, and returns them.
func (r *Recorder) Expect(t testing.TB, want ...report.EventType) []report.Event {
	t.Helper()
	events := r.Of()
	if !slices.EqualFunc(events, want, func(e report.Event, of report.EventType) bool { return e.Type == of }) {
		t.Fatalf("want events %v, got:\n%v", want, events)
	}
	return events
}
