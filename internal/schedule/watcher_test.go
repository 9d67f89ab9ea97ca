package schedule

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type minutely struct{}

func (minutely) Next(t time.Time) time.Time { return t.Truncate(time.Minute).Add(time.Minute) }

// The rest of the package is tested through the watchdog, which cannot make this timer late.
func TestASchedulerThatWasFrozenWithTheWatcherIsNotLate(t *testing.T) {
	const limit = 70 * time.Second
	for name, c := range map[string]struct {
		thaw, start time.Duration
		late        bool
	}{
		"no freeze":                      {limit, limit + time.Millisecond, true},
		"a thaw just after the limit":    {limit + 100*time.Millisecond, limit + 110*time.Millisecond, false},
		"a skip to the next due time":    {10*time.Minute + time.Second, 11 * time.Minute, false},
		"a scheduler that does not wake": {10*time.Minute + time.Second, 12 * time.Minute, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			var phases []Phase
			w := NewWatcher(time.Now, func(s State) {
				mu.Lock()
				defer mu.Unlock()
				phases = append(phases, s.Phase)
			}, func(err error) { t.Error(err) })
			defer w.Stop()
			w.Follow(Plan{minutely{}, 10 * time.Second})
			w.timer.Reset(c.thaw)
			time.Sleep(c.start)
			w.Started()
			time.Sleep(time.Second)
			synctest.Wait()
			if slices.Contains(phases, Late) != c.late {
				t.Errorf("%s: phases %v", name, phases)
			}
		})
	}
}

type scheduleFunc func(time.Time) time.Time

func (f scheduleFunc) Next(t time.Time) time.Time { return f(t) }

func TestAComparisonEndsThoughRunsStartFasterThanItIsMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewWatcher(time.Now, func(State) {}, func(err error) { t.Error(err) })
		defer w.Stop()
		calls := 0
		w.Follow(Plan{scheduleFunc(func(t time.Time) time.Time {
			if calls++; calls < 100 {
				w.Started()
			}
			return minutely{}.Next(t)
		}), time.Minute})
		if calls > 2 {
			t.Errorf("%d calls of Next", calls)
		}
	})
}
