package watchdog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// Each request that is queued or being served gives all of them this much more time.
	timeoutPerRequest = 50 * time.Microsecond
	// Requests that expire within this of each other expire together.
	expirySlack = 50 * time.Millisecond
	// manyRuns is how many overdue runs make a job's captures wait for each other.
	manyRuns = 8
	// maxStacksOnly bounds the runs whose stacks are read at once, apart from a capture.
	maxStacksOnly = 128
)

// A captureQueue gathers requests into batches, and captures one batch at a time. It is guarded by wd.mu.
type captureQueue struct {
	wd          *Watchdog
	pauseBudget time.Duration
	budget      budget
	samples     map[stackGroup]sample // used only by the capture under way
	// These are capture.Take and capture.Stacks, unless a test needs one that hangs or fails.
	readStacks func([]capture.Goroutine) (*stackdump.Dump, error)
	take       func(context.Context, capture.Request) capture.Result

	waiting []*request
	serving []*request // by the capture under way, if there is one

	// The earliest of each among the requests, so that advance need not go through them.
	wantAt, previewAt, expireAt instant

	started   uint64  // captures so far
	startedAt instant // the latest
}

func newCaptureQueue(wd *Watchdog, pauseBudget time.Duration) captureQueue {
	return captureQueue{
		wd: wd, pauseBudget: pauseBudget, budget: newBudget(pauseBudget), take: capture.Take, readStacks: capture.Stacks,
		samples: map[stackGroup]sample{}, wantAt: never, previewAt: never, expireAt: never,
	}
}

func (q *captureQueue) add(req *request) {
	if req.purpose == forShutdown {
		q.budget.cpu.paidAt = 0 // There is no later.
	}
	q.waiting = append(q.waiting, req)
	q.track(req)
}

func (q *captureQueue) track(req *request) {
	q.expireAt = min(q.expireAt, q.expiryOf(req))
	if req.purpose == forPreview {
		q.previewAt = min(q.previewAt, req.wantAt)
	} else {
		q.wantAt = min(q.wantAt, req.wantAt)
	}
}

func (q *captureQueue) expiryOf(req *request) instant {
	if req.purpose == forShutdown {
		return req.expireAt
	}
	return req.expireAt.add(timeoutPerRequest * time.Duration(len(q.serving)+len(q.waiting)))
}

func (q *captureQueue) startAt() instant {
	if q.serving != nil {
		return never
	}
	return max(q.budget.cpu.readyAt(), min(q.wantAt, max(q.previewAt, q.budget.previews.readyAt())))
}

// nextAt is when advance must next be called.
func (q *captureQueue) nextAt() instant { return min(q.expireAt, q.startAt()) }

// advance gives up on what has waited too long, and starts a capture if one is due.
func (q *captureQueue) advance(now instant) {
	if q.nextAt() <= now {
		if q.expire(now); q.startAt() <= now {
			q.start(now)
		}
	}
}

// expire drops the requests that are obsolete, and answers those that have run out of time with what there is.
func (q *captureQueue) expire(now instant) {
	why := tooSlow
	if q.serving == nil && q.budget.cpu.readyAt() > now {
		why = overBudget
	}
	var expired, unread []*request
	mayRead := why == tooSlow && q.wd.noMemory == nil
	settle := func(req *request) bool {
		if !req.expired && !req.isObsolete() && q.expiryOf(req) <= now.add(expirySlack) {
			req.expired, req.missing = true, cmp.Or(req.missing, why)
			if mayRead && req.finding == nil && len(unread) < maxStacksOnly {
				unread = append(unread, req)
			} else {
				expired = append(expired, req)
			}
		}
		return req.expired || req.isObsolete()
	}
	q.wantAt, q.previewAt, q.expireAt = never, never, never
	q.waiting = slices.DeleteFunc(q.waiting, settle)
	for _, req := range q.waiting {
		q.track(req)
	}
	for _, req := range q.serving {
		if !settle(req) {
			q.expireAt = min(q.expireAt, q.expiryOf(req))
		}
	}
	answer(expired, now)
	if len(unread) > 0 {
		go q.answerFromStacks(newBatch(q.wd, unread, now), unread)
	}
}

// answerFromStacks gives requests that no capture has reached in time what their runs' own stacks show.
func (q *captureQueue) answerFromStacks(b *batch, requests []*request) {
	cpu := capture.CPUTime(b.diagnoseStacks)
	q.wd.locked(func(now instant) {
		q.budget.charge(capture.Result{CPU: cpu}, false, now)
		answer(requests, now)
	})
}

func (q *captureQueue) start(now instant) {
	b := newBatch(q.wd, q.waiting, now)
	b.pauseBudget, b.onlyPreviews = q.pauseBudget, q.wantAt > now
	overloaded := len(q.waiting) > maxExamined || q.budget.cpu.isLow(now)
	q.serving, q.waiting = q.waiting, nil
	q.wantAt, q.previewAt = never, never
	q.started, q.startedAt = q.started+1, now

	perJob, resets := map[*Job]int{}, b.has(forReset)
	for _, req := range q.serving {
		if req.purpose != forMissedRun && req.purpose != forPreview {
			perJob[req.run.job]++
		}
		if req.precedesCancel() || req.purpose == forShutdown {
			b.pauseBudget = min(b.pauseBudget, cancelTimeout/3) // Nothing can be done while the world is stopped.
		}
	}
	for job, n := range perJob {
		job.backoff.captured(n > 1 || job.overdue > manyRuns, now)
	}
	// A reset needs a full dump, whatever pauses there have been.
	if !resets && q.budget.pauses.readyAt() > now {
		b.pauseBudget = min(b.pauseBudget, 0)
	}
	b.findsOwners = !overloaded && !resets
	if overloaded && q.wd.noMemory == nil {
		b.sampling = &sampling{samples: q.samples}
	}
	go b.run()
}

// finish charges what a capture spent, and answers its requests.
func (q *captureQueue) finish(b *batch, spent capture.Result, now instant) {
	q.budget.charge(spent, b.onlyPreviews, now)
	served := slices.DeleteFunc(q.serving, func(req *request) bool { return req.expired && !req.purpose.isStep() })
	q.serving = nil
	for _, req := range served {
		req.noteFailure(spent.Err)
	}
	answer(served, now)
	// A preview that was taken early, with another's capture, is taken again if the budget has much to spare.
	for _, req := range served {
		early := req.purpose == forPreview && b.began < req.wantAt
		if early && !q.budget.previews.isLow(now) && !req.isObsolete() && !req.run.hasPassed(limitReached) {
			req.run.request(forPreview, now)
		}
	}
	q.expire(now)
}

func answer(requests []*request, now instant) {
	for _, req := range requests {
		req.answer(now)
	}
}

// previewWasNeeded forgives what previews have cost, as far as it takes for each run with this limit to have one.
func (q *captureQueue) previewWasNeeded(limit time.Duration) {
	previews := &q.budget.previews
	previews.paidAt = min(previews.paidAt, q.startedAt.add(previewBurst+min(limit, previewWindow)/4))
}
