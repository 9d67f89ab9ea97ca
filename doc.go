// Package stuckdump diagnoses a goroutine dump, as the stuckdump command does.
// To protect a job, import [github.com/stuckdump/stuckdump/watchdog].
package stuckdump
