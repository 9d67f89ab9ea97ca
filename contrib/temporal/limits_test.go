package temporalwatch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/stuckdump/stuckdump/watchdog"
)

func TestOnlyTemporalsOwnLimitsImplyCancel(t *testing.T) {
	const deadline, silence = 58 * time.Second, 9500 * time.Millisecond
	for name, c := range map[string]struct {
		heartbeat time.Duration
		spec      watchdog.Spec
		want      watchdog.Spec
	}{
		"no spec":             {0, watchdog.Spec{}, watchdog.Spec{Deadline: deadline, Cancel: true}},
		"a heartbeat timeout": {10 * time.Second, watchdog.Spec{}, watchdog.Spec{Deadline: deadline, MaxSilence: silence, Cancel: true}},
		"a later deadline":    {0, watchdog.Spec{Deadline: time.Hour}, watchdog.Spec{Deadline: deadline, Cancel: true}},
		"an earlier deadline": {0, watchdog.Spec{Deadline: time.Second}, watchdog.Spec{Deadline: time.Second}},
		"the spec's silence":  {0, watchdog.Spec{MaxSilence: time.Second}, watchdog.Spec{Deadline: deadline, MaxSilence: time.Second}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if got := within(ctx, &activity.Info{HeartbeatTimeout: c.heartbeat}, c.spec); got != c.want {
				t.Errorf("%s: got %+v, want %+v", name, got, c.want)
			}
		})
	}
}
