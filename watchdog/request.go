package watchdog

import (
	"runtime"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

// How long a request waits for its capture before the watchdog goes on without one.
const (
	cancelTimeout   = 750 * time.Millisecond
	reportTimeout   = 2 * time.Second // no cancel is waiting
	shutdownTimeout = 650 * time.Millisecond
	longTimeout     = 30 * time.Second
	previewTimeout  = 100 * time.Millisecond // past the limit
)

const (
	// A preview is wanted a tenth of the limit before it, within these bounds, plus what a capture may take.
	minPreviewLead, maxPreviewLead = 50 * time.Millisecond, 300 * time.Millisecond
	// A capture may take this long for each goroutine, through memory and through the profile.
	memoryTimeEach, profileTimeEach = 3 * time.Microsecond, 25 * time.Microsecond
	// Previews fall due on a grid, so that a busy server wakes the queue once for many.
	previewGrid = 10 * time.Millisecond
)

// A purpose is why a run's stack is wanted.
type purpose uint8

const (
	// Each of these is a step that takes an overdue run out of its state.
	forOverrun purpose = iota
	forReset
	forGiveUp

	forWarning
	// forPreview is just before a context's deadline unwinds the run. The run may yet end in time,
	// so previews have a small budget of their own.
	forPreview
	forReminder
	forShutdown
	// forMissedRun is for the run that keeps a due run from starting.
	forMissedRun
)

func (p purpose) isStep() bool { return p <= forGiveUp }

// A request is one need for a run's diagnosis. One capture serves all that are waiting. It is guarded by wd.mu.
type request struct {
	purpose purpose
	run     *run
	missed  *scheduledJob // with forMissedRun

	wantAt, expireAt instant
	// expired is set if it was answered with what there was, without waiting for its capture to end.
	expired bool

	// The best so far. Only owned may be reset, and notOwned says why it is empty.
	result
	owned    []stackdump.Socket
	notOwned string
}

// A result is a finding, or why there is none.
type result struct {
	finding *diagnose.Finding
	at      time.Time
	missing string
	// stackOnly is set if the finding is from the run's own stack alone, with nothing of what is behind its wait.
	stackOnly bool
}

// isFull reports whether a capture could add nothing.
func (res result) isFull() bool { return res.finding != nil && !res.stackOnly }

// Why a result has no finding.
const (
	tooSlow    = "its stack could not be captured in time"
	overBudget = "its stack was not captured, since captures had used up their share of the CPU"
	notFound   = "its goroutine could not be told from the others in the capture"
	returned   = "it returned before its stack could be captured"
)

// isObsolete reports whether the request needs no answer. A missed run is reported even if its blocker has gone.
func (req *request) isObsolete() bool { return req.purpose != forMissedRun && req.run.hasReturned() }

// precedesCancel reports whether a cancel may be waiting for the request.
func (req *request) precedesCancel() bool {
	switch req.purpose {
	case forWarning, forOverrun, forGiveUp, forShutdown:
		return req.run.spec.Cancel
	}
	return false
}

// request queues a capture of a late run. The result goes to [request.answer].
func (r *run) request(p purpose, now instant) *request {
	req := &request{purpose: p, run: r, wantAt: max(now, r.job.backoff.notBefore), expireAt: now.add(reportTimeout)}
	switch p {
	case forWarning, forOverrun, forGiveUp:
		if req.precedesCancel() {
			req.expireAt = now.add(cancelTimeout)
		}
	case forReset:
		req.expireAt = now.add(longTimeout)
		if r.late.state == resetting {
			req.wantAt = now
		}
	case forPreview:
		req.wantAt, req.expireAt = r.previewWantedAt(), r.limitAt().add(previewTimeout)
	case forReminder:
		req.wantAt, req.expireAt = now, now.add(longTimeout)
	case forMissedRun:
		req.wantAt, req.expireAt = now, now.add(cancelTimeout)
	case forShutdown:
		req.wantAt, req.expireAt = now, now.add(shutdownTimeout)
	}
	r.job.wd.captures.add(req)
	return req
}

func (r *run) previewWantedAt() instant {
	each := memoryTimeEach
	if r.job.wd.noMemory != nil {
		each = profileTimeEach
	}
	lead := min(max(r.limit.length/10, minPreviewLead), maxPreviewLead) + each*time.Duration(runtime.NumGoroutine())
	at := r.limitAt().add(-lead)
	return at - at%instant(previewGrid)
}

// answer acts on what was captured. It is called under wd.mu when the capture ends or the request
// expires, and for a step that has expired, again when the capture ends.
func (req *request) answer(now instant) {
	r := req.run
	switch {
	case req.isObsolete():
	case req.purpose == forMissedRun && r.hasReturned():
		req.missed.reportMissed(nil, nil)
	case req.purpose == forMissedRun:
		req.missed.reportMissed(req.run, req.finding)
	case req == r.late.step:
		r.takeStep(req, now)
	case req.purpose.isStep():
		if !r.late.isFull() && req.isFull() {
			r.repeatOverrun(req.result, now) // The alarm went out without it.
		}
	case req.purpose == forReminder:
		r.repeatOverrun(req.result, now)
	case req.purpose == forWarning:
		r.reportSlow(req.result, now)
	case req.purpose == forPreview:
		r.keepPreview(req.result, now)
	case req.purpose == forShutdown:
		r.keep(req.result)
		r.alarm(report.Event{Type: report.Unfinished}, r.spec.Cancel, now)
	}
}
