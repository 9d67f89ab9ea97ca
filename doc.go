// Package stuckdump is only the root of the module, and holds its end-to-end tests.
// To protect a job, import github.com/stuckdump/stuckdump/watchdog.
package stuckdump
