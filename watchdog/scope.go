package watchdog

import (
	"context"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
)

// scopeKey finds the nearest *run or *attrScope in a context, so that one lookup serves both.
type scopeKey struct{}

// scopeOf returns the nearest run in ctx, and the attributes that a run under ctx inherits. Either may be nil.
func scopeOf(ctx context.Context) (*run, *attrScope) {
	switch scope := ctx.Value(scopeKey{}).(type) {
	case *run:
		return scope, scope.inherited
	case *attrScope:
		return scope.run, scope
	}
	return nil, nil
}

// runNotes are what few runs have. They are replaced, never changed.
type runNotes struct {
	// scopes are the calls of WithAttrs in the run that still apply, oldest first.
	scopes []*attrScope
	// nestedPanic is where a run inside it last panicked.
	nestedPanic trouble
	// progress has the last two notes of it, oldest first.
	progress []diagnosis.Sample
}

func (r *run) readNotes() runNotes {
	if notes := r.notes.Load(); notes != nil {
		return *notes
	}
	return runNotes{}
}

func (r *run) note(change func(*runNotes)) {
	for {
		old, notes := r.notes.Load(), &runNotes{}
		if old != nil {
			*notes = *old
		}
		if change(notes); r.notes.CompareAndSwap(old, notes) {
			return
		}
	}
}

// Heartbeat says that the run in ctx, and so each run that it is nested in, is advancing.
// See Spec.MaxSilence. It does not allocate, and outside a run it does nothing.
func Heartbeat(ctx context.Context) {
	for r, _ := scopeOf(ctx); r != nil; r = r.outer {
		if r.spec.MaxSilence <= 0 {
			continue
		}
		r.lastBeat.Store(int64(r.job.wd.now()))
		if r.flags.has(silent) {
			r.job.wd.locked(r.reconsider)
		}
	}
}

// Exempt lifts every limit from the run in ctx, which has turned out to be a long-lived stream, and
// detaches it. Outside a run it does nothing.
func Exempt(ctx context.Context) {
	Detach(ctx)
	if r, _ := scopeOf(ctx); r != nil && !r.flags.set(exempt) && r.shard.hasNoticed(r) {
		r.job.wd.locked(r.reconsider)
	}
}

// Detach says that the run in ctx is a stream, which Shutdown does not wait for. Its limits still
// apply. Outside a run it does nothing.
func Detach(ctx context.Context) {
	if r, _ := scopeOf(ctx); r != nil {
		r.flags.set(detached)
	}
}
