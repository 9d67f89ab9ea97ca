package watchdog

import (
	"math"
	"time"
)

// An instant is monotonic time since the watchdog was made, so no step of the wall clock moves it.
type instant int64

const never instant = math.MaxInt64

// add saturates, so that a huge limit is no limit rather than one in the past.
func (t instant) add(d time.Duration) instant {
	if d > 0 && t > never-instant(d) {
		return never
	}
	return t + instant(d)
}

func (t instant) sub(u instant) time.Duration { return time.Duration(t - u) }

type clock struct {
	epoch time.Time
	wall  func() time.Time
}

// now is never zero, which is left to mean "not yet".
func (c *clock) now() instant { return instant(time.Since(c.epoch)) + 1 }

func (c *clock) instantOf(t time.Time) instant { return instant(t.Sub(c.epoch)) + 1 }
