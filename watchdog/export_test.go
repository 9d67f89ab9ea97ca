package watchdog

import (
	"context"
	"errors"
	"time"

	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/stackdump"
)

const MaxJobs = maxJobs

// SetCapture, ForbidStacks, SetWallClock and ForbidMemory must be called before any job runs.

func (wd *Watchdog) SetCapture(take func(capture.Request) capture.Result) {
	wd.captures.take = func(_ context.Context, request capture.Request) capture.Result { return take(request) }
}

// ForbidStacks leaves a run that no capture reaches with no diagnosis.
func (wd *Watchdog) ForbidStacks() {
	wd.captures.readStacks = func([]capture.Goroutine) (*stackdump.Dump, error) { return nil, errors.ErrUnsupported }
}

func (wd *Watchdog) SetWallClock(now func() time.Time) { wd.wall = now }

func (wd *Watchdog) ForbidMemory() {
	wd.noMemory = errors.ErrUnsupported
	wd.SetCapture(func(request capture.Request) capture.Result {
		dump, err := capture.Profile()
		if err == nil {
			dump, err = capture.Traceback(dump, request.PauseBudget)
		}
		if err == nil {
			request.Answer(dump)
		}
		return capture.Result{Dump: dump, Err: err}
	})
}

// Oversleep keeps the monitor from waking before d has passed, as a busy or frozen host does.
func (wd *Watchdog) Oversleep(d time.Duration) { wd.monitor.timer.Reset(d) }

// IsProxied reports whether the run that ctx is has joined its parent through a proxy.
func IsProxied(ctx context.Context) bool { return ctx.(*run).proxy != nil }
