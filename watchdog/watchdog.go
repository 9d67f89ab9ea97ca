package watchdog

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/stuckdump/stuckdump/report"
)

// A Watchdog watches the runs of its jobs. It is safe for concurrent use.
type Watchdog struct {
	clock
	onGiveUp func(report.Event)
	outbox   *outbox
	jobs     registry
	runs     *runTable
	alarm    alarmClock

	closed   atomic.Bool
	closing  chan struct{} // closed with closed
	progress signal        // from then on, of each run that ends and each look that is answered

	// lastMiss is when a due run was last found missing, or zero if none is missing now.
	lastMiss atomic.Int64

	// exit lets troubled runs return one at a time, so that no cancel queues for mu behind a crowd of them.
	exit sync.Mutex

	// mu guards all that concerns trouble, here and in each Job and run. A healthy run never takes
	// it, and nothing that can block is done under it. It is taken before a shard's lock.
	mu        sync.Mutex
	inspector inspector
	incidents map[cause][]*incident
	stirred   []*incident // those with news since mu was taken
	givenUp   int         // Critical runs that nothing could free
	missing   int         // jobs with a missed alarm
	lastJobOn map[uint64]workerNote
}

// New returns a watchdog. It starts nothing until a job runs or is scheduled.
func New(config Config) *Watchdog {
	wd := &Watchdog{
		clock:     clock{epoch: time.Now(), wall: time.Now},
		onGiveUp:  config.OnGiveUp,
		outbox:    newOutbox(config.sinks()),
		runs:      newRunTable(),
		closing:   make(chan struct{}),
		incidents: map[cause][]*incident{},
	}
	wd.alarm.init(&wd.clock, wd.patrol)
	wd.inspector.init(wd, cmp.Or(config.PauseBudget, defaultPauseBudget))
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
	resolved := spec.withDefaults()
	job, listed := wd.jobs.obtain(wd, name, resolved)
	if listed {
		job.follow(resolved)
	} else if !wd.jobs.overflowed.Swap(true) {
		wd.warn(name, fmt.Sprintf("there are too many job names: %q and other new jobs are watched, but have no status "+
			"and no schedule; put what varies in watchdog.WithAttrs, or Close the jobs that are done", name))
	}
	return job
}

func (wd *Watchdog) warn(job, summary string) {
	wd.outbox.post(report.Event{Type: report.Misconfigured, Job: job, Count: 1, Summary: summary})
}

// locked runs f under mu, and then sets in motion whatever f asked for.
func (wd *Watchdog) locked(f func(now instant)) {
	wd.mu.Lock()
	defer wd.mu.Unlock()
	now := wd.now()
	f(now)
	wd.inspector.pump(now)
	wd.publish(now)
}

// after calls f under mu when d has passed.
func (wd *Watchdog) after(d time.Duration, f func(now instant)) *time.Timer {
	return time.AfterFunc(d, func() { wd.locked(f) })
}

func newIncidentID() string { return strings.ToLower(rand.Text()[:12]) }

// contain turns a panic in f into an error: a watchdog must not crash its host.
func contain(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}
