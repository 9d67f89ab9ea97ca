package watchdog

import (
	"context"
	"fmt"
	"runtime"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/internal/redact"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

// maxPanicDepth is how many frames of a panicking goroutine are read.
const maxPanicDepth = 128

// RunAndLog is Run for a scheduler that has nobody to return an error to: it is logged as a failed event.
func (j *Job) RunAndLog(ctx context.Context, fn func(context.Context) error) {
	spec := j.spec.Load()
	j.runAndLog(ctx, spec, spec.limitUnder(ctx), fn)
}

func (j *Job) runAndLog(ctx context.Context, spec *Spec, lim limit, fn func(context.Context) error) {
	r, err := j.run(ctx, spec, lim, fn)
	stopping := matches(err, context.Canceled) && ctx.Err() != nil
	if refused := r == nil; err == nil || refused || stopping || j.wd.closed.Load() && matches(err, ErrClosed) {
		return
	}
	// A run nested in this one has had its own alert.
	secondary := matches(err, ErrStuck) || matches(err, ErrShed)
	r.reportFailure(report.Event{Outcome: report.Errored, Secondary: secondary, Error: redact.Error(err)})
}

// reportFailure reports a run that has finished: in the incident of its overrun if it had one.
func (r *run) reportFailure(e report.Event) (inc *incident.Incident) {
	wd := r.job.wd
	wd.locked(func(now instant) {
		e.Type, e.Summary = report.Failed, fmt.Sprintf("job %q failed", r.job.name)
		if inc = r.reportedIn(); inc.Open() {
			e.Secondary = true
			inc.Report(r.event(e, now))
			return
		}
		if e.Outcome == report.Panicked {
			inc = wd.incidents.Failure(r.job.name, e.Finding, wd.lockedAt)
		} else {
			inc = wd.incidents.Error(r.job.name, wd.lockedAt)
		}
		inc.Fail(r.event(e, now))
		r.job.unwell.Store(true)
	})
	return inc
}

// trouble is how a run went wrong: the incident that it was reported in, and where it panicked.
// Either may be nil. A panic's value is never looked at.
type trouble struct {
	incident *incident.Incident
	panic    *diagnose.Finding
}

// unwind ends a run whose function did not return, from a deferred call that lets the panic or the Goexit go on.
func (r *run) unwind() {
	stack := panickingStack()
	if stack == nil {
		_ = r.finish(report.Errored, nil)
		return
	}
	p := trouble{panic: diagnosis.Panic(r.job.name, capture.MainModule(), stack)}
	nested := r.readNotes().nestedPanic
	_ = r.finish(report.Panicked, nil)
	if nested.panic != nil && nested.panic.Site == p.panic.Site {
		p.incident = nested.incident // It has passed through that run, and was reported there.
	} else {
		p.incident = r.reportFailure(report.Event{Outcome: report.Panicked, Finding: p.panic})
		r.job.wd.outbox.Flush(alertWait) // The process may be about to die.
	}
	if r.outer != nil {
		r.outer.note(func(notes *runNotes) { notes.nestedPanic = p })
	}
	if s := r.job.scheduled.Load(); s != nil {
		s.ended(r, p)
	}
}

// panickingStack returns the calls of the innermost run that led to the panic under way, or nil for a Goexit.
func panickingStack() *stackdump.Stack {
	pcs := make([]uintptr, maxPanicDepth)
	callers := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	var stack *stackdump.Stack
	for more := true; more; {
		var frame runtime.Frame
		frame, more = callers.Next()
		switch {
		case frame.Function == "runtime.gopanic":
			stack = &stackdump.Stack{} // An earlier panic, which a deferred call raised again, is further out.
		case stack == nil && frame.Function == "runtime.Goexit":
			return nil
		case stack != nil:
			stack.Frames = append(stack.Frames, dumpops.NewFrame(frame.Function, frame.File, frame.Line))
			more = more && frame.Function != diagnosis.RunFunc
		}
	}
	return stack
}
