// Package memory reads the goroutines of a Go process, this one or another, out of its memory,
// without stopping, signalling or writing to it. It needs Linux on amd64 or arm64, and refuses elsewhere.
//
// Everything comes from the process's memory, so it does not matter what has become of its binary.
// The packages below do the reading: space copies bytes, symtab knows the functions and proc the
// goroutines; objects and locks find their facts. This one decides which goroutines to read: all
// (snapshot.go), those linked to a few (follow.go) or those that have run (update.go). It then makes a
// dump of them (dump.go).
//
// Of the rest of this module it imports only stackdump and internal/kernel.
package memory
