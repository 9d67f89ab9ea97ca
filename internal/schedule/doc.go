// Package schedule tells when the due runs of a job do not start. It allows for a clock that is
// stepped, a machine that sleeps and a process that is frozen.
//
// A Schedule is the user's code, and may be slow, block or panic. It is called only on a goroutine of
// the package's own, under no lock, and nobody waits long for it. The package imports only package panics.
package schedule
