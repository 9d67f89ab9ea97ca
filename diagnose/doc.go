// Package diagnose defines the result of a diagnosis. A [Finding] says why goroutines wait: on what, at
// which line of the program's own code, behind whom, on which peer, and what to do about it.
//
// A watchdog's events carry findings, and [github.com/stuckdump/stuckdump.Diagnose] makes them from a dump.
package diagnose
