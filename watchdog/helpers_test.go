package watchdog_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type work = func(context.Context) error

// A rig is a watchdog whose events are recorded.
type rig struct {
	*watchdog.Watchdog
	*watchtest.Events
	// release frees every hang when it is closed.
	release chan struct{}
}

func newRig(t *testing.T, config watchdog.Config) *rig {
	wd, events := watchtest.NewWith(t, config)
	r := &rig{wd, events, make(chan struct{})}
	t.Cleanup(r.free)
	return r
}

// inBubble runs a test on synctest's clock.
func inBubble(t *testing.T, config watchdog.Config, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, config)) })
}

// everyWay runs a test with each source of stacks.
func everyWay(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("memory", func(t *testing.T) { inBubble(t, watchdog.Config{}, test) })
	t.Run("traceback", func(t *testing.T) {
		inBubble(t, watchdog.Config{PauseBudget: time.Minute}, func(t *testing.T, r *rig) {
			r.ForbidMemory()
			test(t, r)
		})
	})
	t.Run("profile", func(t *testing.T) { inBubble(t, watchdog.Config{PauseBudget: -1}, test) })
}

func needMemory(t *testing.T) {
	if capture.Check() != nil {
		t.Skip("this process cannot read its own memory")
	}
}

// delayCapture calls before ahead of each capture.
func (r *rig) delayCapture(before func()) {
	r.SetCapture(func(request capture.Request) capture.Result {
		before()
		return capture.Take(context.Background(), request)
	})
}

func (r *rig) free() {
	select {
	case <-r.release:
	default:
		close(r.release)
	}
	time.Sleep(time.Millisecond)
}

// hang ignores its context.
func (r *rig) hang(context.Context) error {
	<-r.release
	return nil
}

func awaitCancel(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func succeed(context.Context) error { return nil }

func sleepFor(d time.Duration) work {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

// start runs a job in the background.
func start(job *watchdog.Job, fn work) <-chan error {
	result := make(chan error, 1)
	go func() { result <- job.Run(context.Background(), fn) }()
	return result
}

// pass lets time go by in a bubble, and everything settle.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func expectCause(t *testing.T, event report.Event, kind diagnose.Kind, site string) {
	t.Helper()
	if f := event.Finding; f == nil || f.Kind != kind || !strings.Contains(f.Site.Func, site) {
		t.Errorf("want %s at %s, got %s", kind, site, event.Summary)
	}
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

type sinkFunc func(report.Event) error

func (f sinkFunc) Emit(event report.Event) error { return f(event) }
