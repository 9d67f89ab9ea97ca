package gocronwatch

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/stuckdump/stuckdump/watchdog"
)

const (
	// defaultMaxLate is the watchdog's.
	defaultMaxLate = time.Minute
	// reviewsPerMaxLate is how many chances a due run has to turn out not to be ours before it is missed.
	reviewsPerMaxLate = 4
	longestIdle       = 24 * time.Hour
)

// An entry keeps a watchdog job's schedule in step with a gocron job's.
//
// gocron lists a due time among a job's next runs until it has either started the task or decided
// against it: the elector, the locker or a listener said no. A time that is skipped or queued because
// something is still running stays listed. So one that goes without a start has been passed over.
type entry struct {
	scheduler *Scheduler
	spec      watchdog.Spec
	fn        func(context.Context) error
	// ready is closed once scheduled and name are set; gocron may start the task before that.
	ready     chan struct{}
	scheduled gocron.Job
	name      string

	mu     sync.Mutex
	job    *watchdog.Job
	table  timetable
	next   time.Time     // the first time that gocron listed when last asked
	idle   time.Duration // the last wait for a review while it listed none
	timer  *time.Timer
	closed bool
}

// run is the task that gocron calls.
func (e *entry) run(ctx context.Context) error {
	<-e.ready
	e.mu.Lock()
	job := e.job
	e.mu.Unlock()
	retry := false
	return job.Run(ctx, func(ctx context.Context) error {
		if !retry {
			retry = true
			e.noteStart()
		}
		return e.fn(ctx)
	})
}

// noteStart follows gocron past the due time that this run answers.
func (e *entry) noteStart() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || !e.scheduler.started.Load() {
		return
	}
	now := time.Now()
	upcoming, err := e.scheduled.NextRuns(1)
	switch {
	case err != nil || len(upcoming) == 0:
		// This is the last run, or gocron has yet to plan another; the next review tells which.
		e.next = e.table.Next(now)
	case !upcoming[0].After(now):
		// The interval counts from this run's completion, so nothing is due until then.
		e.next = upcoming[0]
		e.declare(timetable{})
	case e.table.leadsWith(upcoming[0], now):
		e.next = upcoming[0]
	default:
		e.redeclare()
	}
	e.reviewLater()
}

// review finds out why a due run has not started, before the watchdog would report it.
func (e *entry) review() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	if !e.scheduler.started.Load() {
		e.next = time.Time{}
		e.stopReviews()
		e.declare(timetable{})
		return
	}
	upcoming, err := e.scheduled.NextRuns(1)
	switch {
	case errors.Is(err, gocron.ErrJobNotFound): // it has reached its last run or its stop time
		e.closeLocked()
		return
	case err != nil: // a scheduler that does not answer starts nothing either
	case len(upcoming) == 0 || !upcoming[0].Equal(e.next):
		e.job.PassOver()
		e.redeclare()
	}
	e.reviewLater()
}

// redeclare gives the watchdog gocron's present timetable.
func (e *entry) redeclare() {
	upcoming, err := e.scheduled.NextRuns(horizon)
	if err != nil {
		return
	}
	e.next = time.Time{}
	if len(upcoming) > 0 {
		e.next = upcoming[0]
	}
	e.declare(upcoming)
}

func (e *entry) declare(table timetable) {
	spec := e.spec
	spec.Schedule = nil
	if len(table) > 0 {
		spec.Schedule = table
	}
	e.table, e.job = table, e.scheduler.wd.Job(e.name, spec)
}

func (e *entry) reviewLater() {
	wait := cmp.Or(max(e.spec.MaxLate, 0), defaultMaxLate) / reviewsPerMaxLate
	if e.next.IsZero() {
		// Either gocron is about to plan a run, or it keeps a one-time job that is over.
		e.idle = min(max(2*e.idle, wait), longestIdle)
		wait = e.idle
	} else {
		e.idle = 0
		wait += max(time.Until(e.next), 0)
	}
	if e.timer == nil {
		e.timer = time.AfterFunc(wait, e.review)
	} else {
		e.timer.Reset(wait)
	}
}

func (e *entry) stopReviews() {
	if e.timer != nil {
		e.timer.Stop()
	}
}

func (e *entry) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.closed {
		e.closeLocked()
	}
}

func (e *entry) closeLocked() {
	e.closed = true
	e.stopReviews()
	e.job.Close()
	e.scheduler.release(e)
}
