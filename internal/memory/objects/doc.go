// Package objects finds what a goroutine waits on, who is on the other end, and what is particular
// to the call: its timeout, its context and its connection. Held locks are the business of package locks.
//
// An Inspector describes one goroutine at a time (await.go, timeout.go, context.go, connection.go),
// and searches all of them for the other ends of some waits (search.go, reach.go, libraries.go, unreachable.go). The
// memory changes as it is read, so every walk is bounded, and what does not fit is left unknown.
//
// Of this module it imports only stackdump and packages under internal/memory.
package objects
