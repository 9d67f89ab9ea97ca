package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

func TestThePauseBudgetCoversAllSamples(t *testing.T) {
	const ms = time.Millisecond
	for cost, want := range map[time.Duration][]time.Duration{
		50 * ms:  {50 * ms, 50 * ms, 50 * ms, 50 * ms},
		80 * ms:  {0, 0, 80 * ms, 80 * ms},
		200 * ms: {0, 0, 0, 200 * ms},
		201 * ms: {0, 0, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			o := Options{Samples: 4, Interval: time.Minute, Timeout: time.Second, PauseBudget: 200 * ms}
			start := time.Now()
			var pauses []time.Duration
			_, err := o.sample(t.Context(), func(_ context.Context, budget time.Duration) (*stackdump.Dump, bool, error) {
				dump := new(stackdump.Dump)
				if cost <= budget {
					dump.Pause = cost
				}
				pauses = append(pauses, dump.Pause)
				return dump, true, nil
			})
			if took := time.Since(start); err != nil || !slices.Equal(pauses, want) || took != 3*time.Minute {
				t.Errorf("at %v a dump: paused %v in %v, %v; want %v", cost, pauses, took, err, want)
			}
		})
	}
}

func TestAFullDumpIsNotLostToALaterProfile(t *testing.T) {
	o := Options{Samples: 3, Timeout: time.Hour}
	formats := []stackdump.Format{stackdump.Profile, stackdump.Traceback, stackdump.Profile}
	samples, err := o.sample(t.Context(), func(context.Context, time.Duration) (*stackdump.Dump, bool, error) {
		dump := &stackdump.Dump{Format: formats[0]}
		formats = formats[1:]
		return dump, true, nil
	})
	if err != nil || len(samples) != 2 {
		t.Errorf("got %d samples, %v; want them to end on the second", len(samples), err)
	}
}

func TestADeadProcessTakesOnlyTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Samples: 4, Interval: time.Minute, Timeout: time.Second}
		start := time.Now()
		_, err := o.sample(t.Context(), func(ctx context.Context, _ time.Duration) (*stackdump.Dump, bool, error) {
			<-ctx.Done()
			return nil, true, ctx.Err()
		})
		if took := time.Since(start); !strings.HasPrefix(fmt.Sprint(err), "timed out") || took != o.Timeout {
			t.Errorf("got %v after %v", err, took)
		}
	})
}
