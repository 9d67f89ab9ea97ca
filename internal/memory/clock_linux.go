//go:build amd64 || arm64

package memory

import (
	"time"

	"golang.org/x/sys/unix"
)

// monotonic is the clock that runtime.nanotime reads. Package time would give a testing/synctest bubble's.
type monotonic struct{}

func (monotonic) Now() time.Duration { return readClock(unix.CLOCK_MONOTONIC) }

func (monotonic) Sleep(d time.Duration) {
	length := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&length, nil) // a signal only makes it shorter
}

func processCPU() time.Duration { return readClock(unix.CLOCK_PROCESS_CPUTIME_ID) }

func readClock(id int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(id, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}
