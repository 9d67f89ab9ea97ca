package watchdog

import (
	"cmp"
	"errors"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/panics"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// After a reset, net/http resends an idempotent request on each idle connection in turn, and
	// any of them may hang too. So a run that is still in the same call is reset again quickly.
	resendGap = 50 * time.Millisecond
	// A job that dials again for ever looks the same, so that has an end. Connections that have
	// carried answers before, as those of an idle pool have, are counted instead: captures may be slow.
	followFor, maxReusedResets = 2 * time.Second, 300
	// A run that has moved to another call is given a whole Grace there, this many times.
	maxAbortRounds = 3
	// A reset is refused if the connection is in use. It is tried again this many times.
	maxRefusals = 3
	// Data that came just before the proof may be the answer, which the run has yet to read.
	minQuiet = 10 * time.Millisecond
)

var errAnswering = errors.New("its calls are still completing, so it is slow and not hung")

type resetProgress struct {
	rounds, refusals int
	// While the run is resetting, only the wait of the round's first reset may be reset.
	wait   diagnosis.Key
	since  instant
	resets int
}

// startReset resets the connections that a capture has just proven to be the run's own.
// The run cannot report its end until that has been reported.
func (r *run) startReset(req *request) {
	l, wd, owned := r.late, r.job.wd, req.owned
	if l.state == resetting && (req.finding == nil || diagnosis.KeyOf(req.finding) != l.resets.wait) {
		owned = nil
	}
	quiet, advancing := minQuiet, false
	if l.state == awaitingReset {
		quiet, advancing = max(quiet, r.spec.Grace/2), req.finding != nil && req.finding.Advancing
	}
	wd.afterUnlock(func() {
		l.guard.do(func() {
			if !r.hasReturned() {
				done, refusal := resetAll(owned, quiet, advancing)
				wd.locked(func(now instant) { r.afterReset(req, done, refusal, now) })
			}
		})
	})
}

// afterReset enters the next state. refusal is why a connection was not reset, if that is known.
func (r *run) afterReset(req *request, done bool, refusal error, now instant) {
	if r.hasReturned() {
		return
	}
	l, grace := r.late, r.spec.Grace
	progress, soon, answering := &l.resets, min(resendGap, grace), errors.Is(refusal, errAnswering)
	retry := !done && (answering || errors.Is(refusal, kernel.ErrChanged)) && progress.refusals < maxRefusals
	if retry {
		progress.refusals++
	}
	if l.state == resetting {
		switch {
		case done && !progress.exhausted(req, now):
			progress.resets++
			r.enter(resetting, soon, now)
		case retry:
			r.enter(resetting, soon, now)
		case !done && progress.rounds < maxAbortRounds:
			r.enter(awaitingReset, grace, now) // The run has moved on to another call.
		default:
			r.enter(lastGrace, grace, now)
		}
		return
	}
	switch {
	case done:
		r.alarm(report.Event{Type: report.Aborted, Action: "reset"}, false, now)
		progress.rounds++
		progress.wait, progress.since, progress.resets = diagnosis.KeyOf(req.finding), now, 1
		r.enter(resetting, soon, now)
	case retry && answering: // It may have just begun the call that will hang.
		if progress.refusals == 1 {
			r.alarm(report.Event{Type: report.Aborted, Summary: refusal.Error()}, false, now)
		}
		r.enter(awaitingReset, grace, now)
	case retry:
		r.enter(awaitingReset, soon, now)
	case progress.rounds > 0 || answering:
		r.giveUp(now)
	default:
		why := cmp.Or(req.notOwned, req.missing)
		if refusal != nil {
			why = refusal.Error()
		}
		r.alarm(report.Event{Type: report.Aborted, Summary: why}, false, now)
		r.enter(lastGrace, grace, now)
	}
}

func (p *resetProgress) exhausted(req *request, now instant) bool {
	if tcp := req.owned[0].TCP; req.finding.Protocol == diagnose.HTTP && tcp != nil && tcp.BytesReceived > 0 {
		return p.resets >= maxReusedResets
	}
	return now.sub(p.since) > followFor
}

// resetAll spares a connection that has been answering.
func resetAll(owned []stackdump.Socket, quiet time.Duration, advancing bool) (done bool, refusal error) {
	for _, socket := range owned {
		if tcp := socket.TCP; advancing || tcp != nil && tcp.BytesReceived > 0 && tcp.SinceReceived < quiet {
			refusal = errAnswering
		} else if err := panics.CatchError(func() error { return kernel.Reset(socket) }); err != nil {
			refusal = err
		} else {
			done = true
		}
	}
	return done, refusal
}
