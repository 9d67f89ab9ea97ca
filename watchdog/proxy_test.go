package watchdog_test

import (
	"context"
	"io"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

// runProxied runs the job under parent until a run has a proxy, and gives that run to fn.
func runProxied(parent context.Context, t *testing.T, job *watchdog.Job, fn func(context.Context)) {
	t.Helper()
	proxied := false
	for runs := 0; !proxied; runs++ {
		if runs == 100_000 {
			t.Fatal("no run had a proxy")
		}
		_ = job.Run(parent, func(ctx context.Context) error {
			if proxied = watchdog.IsProxied(ctx); proxied {
				fn(ctx)
			}
			ctx.Done()
			return nil
		})
	}
}

// children counts the contexts that one made by WithCancel would cancel.
func children(ctx context.Context) int {
	return reflect.ValueOf(ctx).Elem().FieldByName("children").Len()
}

func TestACancelPassesThroughAProxyAtOnce(t *testing.T) {
	job := newRig(t, watchdog.Config{}).Job("sync", cancelling)
	parent, cancel := context.WithCancelCause(t.Context())
	runProxied(parent, t, job, func(ctx context.Context) {
		done := ctx.Done()
		child, stop := context.WithTimeout(ctx, time.Hour)
		defer stop()
		stopAfter := context.AfterFunc(ctx, func() {})
		cancel(io.EOF)
		select {
		case <-done:
		default:
			t.Error("Done is still open")
		}
		expectEqual(t, "the child's cause", context.Cause(child), io.EOF)
		expectEqual(t, "AfterFunc could still be stopped", stopAfter(), false)
		expectEqual(t, "the cause", context.Cause(ctx), io.EOF)
	})
	expectEqual(t, "a later run's error", job.Run(parent, awaitCancel), context.Canceled)
}

func TestAProxiedRunHasItsOwnParentsDeadlineAndValues(t *testing.T) {
	type key struct{}
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", watchdog.Spec{Deadline: time.Hour, Cancel: true})
		shared, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		runProxied(context.WithValue(shared, key{}, "first"), t, job, func(context.Context) {})
		runProxied(context.WithValue(shared, key{}, "second"), t, job, func(ctx context.Context) {
			expectEqual(t, "the value", ctx.Value(key{}), any("second"))
			began := time.Now()
			expectEqual(t, "the error", awaitCancel(ctx), context.DeadlineExceeded)
			expectEqual(t, "the wait", time.Since(began), time.Minute)
		})
	})
}

func TestCancellingAProxiedRunLeavesTheOthers(t *testing.T) {
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		parent, cancel := context.WithCancel(t.Context())
		defer cancel()
		var other sync.WaitGroup
		other.Go(func() {
			runProxied(parent, t, r.Job("slow", watchdog.Spec{Deadline: 2 * time.Hour, Cancel: true}), func(ctx context.Context) {
				time.Sleep(time.Hour)
				expectEqual(t, "the other run's error", ctx.Err(), nil)
			})
		})
		runProxied(parent, t, r.Job("sync", cancelling), func(ctx context.Context) { _ = awaitCancel(ctx) })
		other.Wait()
		if f := r.Await(report.Overrun, "sync").Finding; capture.Check() == nil && (f.ContextReached == nil || !*f.ContextReached) {
			t.Errorf("the wait is not said to listen to the run's context: %+v", f)
		}
	})
}

// A recycledContext is one that its framework reuses once the handler has returned.
type recycledContext struct {
	context.Context
	t        *testing.T
	recycled atomic.Bool
}

func (c *recycledContext) live() context.Context {
	if c.recycled.Load() {
		c.t.Error("the context was used after its run")
	}
	return c.Context
}

func (c *recycledContext) Done() <-chan struct{} { return c.live().Done() }
func (c *recycledContext) Err() error            { return c.live().Err() }
func (c *recycledContext) Value(key any) any     { return c.live().Value(key) }

func TestAProxyKeepsNothingOnceRunsStop(t *testing.T) {
	type payload [64]byte
	inBubble(t, watchdog.Config{}, func(t *testing.T, r *rig) {
		job := r.Job("sync", cancelling)
		program, cancel := context.WithCancel(t.Context())
		defer cancel()
		caller := &recycledContext{Context: program, t: t}
		runProxied(caller, t, job, func(context.Context) {})
		caller.recycled.Store(true)
		pass(time.Minute)
		expectEqual(t, "children left in the parent", children(program), 0)

		value := new(payload)
		held := weak.Make(value)
		connection, end := context.WithCancel(context.WithValue(program, payload{}, value))
		runProxied(connection, t, job, func(context.Context) {})
		end()
		pass(time.Minute)
		runtime.GC()
		expectEqual(t, "a value of the ended parent", held.Value(), nil)

		runProxied(program, t, job, func(context.Context) {})
		expectEqual(t, "Shutdown's error", r.Shutdown(t.Context()), nil)
		expectEqual(t, "children left after Shutdown", children(program), 0)
	})
}

func TestARunUnderSharedParentsEndsOnlyWithItsOwn(t *testing.T) {
	job := newRig(t, watchdog.Config{}).Job("sync", watchdog.Spec{Deadline: time.Hour, Cancel: true})
	var groups sync.WaitGroup
	for range 4 {
		groups.Go(func() {
			for range 20 {
				parent, cancel := context.WithCancelCause(t.Context())
				var runs, waiting sync.WaitGroup
				for range 4 {
					waiting.Add(1)
					runs.Go(func() {
						for range 200 {
							expectEqual(t, "a run's error", job.Run(parent, func(ctx context.Context) error { ctx.Done(); return ctx.Err() }), nil)
						}
						_ = job.Run(parent, func(ctx context.Context) error {
							waiting.Done()
							<-ctx.Done()
							expectEqual(t, "the cause", context.Cause(ctx), io.EOF)
							return nil
						})
					})
				}
				waiting.Wait()
				cancel(io.EOF)
				runs.Wait()
			}
		})
	}
	groups.Wait()
}
