// Package watchtest lets tests assert on what a watchdog says.
// Only tests import it.
package watchtest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

// Patience is how long a test waits for what must happen, on a machine that may be very busy.
const Patience = time.Minute

// Events is a sink that keeps every event.
type Events struct {
	tb  testing.TB
	mu  sync.Mutex
	all []report.Event
}

// NewEvents returns an empty sink.
func NewEvents(tb testing.TB) *Events { return &Events{tb: tb} }

// New is NewWith for a test that wants full dumps however slow its build is.
func New(tb testing.TB, sinks ...report.Sink) (*watchdog.Watchdog, *Events) {
	return NewWith(tb, watchdog.Config{Sinks: sinks, PauseBudget: time.Second})
}

// NewWith returns a watchdog that is shut down with the test, and its events.
func NewWith(tb testing.TB, config watchdog.Config) (*watchdog.Watchdog, *Events) {
	events := NewEvents(tb)
	config.Sinks = append(slices.Clone(config.Sinks), events)
	wd := watchdog.New(config)
	tb.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		if err := wd.Shutdown(ctx); err != nil {
			tb.Error(err)
		}
	})
	return wd, events
}

// Emit implements [report.Sink].
func (es *Events) Emit(e report.Event) error {
	es.mu.Lock()
	defer es.mu.Unlock()
	es.all = append(es.all, e)
	return nil
}

// All returns the events so far.
func (es *Events) All() []report.Event {
	es.mu.Lock()
	defer es.mu.Unlock()
	return slices.Clone(es.all)
}

// Of returns the events so far of one type and job.
func (es *Events) Of(what report.EventType, job string) []report.Event {
	return slices.DeleteFunc(es.All(), func(e report.Event) bool { return e.Type != what || e.Job != job })
}

// Await returns the first event of a type and job, and fails the test if none comes.
func (es *Events) Await(what report.EventType, job string) report.Event {
	es.tb.Helper()
	if !Eventually(func() bool { return len(es.Of(what, job)) > 0 }) {
		es.tb.Fatalf("no %s event for job %q among:\n%v", what, job, es)
	}
	return es.Of(what, job)[0]
}

// OfType returns the events so far of any of the types.
func (es *Events) OfType(types ...report.EventType) []report.Event {
	return slices.DeleteFunc(es.All(), func(e report.Event) bool { return !slices.Contains(types, e.Type) })
}

// Count adds up the runs that the events of a type stand for, reminders aside.
func (es *Events) Count(what report.EventType) (n int) {
	for _, e := range es.OfType(what) {
		if !e.Reminder {
			n += e.Count
		}
	}
	return n
}

// AwaitCount waits until the events of a type stand for n runs, and returns the first of them.
func (es *Events) AwaitCount(what report.EventType, n int) report.Event {
	es.tb.Helper()
	if !Eventually(func() bool { return es.Count(what) >= n }) {
		es.tb.Fatalf("%d runs %s, want %d, among:\n%v", es.Count(what), what, n, es)
	}
	return es.OfType(what)[0]
}

// WantTypes fails the test unless the events so far have exactly these types, and returns them.
func (es *Events) WantTypes(want ...report.EventType) []report.Event {
	es.tb.Helper()
	all := es.All()
	if !slices.EqualFunc(all, want, func(e report.Event, what report.EventType) bool { return e.Type == what }) {
		es.tb.Fatalf("want events %v, got:\n%v", want, es)
	}
	return all
}

// WantNone fails the test if there has been any event.
func (es *Events) WantNone() {
	es.tb.Helper()
	es.WantTypes()
}

func (es *Events) String() string {
	var b strings.Builder
	for _, e := range es.All() {
		fmt.Fprintf(&b, "  %s: %s\n", e.Type, e.Summary)
	}
	return b.String()
}

// Eventually reports whether done became true within Patience.
func Eventually(done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > Patience {
			return false
		}
	}
	return true
}

// WantFinding fails the test unless e diagnoses a wait of this kind in the named function.
func WantFinding(tb testing.TB, e report.Event, kind diagnose.Kind, function string) {
	tb.Helper()
	if f := e.Finding; f == nil || f.Kind != kind || !strings.HasSuffix(f.Site.Func, "."+function) {
		tb.Errorf("want %s at %s, got:\n%v", kind, function, e)
	}
}

// JobNames returns the names of wd's jobs, sorted.
func JobNames(wd *watchdog.Watchdog) []string {
	var names []string
	for _, job := range wd.Status().Jobs {
		names = append(names, job.Name)
	}
	slices.Sort(names)
	return names
}
