// Package attach reads the goroutines of another Go process out of its memory, without stopping,
// signalling or writing to it. It needs Linux on amd64, and refuses elsewhere.
//
// Of this module it imports only stackdump and internal/sockets.
package attach
