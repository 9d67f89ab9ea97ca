// Package cronwatch watches the jobs of github.com/robfig/cron/v3. Replace cron.New with [New]:
// each entry becomes a watchdog job with the entry's own schedule and time zone, so a run that
// hangs is diagnosed and a due run that does not start is reported.
//
// It imports only cron and stuckdump's own packages.
package cronwatch
