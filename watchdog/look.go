package watchdog

import (
	"runtime"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

// How long a look waits for its capture before the watchdog goes on without one.
const (
	patience         = 750 * time.Millisecond
	reportPatience   = 2 * time.Second // no cancel is waiting
	shutdownPatience = 650 * time.Millisecond
	longPatience     = 30 * time.Second
	// Looks that run out within this of each other are given up together.
	expirySlack = 50 * time.Millisecond
	// A preview is wanted a tenth of the limit before it, within these bounds, plus what a capture may take.
	minPreviewLead, maxPreviewLead = 50 * time.Millisecond, 300 * time.Millisecond
	// A capture may take this long for each goroutine, through memory and through the profile.
	memoryTimeEach, profileTimeEach = 3 * time.Microsecond, 25 * time.Microsecond
	// Previews fall due on a grid, so that a busy server wakes the inspector once for many.
	previewGrid = 10 * time.Millisecond
)

// Why a look has no finding.
const (
	tooSlow    = "its stack could not be captured in time"
	overBudget = "its stack was not captured, since captures had used up their share of the CPU"
	notFound   = "its goroutine could not be told from the others in the capture"
)

// An urgency says what a look may cost. It is zero for a routine one.
type urgency uint8

const (
	// speculative looks may be at healthy runs, and have a small budget of their own.
	speculative urgency = iota + 1
	// beforeCancel looks allow only a short pause: no cancel can be made while the world is stopped.
	beforeCancel
	// beforeReset looks need a full dump, whatever pauses there have been.
	beforeReset
	// final looks are not given more time.
	final
)

// A look is one need to see a run's stack. One capture serves all that are waiting. It is guarded by wd.mu.
type look struct {
	run *run
	// missed, if set, is the job that the run may be in the way of. The capture chooses the run.
	missed *calendar
	// then is called under wd.mu, unless the run has returned: once when the look is answered, with
	// whatever there is, and for a step again if a diagnosis comes after that.
	then func(*look, instant)

	urgency                   urgency
	askedAt, wantAt, expireAt instant
	answered, isStep          bool

	// The best so far. Only owned may be reset, and notOwned says why it is empty.
	diagnosed
	owned    []stackdump.Socket
	notOwned string
}

func (l *look) isMoot() bool { return l.missed == nil && l.run.hasReturned() }

// askSoon is for a look that an alarm waits for.
func (in *inspector) askSoon(l *look, now instant) {
	wait := reportPatience
	if l.run.spec.Cancel {
		l.urgency, wait = beforeCancel, patience
	}
	in.ask(l, now, max(now, l.run.job.pace.notBefore), now.add(wait))
}

func (in *inspector) askForReset(l *look, now instant) {
	wantAt := now
	if l.run.late.state != resetting {
		wantAt = max(now, l.run.job.pace.notBefore)
	}
	l.urgency = beforeReset
	in.ask(l, now, wantAt, now.add(longPatience))
}

func (in *inspector) askAtLeisure(l *look, now instant) { in.ask(l, now, now, now.add(longPatience)) }

func (in *inspector) askBeforeLimit(l *look, now instant) {
	each := memoryTimeEach
	if in.wd.noMemory != nil {
		each = profileTimeEach
	}
	lead := min(max(l.run.limit.length/10, minPreviewLead), maxPreviewLead) + each*time.Duration(runtime.NumGoroutine())
	limitAt := l.run.limitAt()
	wantAt := limitAt.add(-lead)
	l.urgency = speculative
	in.ask(l, now, wantAt-wantAt%instant(previewGrid), limitAt.add(2*expirySlack))
}

func (in *inspector) askAtShutdown(l *look, now instant) {
	in.work.paidAt = 0 // There is no later.
	l.urgency = final
	in.ask(l, now, now, now.add(shutdownPatience))
}

// A lookPace spaces out the captures for a job whose runs go wrong in crowds, so that each serves many.
type lookPace struct {
	notBefore instant
	gap       time.Duration
}

func (p *lookPace) looked(crowd bool, now instant) {
	const shortest, longest = 25 * time.Millisecond, 400 * time.Millisecond
	if !crowd || now.sub(p.notBefore) > time.Second {
		p.gap = 0
	}
	p.gap = min(max(4*p.gap, shortest), longest)
	p.notBefore = now.add(p.gap)
}
