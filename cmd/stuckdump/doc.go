// Stuckdump says what a Go program is stuck on, from its pprof endpoint, a saved dump or its process id.
//
//	stuckdump [flags] SOURCE...
//	stuckdump [flags] --pid PID
//
// It exits with 0 if nothing is stuck, 1 if something is, and 2 on an error. See stuckdump --help.
//
// The command only drives the pipeline of stackdump, diagnose and report. It may import any package
// of this module.
package main
