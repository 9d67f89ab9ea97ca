package schedule

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/internal/panics"
)

const (
	// refreshTimeout is the longest that a caller waits for a Schedule.
	refreshTimeout = 100 * time.Millisecond
	// blockedAfter is when a Schedule that has not answered is reported.
	blockedAfter = 10 * time.Second
)

var errBlocked = errors.New("a call of Next has not returned")

// A Schedule returns the first due time after t, or the zero time if there is none.
type Schedule interface{ Next(t time.Time) time.Time }

// A Plan says when a job's runs are due, and how late they may start.
type Plan struct {
	Schedule Schedule
	MaxLate  time.Duration
}

// A Watcher compares the starts of one job's runs with its plan. It is safe for concurrent use.
type Watcher struct {
	wall    func() time.Time
	changed func(State)
	failed  func(error)
	timer   *time.Timer

	plan               atomic.Pointer[Plan]
	lastStart, lastEnd atomic.Pointer[moment]
	// reportedStart is the last start that a reported State has taken account of.
	reportedStart atomic.Pointer[moment]
	// skippingFrom is the start of the run that Skipping was last called for, until the next is seen.
	skippingFrom  atomic.Pointer[moment]
	late, stopped atomic.Bool

	mu        sync.Mutex
	busySince time.Time     // zero unless a comparison is under way
	queued    chan struct{} // closed by the next comparison, if one is wanted

	comparisonState // only the comparison under way uses it
}

// NewWatcher returns a watcher with no plan. It calls changed after each comparison, one call at a
// time, and failed if the Schedule panics or blocks. wall reads the wall clock.
func NewWatcher(wall func() time.Time, changed func(State), failed func(error)) *Watcher {
	w := &Watcher{wall: wall, changed: changed, failed: failed}
	w.timer = time.AfterFunc(time.Hour, w.Wake)
	w.timer.Stop()
	return w
}

// Follow sets the plan. If that moves the next due time, nothing that was due before counts.
func (w *Watcher) Follow(plan Plan) {
	w.plan.Store(&plan)
	await(w.compareSoon())
}

// Started says that the scheduler has started a run. If that ends a wait, it is reported before Started returns.
func (w *Watcher) Started() {
	w.lastStart.Store(new(w.now()))
	if w.isCounting() {
		await(w.compareSoon())
	}
}

// Ended says that a run has returned.
func (w *Watcher) Ended() { w.lastEnd.Store(new(w.now())) }

// Skipping says that nothing can start until the run under way returns, so that the runs due until
// then count as missed, however long MaxLate is.
func (w *Watcher) Skipping() { w.skippingFrom.Store(w.lastStart.Load()) }

// Wake asks for a comparison, and does not wait for it.
func (w *Watcher) Wake() { w.compareSoon() }

// Stop ends the comparisons. One that is under way may still be reported.
func (w *Watcher) Stop() {
	w.stopped.Store(true)
	w.timer.Stop()
}

// Refresh has each watcher report its present state, unless that cannot have changed.
func Refresh(watchers []*Watcher) {
	var pending []<-chan struct{}
	for _, w := range watchers {
		if w.isCounting() || w.HasNewStart() {
			pending = append(pending, w.compareSoon())
		}
	}
	await(pending...)
}

// HasNewStart reports whether a run has started since the last State, whose NextDue is then out of date.
func (w *Watcher) HasNewStart() bool { return w.lastStart.Load() != w.reportedStart.Load() }

// isCounting reports whether due runs count as missed, which makes the next start news.
func (w *Watcher) isCounting() bool { return w.late.Load() || w.skippingFrom.Load() != nil }

// compareSoon returns a channel that a new comparison closes, or nil if the one under way has stalled.
func (w *Watcher) compareSoon() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queued == nil {
		w.queued = make(chan struct{})
	}
	if w.busySince.IsZero() {
		w.busySince = time.Now()
		go w.work()
	} else if time.Since(w.busySince) >= refreshTimeout {
		return nil
	}
	return w.queued
}

func (w *Watcher) work() {
	for done := w.dequeue(); done != nil; done = w.dequeue() {
		blocked := time.AfterFunc(blockedAfter, func() { w.failed(errBlocked) })
		if err := panics.Catch(w.compare); err != nil {
			w.failed(err)
		}
		blocked.Stop()
		close(done)
	}
}

func (w *Watcher) dequeue() (done chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	done, w.queued, w.busySince = w.queued, nil, time.Time{}
	if done != nil {
		w.busySince = time.Now()
	}
	return done
}

func await(pending ...<-chan struct{}) {
	timeout := time.After(refreshTimeout)
	for _, done := range pending {
		if done == nil {
			continue
		}
		select {
		case <-done:
		case <-timeout:
			return
		}
	}
}
