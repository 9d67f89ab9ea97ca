package watchdog

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/report"
)

const (
	// alertWait is how long a reported run waits for its alert to be written before Run returns.
	alertWait = 100 * time.Millisecond
	// successPrecision keeps cores from fighting over a job's lastSuccess.
	successPrecision = time.Millisecond
)

// A run is one execution of a job, and also its context, so that a healthy run is one allocation.
// It is never reused: a late cancel cannot reach a later run.
//
// Its size is much of a run's cost. The pointers come first, since the collector scans up to the last one.
type run struct {
	*runSetup
	*slot
	parent   context.Context
	labels   *cachedLabels
	canceler canceler
	proxy    *parentProxy // if set, the canceler was made as the run began
	notes    atomic.Pointer[runNotes]

	// Written under both wd.mu and the shard's lock once the run is in its shard.
	late  *lateRun
	start instant

	// Guarded by the shard's lock.
	checkAt instant
	index   int32 // in the shard's heap, or -1 once it has left

	flags     runFlags
	id        uint64
	goroutine capture.Goroutine // where memory is not read, known only once a job has a Schedule
	lastBeat  atomic.Int64      // an instant
}

// A runSetup is what most runs of a job have in common, and so can share. It never changes.
type runSetup struct {
	job       *Job
	spec      *Spec
	limit     limit
	outer     *run // the run that this one is nested in
	inherited *attrScope
}

// newRun makes one allocation, whether or not the run can share its setup.
func (j *Job) newRun(parent context.Context, spec *Spec, lim limit) *run {
	setup := runSetup{job: j, spec: spec, limit: lim}
	setup.outer, setup.inherited = scopeOf(parent)
	if shared := j.setup.Load(); shared != nil && *shared == setup {
		return &run{runSetup: shared, parent: parent}
	}
	// Only the plain case is kept: any other would not recur, and would keep its outer run alive.
	if setup == (runSetup{job: j, spec: j.spec.Load(), limit: spec.limitOr(defaultDeadline)}) {
		j.setup.Store(new(setup))
	}
	both := &struct {
		run   run
		setup runSetup
	}{setup: setup}
	both.run.runSetup, both.run.parent = &both.setup, parent
	return &both.run
}

// begin admits the run and puts it under watch.
func (r *run) begin(retry bool) error {
	wd := r.job.wd
	var parentDone <-chan struct{}
	if r.spec.Cancel && r.job.needsCanceler.Load() {
		parentDone = r.parent.Done()
	}
	if r.spec.MaxOverdue > 0 && !wd.closed.Load() && !r.job.admit(r, retry) {
		return ErrShed
	}
	start := wd.now()
	r.start = start
	checkAt := r.wakeFor(r.nextCheck(), start)
	r.checkAt = checkAt
	if !wd.runs.insert(r, parentDone, &wd.closed) {
		if !r.nestedInLiveRun() {
			return ErrClosed
		}
		wd.runs.insert(r, parentDone, nil)
	}
	wd.monitor.setFor(start, checkAt)
	return nil
}

func (r *run) nestedInLiveRun() bool {
	for outer := r.outer; outer != nil; outer = outer.outer {
		if outer.job.wd == r.job.wd && !outer.flags.has(detached) && outer.shard.holds(outer) {
			return true
		}
	}
	return false
}

func (r *run) execute(fn func(context.Context) error) (err error) {
	var outcome report.Outcome
	defer func() {
		pprof.SetGoroutineLabels(r.parent)
		if outcome == "" {
			r.unwind()
		} else {
			err = r.finish(outcome, err)
		}
	}()
	r.labels = r.job.labels.get(r)
	pprof.SetGoroutineLabels(r)
	err = invoke(r.id, r, fn)
	outcome = report.OK
	if err != nil {
		outcome = report.Errored
	}
	return err
}

// invoke is diagnosis.RunFunc: its frame and its first argument mark the run's goroutine in a dump.
//
//go:noinline
func invoke(id uint64, ctx context.Context, fn func(context.Context) error) error { //nolint:revive // the id must be the first word
	err := fn(ctx)
	runtime.KeepAlive(id)
	runtime.KeepAlive(ctx)
	return err
}

func (r *run) finish(outcome report.Outcome, err error) error {
	job, wd := r.job, r.job.wd
	if missedAt := instant(wd.misses.latestAt.Load()); missedAt != 0 {
		r.noteEndDuringMiss(missedAt)
	}
	now, healthy := r.shard.removeIfHealthy(r)
	if !healthy {
		outcome, err = r.finishLate(outcome, err, now)
	}
	if r.spec.Cancel {
		r.release()
	}
	// While a job is in trouble, a run whose caller has gone may have just given up.
	unwell := job.unwell.Load()
	succeeded := outcome == report.OK && (!unwell || r.parent.Err() == nil)
	if succeeded {
		job.noteSuccess(now)
	}
	inTime := r.late == nil || r.late.state == onTime
	if r.flags.has(trial) && inTime {
		wd.locked(job.reopen)
	}
	if succeeded && inTime && (unwell || r.flags.has(trial)) {
		wd.locked(job.recovered)
	}
	if s := job.scheduled.Load(); s != nil && outcome != report.Panicked {
		s.ended(r, trouble{incident: r.reportedIn()})
	}
	if r.late != nil {
		if r.late.incident != nil {
			wd.outbox.Flush(alertWait)
		}
		r.late.guard.close()
	}
	return err
}

// endTime needs the shard's lock. The clock is a tenth of a run's cost, so a busy job's run that
// cannot be late is taken to end when it began. It cannot be if the monitor has not woken since, and
// would have to oversleep by as much as counts as a freeze.
func (r *run) endTime() instant {
	wd := r.job.wd
	wakeAt := instant(wd.monitor.wakeAt.Load())
	last := instant(r.job.lastSuccess.Load())
	busy := last != 0 && r.start.sub(last) <= successPrecision
	if busy && r.late == nil && wakeAt.sub(r.start) <= slowPace && r.checkAt.sub(wakeAt) > freezeThreshold {
		return r.start
	}
	return wd.now()
}

// finishLate ends a run that the monitor has noticed, or is late in noticing.
func (r *run) finishLate(outcome report.Outcome, err error, endedAt instant) (report.Outcome, error) {
	wd := r.job.wd
	r.shard.markReturned(r)
	ctxErr := r.Err()

	wd.exit.Lock()
	wd.locked(func(now instant) {
		if r.shard.noticeLeaving(r, endedAt) {
			wd.monitor.woke() // which tells a late run from a frozen process
			wd.checkDue(endedAt)
		}
		// A context's deadline frees the run at the very moment that the monitor is due, often first.
		if r.limitAt() <= endedAt || errors.Is(ctxErr, context.DeadlineExceeded) {
			r.reachContextDeadline()
		}
		outcome = r.conclude(outcome, ctxErr != nil, now)
	})
	wd.exit.Unlock()

	// Nothing changes a run that has been concluded.
	l := r.late
	// A socket with the context's deadline may time out just before the context does.
	contextEnded := ctxErr != nil || (l.passed.has(limitReached) && r.limit.source == byContext)
	// net/http, for one, returns the cause of the cancel, which has the diagnosis already.
	explained := l.cancelled() && matches(err, l.cause)
	if err != nil && contextEnded && (l.overdue() || l.cancelled()) && !explained {
		err = l.lastAlarm.wrap(err)
	}
	return outcome, err
}

// wasCancelled may be called only after finish.
func (r *run) wasCancelled() bool { return r.late != nil && r.late.cancelled() }

func (j *Job) noteSuccess(now instant) {
	if last := instant(j.lastSuccess.Load()); last == 0 || now.sub(last) > successPrecision {
		j.lastSuccess.Store(int64(now))
	}
}

// recovered follows the first sign of health since the job's last trouble. It needs wd.mu.
func (j *Job) recovered(instant) {
	j.breaker.Succeeded()
	j.reviewShedding()
	j.unwell.Store(false)
	j.wd.incidents.Succeeded(j.name, j.wd.lockedAt)
}
