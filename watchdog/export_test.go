package watchdog

import (
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	MaxJobs     = maxJobs
	QueueLength = queueLength
)

// SetCapture and SetWallClock must be called before any job runs.

func (wd *Watchdog) SetCapture(take func() (*stackdump.Dump, error)) { wd.inspector.takeProfile = take }

func (wd *Watchdog) SetWallClock(now func() time.Time) { wd.wall = now }
