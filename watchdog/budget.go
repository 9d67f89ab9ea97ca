package watchdog

import (
	"time"

	"github.com/stuckdump/stuckdump/internal/capture"
)

// Captures take at most a tenth of one CPU, with room for collecting their garbage. Full dumps stop
// the process for at most a twentieth of the time, and previews take a fiftieth. Each may burst first.
const (
	cpuFactor, cpuBurst         = 12, 1600 * time.Millisecond
	pauseFactor, pauseBursts    = 20, 10
	previewFactor, previewBurst = 50, 5 * time.Second
	minPreviewCharge            = 500 * time.Millisecond
)

// A budget bounds what captures cost the host.
type budget struct{ cpu, pauses, previews limiter }

func newBudget(pauseBudget time.Duration) budget {
	return budget{
		cpu:      limiter{burst: cpuFactor * cpuBurst},
		pauses:   limiter{burst: pauseFactor * pauseBursts * min(pauseBudget, time.Minute)},
		previews: limiter{burst: previewBurst},
	}
}

func (b *budget) charge(spent capture.Result, onlyPreviews bool, now instant) {
	b.cpu.charge(now, cpuFactor*spent.CPU)
	b.pauses.charge(now, pauseFactor*spent.Pause)
	if onlyPreviews {
		b.previews.charge(now, max(previewFactor*spent.CPU, minPreviewCharge))
	}
}

// A limiter bounds the share of time that some work takes, while allowing a burst of it.
type limiter struct {
	burst  time.Duration
	paidAt instant
}

func (l *limiter) readyAt() instant { return l.paidAt.add(-l.burst) }

// isLow reports whether a quarter of the burst has been used.
func (l *limiter) isLow(now instant) bool { return l.paidAt.sub(now) >= l.burst/4 }

// charge books a debt of d, which the passing of time pays off.
func (l *limiter) charge(now instant, d time.Duration) { l.paidAt = max(l.paidAt, now).add(d) }

// A backoff spaces out the captures for a job with many overdue runs, so that each serves many.
type backoff struct {
	notBefore instant
	gap       time.Duration
}

func (b *backoff) captured(many bool, now instant) {
	const shortest, longest = 25 * time.Millisecond, 400 * time.Millisecond
	if !many || now.sub(b.notBefore) > time.Second {
		b.gap = 0
	}
	b.gap = min(max(4*b.gap, shortest), longest)
	b.notBefore = now.add(b.gap)
}
