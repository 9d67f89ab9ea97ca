package gocronwatch

import (
	"context"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"

	"github.com/stuckdump/stuckdump/contrib/internal/jobname"
	"github.com/stuckdump/stuckdump/watchdog"
)

// A Scheduler is a [gocron.Scheduler] that can watch its jobs. Start it, stop it and remove jobs
// through its own methods: the watchdog takes a stop of the embedded scheduler for a fault.
// Jobs added with NewJob are not watched, because gocron does not let a task be wrapped.
type Scheduler struct {
	gocron.Scheduler
	wd      *watchdog.Watchdog
	started atomic.Bool

	mu      sync.Mutex // taken after an entry's lock, never before
	entries map[uuid.UUID]*entry
	names   jobname.Set
}

// Wrap returns scheduler, which must not have been started yet, with the means to watch its jobs.
func Wrap(wd *watchdog.Watchdog, scheduler gocron.Scheduler) *Scheduler {
	return &Scheduler{Scheduler: scheduler, wd: wd, entries: map[uuid.UUID]*entry{}, names: jobname.Set{}}
}

// Watch is NewJob for a task that is watched under spec. The job has the name from
// [gocron.WithName], or else fn's; a name in use gets a suffix in the watchdog: "sync #2".
// gocron's listeners get fn's error, with the diagnosis if the run was stuck.
func (s *Scheduler) Watch(definition gocron.JobDefinition, spec watchdog.Spec, fn func(context.Context) error, options ...gocron.JobOption) (gocron.Job, error) {
	return s.UpdateWatched(uuid.Nil, definition, spec, fn, options...)
}

// UpdateWatched is to Update what Watch is to NewJob.
func (s *Scheduler) UpdateWatched(id uuid.UUID, definition gocron.JobDefinition, spec watchdog.Spec, fn func(context.Context) error, options ...gocron.JobOption) (gocron.Job, error) {
	if fn == nil {
		return nil, gocron.ErrNewJobTaskNotFunc
	}
	e := &entry{scheduler: s, spec: spec, fn: fn, ready: make(chan struct{})}
	defer close(e.ready)
	// The name is also the key of the distributed lock, so it must be what gocron would have given fn.
	symbol := runtime.FuncForPC(reflect.ValueOf(fn).Pointer()).Name()
	options = append([]gocron.JobOption{gocron.WithName(symbol)}, options...)
	var job gocron.Job
	var err error
	if id == uuid.Nil {
		job, err = s.NewJob(definition, gocron.NewTask(e.run), options...)
	} else {
		job, err = s.Update(id, definition, gocron.NewTask(e.run), options...)
	}
	if job == nil || err != nil { // both are nil after Shutdown
		return job, err
	}
	s.forget(job.ID())

	s.mu.Lock()
	e.scheduled, e.name = job, s.names.Claim(job.Name())
	e.declare(timetable{})
	s.entries[job.ID()] = e
	s.mu.Unlock()
	e.review()
	return job, nil
}

// Update is gocron's. The new task is not watched.
func (s *Scheduler) Update(id uuid.UUID, definition gocron.JobDefinition, task gocron.Task, options ...gocron.JobOption) (gocron.Job, error) {
	job, err := s.Scheduler.Update(id, definition, task, options...)
	if err == nil {
		s.forget(id)
	}
	return job, err
}

// RemoveJob is gocron's. It also closes the watchdog's job.
func (s *Scheduler) RemoveJob(id uuid.UUID) error {
	s.forget(id)
	return s.Scheduler.RemoveJob(id)
}

// RemoveByTags is gocron's. It also closes the watchdog's jobs.
func (s *Scheduler) RemoveByTags(tags ...string) {
	for _, e := range s.watched() {
		if slices.ContainsFunc(e.scheduled.Tags(), func(tag string) bool { return slices.Contains(tags, tag) }) {
			e.close()
		}
	}
	s.Scheduler.RemoveByTags(tags...)
}

// Start is gocron's. From now on, due runs that do not start are reported.
func (s *Scheduler) Start() {
	s.started.Store(true) // for a task that starts at once
	s.Scheduler.Start()
	s.setStarted(true)
}

// StopJobs is gocron's. Nothing is due until the next Start; runs under way are still watched.
func (s *Scheduler) StopJobs() error {
	s.setStarted(false)
	return s.Scheduler.StopJobs()
}

// StopJobsWithContext is StopJobs with a context.
func (s *Scheduler) StopJobsWithContext(ctx context.Context) error {
	s.setStarted(false)
	return s.Scheduler.StopJobsWithContext(ctx)
}

// Shutdown is gocron's. Nothing is due any more; runs under way are still watched.
func (s *Scheduler) Shutdown() error {
	s.setStarted(false)
	return s.Scheduler.Shutdown()
}

// ShutdownWithContext is Shutdown with a context.
func (s *Scheduler) ShutdownWithContext(ctx context.Context) error {
	s.setStarted(false)
	return s.Scheduler.ShutdownWithContext(ctx)
}

func (s *Scheduler) setStarted(started bool) {
	s.started.Store(started)
	for _, e := range s.watched() {
		e.review()
	}
}

func (s *Scheduler) watched() []*entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.entries))
}

func (s *Scheduler) forget(id uuid.UUID) {
	s.mu.Lock()
	e := s.entries[id]
	s.mu.Unlock()
	if e != nil {
		e.close()
	}
}

// release frees the id and the name of an entry that has closed.
func (s *Scheduler) release(e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.names, e.name)
	if id := e.scheduled.ID(); s.entries[id] == e {
		delete(s.entries, id)
	}
}
