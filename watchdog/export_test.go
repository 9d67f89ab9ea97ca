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

// Oversleep keeps the monitor from waking before d has passed, as a busy or frozen host does.
func (wd *Watchdog) Oversleep(d time.Duration) { wd.alarm.timer.Reset(d) }

// Oversleep does the same to the job's calendar.
func (j *Job) Oversleep(d time.Duration) { j.calendar.Load().timer.Reset(d) }
