// Package proc finds the Go runtime in an address space, and copies and unwinds its goroutines
// while they run. Nothing that is read is trusted.
//
// The steps, a file each: find the Go image among the mappings (image.go) and the runtime's
// variables in it (program.go, locate.go); copy each goroutine and check that it held still
// (visit.go, copy.go); walk its stack (unwind.go), or infer it if it is on a CPU (running.go); and
// name the frames as a traceback would (trace.go).
//
// Of this module it imports only stackdump, space, symtab, values and layout.
package proc
