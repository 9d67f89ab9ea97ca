package temporalwatch

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/api/workflowservicemock/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/stuckdump/stuckdump/contrib/internal/engine"
	"github.com/stuckdump/stuckdump/watchdog"
)

// withDiagnosis returns an error with the text of diagnosed and the meaning of own, the activity's
// error. Temporal takes the type and whether to retry from the outermost error alone.
func withDiagnosis(own, diagnosed error) error {
	app, isApp := own.(*temporal.ApplicationError) //nolint:errorlint // the SDK does not unwrap here either
	if !isApp {
		errType := temporal.GetDefaultFailureConverter().ErrorToFailure(own).GetApplicationFailureInfo().GetType()
		return temporal.NewApplicationErrorWithCause(diagnosed.Error(), errType, own)
	}
	if app.HasDetails() {
		return own // details cannot be copied, and the workflow may need them
	}
	return temporal.NewApplicationErrorWithOptions(diagnosed.Error(), app.Type(), temporal.ApplicationErrorOptions{
		NonRetryable:   app.NonRetryable(),
		NextRetryDelay: app.NextRetryDelay(),
		Category:       app.Category(),
		Cause:          own,
	})
}

// An expiry knows when Temporal will time an attempt out.
type expiry struct {
	lastBeat atomic.Pointer[time.Time]
}

func (e *expiry) beat() { e.lastBeat.Store(new(time.Now())) }

// untilLastCall returns how long a failure can wait and still reach Temporal in time.
func (e *expiry) untilLastCall(info *activity.Info) time.Duration {
	wait := time.Until(info.Deadline) - engine.Lead(info.Deadline.Sub(info.StartedTime))/2
	if timeout := info.HeartbeatTimeout; timeout > 0 {
		wait = min(wait, timeout-time.Since(*e.lastBeat.Load())-engine.Lead(timeout)/4)
	}
	return wait
}

// failIfStillThere covers an activity that ignores the watchdog's cancel of ctx. It fails the attempt
// with the diagnosis at the last moment, so that the retry overlaps it no more than after a timeout.
// The caller calls returned when the activity has.
func (e *expiry) failIfStillThere(ctx context.Context, info *activity.Info) (returned func()) {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		diagnosis := context.Cause(ctx)
		if !errors.Is(diagnosis, watchdog.ErrStuck) {
			return
		}
		for wait := e.untilLastCall(info); wait > 0; wait = e.untilLastCall(info) {
			select {
			case <-done:
				return
			case <-time.After(wait):
			}
		}
		select {
		case <-done:
		default:
			fail(ctx, info, diagnosis)
		}
	})
	return func() {
		stop()
		close(done)
	}
}

func fail(ctx context.Context, info *activity.Info, diagnosis error) {
	c := activity.GetClient(ctx)
	// The SDK's test environment has a mock for a server, which ends the process on an unexpected call.
	if _, mock := c.WorkflowService().(*workflowservicemock.MockWorkflowServiceClient); mock {
		return
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), info.Deadline)
	defer cancel()
	options := client.CompleteActivityOptions{
		TaskToken:                 info.TaskToken,
		Err:                       temporal.NewApplicationError(diagnosis.Error(), ""),
		Namespace:                 info.Namespace,
		WorkflowID:                info.WorkflowExecution.ID,
		ActivityType:              info.ActivityType.Name,
		TaskQueue:                 info.TaskQueue,
		NexusSerializationContext: info.NexusSerializationContext,
	}
	if info.WorkflowType != nil {
		options.WorkflowType = info.WorkflowType.Name
	}
	if err := c.CompleteActivityWithOptions(ctx, options); err != nil {
		activity.GetLogger(ctx).Warn("Could not send Temporal the diagnosis of a stuck activity.", "Error", err)
	}
}
