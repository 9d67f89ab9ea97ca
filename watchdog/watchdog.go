package watchdog

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/internal/outbox"
	"github.com/stuckdump/stuckdump/internal/redact"
	"github.com/stuckdump/stuckdump/report"
)

// A Watchdog watches the runs of its jobs. It is safe for concurrent use.
type Watchdog struct {
	clock
	onGiveUp func(report.Event)
	outbox   *outbox.Outbox
	jobs     registry
	runs     *runTable
	monitor  monitorTimer

	// noMemory is why runs are not captured through the process's memory, or nil if they are.
	noMemory       error
	warnedNoMemory atomic.Bool
	anySchedule    atomic.Bool

	closed  atomic.Bool
	closing chan struct{} // closed with closed

	// exit lets late runs return one at a time, so that no cancel queues for mu behind many of them.
	exit sync.Mutex

	// mu guards all that concerns late runs, here and in each Job and run. A healthy run never takes
	// it, and nothing under it blocks, reads a dump or calls a user's code. It is taken before a shard's lock.
	mu        sync.Mutex
	lockedAt  time.Time
	unlocked  []func() // to be called once mu is free
	timer     *time.Timer
	timerAt   instant
	stopped   bool // Shutdown has finished waiting
	captures  captureQueue
	incidents incident.Tracker
	members   map[*incident.Incident]map[*run]struct{}
	// owedGiveUp has the incidents whose next gave-up event goes to OnGiveUp.
	owedGiveUp map[string]bool
	givenUp    int // Critical runs that nothing could free
	misses     misses
}

var errProfileOnly = errors.New("Config.PauseBudget is negative")

// New returns a watchdog. It leaves nothing running until a job runs or is scheduled.
func New(config Config) *Watchdog {
	wd := &Watchdog{
		clock:      clock{epoch: time.Now(), wall: time.Now},
		onGiveUp:   config.OnGiveUp,
		outbox:     outbox.New(config.sinks()...),
		runs:       newRunTable(),
		noMemory:   errProfileOnly,
		closing:    make(chan struct{}),
		timerAt:    never,
		members:    map[*incident.Incident]map[*run]struct{}{},
		owedGiveUp: map[string]bool{},
	}
	if config.PauseBudget >= 0 {
		wd.noMemory = capture.Check()
	}
	wd.incidents = incident.Tracker{Post: wd.post, Remind: wd.remind, Runs: healthyRuns{wd}}
	wd.monitor.init(&wd.clock, wd.checkRuns)
	wd.captures = newCaptureQueue(wd, cmp.Or(config.PauseBudget, defaultPauseBudget))
	return wd
}

func (c Config) sinks() []report.Sink {
	sinks := slices.DeleteFunc(slices.Clone(c.Sinks), func(s report.Sink) bool { return s == nil })
	logger := c.Logger
	if logger == nil && len(sinks) == 0 {
		encoder := zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig())
		logger = zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), zap.InfoLevel))
	}
	if logger != nil {
		sinks = append(sinks, report.NewZapSink(logger))
	}
	return sinks
}

// Job returns the job with this name, and gives it this spec. Runs under way keep theirs.
//
// A watchdog remembers 10,000 jobs, or 50,000 with those that are scheduled or Critical. Past that,
// a new name gets a job whose runs are watched as usual, but which is not on the status page, has no
// Schedule, and is not returned again.
func (wd *Watchdog) Job(name string, spec Spec) *Job {
	spec.setDefaults()
	if spec.Abort && wd.noMemory != nil && !wd.warnedNoMemory.Swap(true) {
		wd.warn(name, fmt.Sprintf("job %q asks for Abort, but this process's memory is not read (%v): a connection can be reset "+
			"only on Linux, and only while a full dump fits Config.PauseBudget", name, wd.noMemory), nil)
	}
	if spec.Schedule != nil {
		wd.anySchedule.Store(true)
	}
	job, listed := wd.jobs.obtain(wd, name, &spec)
	if listed {
		job.followSchedule()
	} else if !wd.jobs.overflowed.Swap(true) {
		wd.warn(name, fmt.Sprintf("there are too many job names: %q and other new jobs are watched, but have no status "+
			"and no schedule; put what varies in watchdog.WithAttrs, or Close the jobs that are done", name), nil)
	}
	return job
}

// warn reports a misconfiguration. err may be nil.
func (wd *Watchdog) warn(job, summary string, err error) {
	event := report.Event{Type: report.Misconfigured, Time: time.Now(), Job: job, Count: 1, Summary: summary}
	if err != nil {
		event.Error = redact.Error(err)
	}
	event.Summary = incident.Summarise(event)
	wd.outbox.Post(event)
}

// locked calls f under mu, and then sets in motion whatever f asked for.
func (wd *Watchdog) locked(f func(now instant)) {
	wd.mu.Lock()
	defer wd.mu.Unlock()
	wd.lockedAt = time.Now()
	now := wd.instantOf(wd.lockedAt)
	f(now)

	wd.captures.advance(now)
	next := never
	if at := wd.incidents.Advance(wd.lockedAt); wd.stopped && len(wd.members) == 0 {
		wd.incidents.Flush(wd.lockedAt) // Nothing is left to wait for.
	} else if !at.IsZero() {
		next = wd.instantOf(at)
	}
	wd.setTimer(min(next, wd.captures.nextAt()), now)

	if calls := wd.unlocked; len(calls) > 0 {
		wd.unlocked = nil
		go func() {
			for _, call := range calls {
				call()
			}
		}()
	}
}

// timeOf needs mu.
func (wd *Watchdog) timeOf(t instant) time.Time {
	return wd.lockedAt.Add(t.sub(wd.instantOf(wd.lockedAt)))
}

// afterUnlock has f called soon without mu, on a goroutine that is not a user's.
func (wd *Watchdog) afterUnlock(f func()) { wd.unlocked = append(wd.unlocked, f) }

func (wd *Watchdog) setTimer(at, now instant) {
	if at == wd.timerAt {
		return
	}
	if wd.timer != nil {
		wd.timer.Stop()
	}
	if wd.timerAt = at; at != never {
		wd.timer = wd.after(at.sub(now), func(instant) { wd.timerAt = 0 })
	}
}

// after calls f under mu when d has passed.
func (wd *Watchdog) after(d time.Duration, f func(now instant)) *time.Timer {
	return time.AfterFunc(d, func() { wd.locked(f) })
}
