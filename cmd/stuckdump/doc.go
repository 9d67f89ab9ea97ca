// Stuckdump says what a Go program is stuck on, from its pprof endpoint, a saved dump or its process id.
//
//	stuckdump [flags] SOURCE...
//	stuckdump [flags] --pid PID
//
// It exits with 0 if nothing is stuck, 1 if something is, and 2 on an error. See stuckdump --help.
//
// This package has the flags, the terminal and the exit status. internal/inspect reads sources once,
// internal/watch keeps reading them, and internal/render writes the report.
package main
