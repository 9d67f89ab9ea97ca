package temporalwatch

import (
	"context"
	"errors"
	"log/slog"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"github.com/stuckdump/stuckdump/contrib/internal/engine"
	"github.com/stuckdump/stuckdump/watchdog"
)

// sessionActivity is the SDK's own. It lasts as long as a session, and heartbeats past interceptors.
const sessionActivity = "internalSessionCreationActivity"

// An Interceptor makes each activity attempt a run of a watchdog job named after the activity's type.
type Interceptor struct {
	interceptor.WorkerInterceptorBase
	wd        *watchdog.Watchdog
	spec      watchdog.Spec
	overrides map[string]watchdog.Spec
}

// NewInterceptor returns an interceptor for worker.Options that watches every activity under spec.
//
// The zero Spec is enough: Temporal's own timeouts are the limits. A spec that states an earlier
// limit needs Cancel for the diagnosis to reach Temporal. Temporal does the retrying, so
// Spec.Retries is ignored.
func NewInterceptor(wd *watchdog.Watchdog, spec watchdog.Spec) *Interceptor {
	return &Interceptor{wd: wd, spec: spec, overrides: map[string]watchdog.Spec{}}
}

// Override gives one activity type a spec of its own, and returns i. Call it before the worker starts.
func (i *Interceptor) Override(activityType string, spec watchdog.Spec) *Interceptor {
	i.overrides[activityType] = spec
	return i
}

// InterceptActivity implements [interceptor.WorkerInterceptor].
func (i *Interceptor) InterceptActivity(ctx context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	a := &attempt{watcher: i, lifetime: ctx}
	a.Next = next
	return a
}

// An attempt intercepts one execution of an activity.
type attempt struct {
	interceptor.ActivityInboundInterceptorBase
	watcher *Interceptor
	expiry  expiry
	// lifetime is the activity's context, which the watchdog's cancel does not end.
	lifetime context.Context
}

func (a *attempt) Init(outbound interceptor.ActivityOutboundInterceptor) error {
	beats := &heartbeats{attempt: a}
	beats.Next = outbound
	return a.Next.Init(beats)
}

func (a *attempt) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	name := info.ActivityType.Name
	if name == sessionActivity {
		return a.Next.ExecuteActivity(ctx, in)
	}
	spec, ok := a.watcher.overrides[name]
	if !ok {
		spec = a.watcher.spec
	}
	spec.Retries = 0
	ctx = watchdog.WithAttrs(ctx, slog.String("workflow_id", info.WorkflowExecution.ID),
		slog.String("activity_id", info.ActivityID), slog.Int("attempt", int(info.Attempt)))
	a.expiry.beat()

	var result any
	var own error
	err := a.watcher.wd.Job(name, spec).RunAs(ctx, within(ctx, &info, spec), func(ctx context.Context) error {
		if !info.IsLocalActivity {
			defer a.expiry.failIfStillThere(ctx, &info)()
		}
		result, own = a.Next.ExecuteActivity(ctx, in)
		if errors.Is(own, activity.ErrResultPending) {
			return nil // the run has done its part
		}
		return own
	})
	switch {
	case err == nil:
		return result, own
	case own != nil && errors.Is(err, watchdog.ErrStuck):
		return result, withDiagnosis(own, err)
	}
	return result, err
}

// within returns spec with its limits just inside Temporal's.
func within(ctx context.Context, info *activity.Info, spec watchdog.Spec) watchdog.Spec {
	// A healthy activity may come close to its heartbeat timeout again and again, so take less of that.
	deadline, silence := engine.Limit(ctx), info.HeartbeatTimeout-engine.Lead(info.HeartbeatTimeout)/2
	spec.Deadline, spec.MaxSilence = engine.Earliest(spec.Deadline, deadline), engine.Earliest(spec.MaxSilence, silence)
	// An attempt is lost at Temporal's limits anyway. At an earlier one, it is for the spec to say.
	spec.Cancel = spec.Cancel || max(spec.Deadline, 0) == deadline && max(spec.MaxSilence, 0) == silence
	return spec
}

type heartbeats struct {
	interceptor.ActivityOutboundInterceptorBase
	attempt *attempt
}

func (h *heartbeats) RecordHeartbeat(ctx context.Context, details ...any) {
	watchdog.Heartbeat(ctx)
	h.attempt.expiry.beat()
	// The SDK sends a heartbeat under its context, often later. One that the watchdog's cancel
	// stopped would let Temporal time the attempt out before it has the diagnosis.
	h.Next.RecordHeartbeat(withValues{h.attempt.lifetime, ctx}, details...)
}

// withValues is one context's lifetime with another's values.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any { return c.values.Value(key) }
