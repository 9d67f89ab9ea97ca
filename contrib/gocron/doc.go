// Package gocronwatch watches the jobs of github.com/go-co-op/gocron/v2. [Wrap] the scheduler and
// add jobs with [Scheduler.Watch]: each becomes a watchdog job with gocron's name and timetable, so
// a run that hangs is diagnosed and a due run that does not start is reported.
//
// A run that gocron's elector or locker gives to another replica, or that a listener skips, is not
// missed. The package takes none of gocron's monitors or listeners for itself.
//
// It imports only gocron, its uuid package and stuckdump's own packages.
package gocronwatch
