package cronwatch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/stuckdump/stuckdump/contrib/internal/jobname"
	"github.com/stuckdump/stuckdump/watchdog"
)

// A Cron is a [cron.Cron] whose entries are watched. Start it, stop it and remove entries through
// its own methods: the watchdog takes what is done to the embedded scheduler for a fault.
type Cron struct {
	*cron.Cron
	wd      *watchdog.Watchdog
	spec    watchdog.Spec
	options []cron.Option

	mu      sync.Mutex
	started bool
	entries map[cron.EntryID]*entry
	names   jobname.Set
}

type entry struct {
	name string
	spec watchdog.Spec
	job  *watchdog.Job
}

// New is [cron.New] with every entry watched. Those that AddFunc, AddJob and Schedule add are
// watched under spec, and named after their function or type.
func New(wd *watchdog.Watchdog, spec watchdog.Spec, options ...cron.Option) *Cron {
	return &Cron{
		Cron:    cron.New(options...),
		wd:      wd,
		spec:    spec,
		options: slices.Clone(options),
		entries: map[cron.EntryID]*entry{},
		names:   jobname.Set{},
	}
}

// Watch adds fn on the schedule when, with a name and a spec of its own, and with the context that
// Spec.Cancel ends. Its errors are logged as failed events. The wrappers, such as
// [cron.SkipIfStillRunning], apply to this entry alone. A name in use gets a suffix: "sync #2".
func (c *Cron) Watch(name, when string, spec watchdog.Spec, fn func(context.Context) error, wrappers ...cron.JobWrapper) (cron.EntryID, error) {
	schedule, err := c.parse(when)
	if err != nil {
		return 0, fmt.Errorf("adding job %q on the schedule %q: %w", name, when, err)
	}
	return c.add(name, schedule, spec, fn, wrappers), nil
}

// AddFunc is [cron.Cron.AddFunc], watched.
func (c *Cron) AddFunc(when string, fn func()) (cron.EntryID, error) {
	return c.AddJob(when, cron.FuncJob(fn))
}

// AddJob is [cron.Cron.AddJob], watched.
func (c *Cron) AddJob(when string, job cron.Job) (cron.EntryID, error) {
	return c.Watch(jobname.Of(job), when, c.spec, withoutContext(job))
}

// Schedule is [cron.Cron.Schedule], watched. The watchdog consults schedule too, so its Next must
// keep no state and be safe for concurrent use.
func (c *Cron) Schedule(schedule cron.Schedule, job cron.Job) cron.EntryID {
	return c.add(jobname.Of(job), schedule, c.spec, withoutContext(job), nil)
}

func withoutContext(job cron.Job) func(context.Context) error {
	return func(context.Context) error {
		job.Run()
		return nil
	}
}

// parse borrows the parser of a scheduler with the same options, since cron keeps its own private.
func (c *Cron) parse(when string) (cron.Schedule, error) {
	scratch := cron.New(append(slices.Clip(c.options), cron.WithChain())...)
	id, err := scratch.AddFunc(when, nil)
	return scratch.Entry(id).Schedule, err
}

func (c *Cron) add(name string, schedule cron.Schedule, spec watchdog.Spec, fn func(context.Context) error, wrappers []cron.JobWrapper) cron.EntryID {
	c.mu.Lock()
	defer c.mu.Unlock()
	spec.Schedule = zoned{schedule, c.Location()}
	e := &entry{name: c.names.Claim(name), spec: spec}
	job := c.declare(e)
	// The run is inside every wrapper, so that one which is skipped or delayed has not started.
	id := c.Cron.Schedule(schedule, cron.NewChain(wrappers...).Then(cron.FuncJob(func() {
		job.RunAndLog(context.Background(), fn)
	})))
	c.entries[id] = e
	return id
}

// declare tells the watchdog of e. Nothing is due while the scheduler is stopped.
func (c *Cron) declare(e *entry) *watchdog.Job {
	spec := e.spec
	if !c.started {
		spec.Schedule = nil
	}
	e.job = c.wd.Job(e.name, spec)
	return e.job
}

// Remove is [cron.Cron.Remove]. It also closes the entry's job.
func (c *Cron) Remove(id cron.EntryID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Cron.Remove(id)
	if e, ok := c.entries[id]; ok {
		e.job.Close()
		delete(c.entries, id)
		delete(c.names, e.name)
	}
}

// Start is [cron.Cron.Start]. From now on, due runs that do not start are reported.
func (c *Cron) Start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Cron.Start()
	c.setStarted(true)
}

// Run is [cron.Cron.Run]: it is Start on the caller's goroutine, and returns after Stop.
func (c *Cron) Run() {
	c.mu.Lock()
	c.setStarted(true)
	c.mu.Unlock()
	c.Cron.Run()
}

// Stop is [cron.Cron.Stop]. Nothing is due until the next Start; runs under way are still watched.
func (c *Cron) Stop() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setStarted(false)
	return c.Cron.Stop()
}

func (c *Cron) setStarted(started bool) {
	if c.started == started {
		return
	}
	c.started = started
	for _, e := range c.entries {
		c.declare(e)
	}
}

// A zoned schedule is asked in the scheduler's time zone, which is the only way that an
// expression without CRON_TZ learns it.
type zoned struct {
	schedule cron.Schedule
	location *time.Location
}

func (z zoned) Next(t time.Time) time.Time { return z.schedule.Next(t.In(z.location)) }
