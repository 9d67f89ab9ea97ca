package watchdog

import (
	"context"
	"fmt"
	"runtime"
	"time"
)

// A canceler is the cancellable part of a run's context. It is made when first needed, because it
// is most of the cost of a run.
type canceler struct {
	// Context and cancel may be read once cancelerMade is set.
	context.Context
	cancel context.CancelCauseFunc
}

var spentCanceler = func() *canceler {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(nil)
	return &canceler{Context: ctx, cancel: cancel}
}()

// A runParent is a run as its canceler's parent. It does what the run's own parent does, and lets a
// reader of memory tell, from a Done channel's context, whose run that is.
type runParent run

func (r *runParent) Deadline() (time.Time, bool) { return r.parent.Deadline() }

func (r *runParent) Done() <-chan struct{} {
	if r.proxy != nil {
		return r.proxy.done
	}
	return r.parent.Done()
}

func (r *runParent) Err() error {
	if r.proxy != nil {
		return r.proxy.Err()
	}
	return r.parent.Err()
}

func (r *runParent) Value(key any) any {
	if pointer, ok := key.(*int); ok && pointer == cancelKey && r.proxy != nil {
		return r.proxy.Context
	}
	return r.parent.Value(key)
}

// madeCanceler returns nil if there is none yet.
func (r *run) madeCanceler() *canceler {
	switch {
	case r.proxy != nil, r.flags.has(cancelerMade):
		return &r.canceler
	case r.flags.has(cancelerSpent):
		return spentCanceler
	}
	return nil
}

func (r *run) cancellable() *canceler {
	c := r.madeCanceler()
	for ; c == nil; c = r.madeCanceler() {
		if r.flags.setUnless(cancelerClaimed, cancelerClaimed|cancelerSpent) {
			r.makeCanceler()
		} else {
			runtime.Gosched()
		}
	}
	return c
}

func (r *run) makeCanceler() {
	defer func() {
		if r.canceler.cancel == nil { // the parent has panicked
			r.flags.clear(cancelerClaimed)
		} else {
			r.flags.set(cancelerMade)
		}
	}()
	r.canceler.Context, r.canceler.cancel = context.WithCancelCause((*runParent)(r))
	// A nested run's parent is the outer run, among whose children a reader of memory looks for it.
	if r.id%proxySampling == 0 && r.outer == nil {
		r.job.needsCanceler.Store(true)
		r.shard.offerParent(r.parent)
	}
}

// release ends the context of a run that has returned.
func (r *run) release() {
	if r.madeCanceler() != nil || r.parent.Err() != nil || !r.flags.setUnless(cancelerSpent, cancelerClaimed) {
		r.cancellable().cancel(nil)
	}
}

// Deadline is the parent's. The run's own limit is left out, or callees would time out by themselves
// before the capture and destroy the evidence.
func (r *run) Deadline() (time.Time, bool) { return r.parent.Deadline() }

func (r *run) Done() <-chan struct{} {
	if !r.spec.Cancel {
		return r.parent.Done()
	}
	return r.cancellable().Done()
}

func (r *run) Err() error {
	if !r.spec.Cancel {
		return r.parent.Err()
	}
	if r.madeCanceler() == nil && r.parent.Err() == nil {
		return nil
	}
	return r.cancellable().Err()
}

// String keeps package fmt from reading the run's fields, which the monitor writes.
func (r *run) String() string { return fmt.Sprintf("watchdog.Run(%q)", r.job.name) }

func (r *run) Value(key any) any {
	if _, ok := key.(scopeKey); ok {
		return r
	}
	if key == labelKey {
		return r.labels.merged
	}
	if c := r.madeCanceler(); c != nil {
		// Package context finds the cause through Value. A spent canceler knows nothing else.
		if v := c.Value(key); v != nil || c != spentCanceler {
			return v
		}
	}
	return r.parent.Value(key)
}
