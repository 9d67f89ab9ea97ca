// Package watch polls processes and endpoints from outside, and reports what becomes
// stuck and what is over as a watchdog would. It makes no diagnosis and writes no alert itself: it
// imports diagnose for the one and incident for the other.
package watch
