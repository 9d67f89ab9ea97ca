// Package locks finds the sync locks that a goroutine holds. The runtime does not record them, but
// the code does: a function that has taken a lock keeps its address at hand, in order to unlock it.
//
// Package flow follows a function's code to the pc of a frame, with one path for each way in which
// locks were taken and given up (analysis.go). It goes into the few callees that leave locks other
// than they found them (summary.go). What holds at one pc is cached as a site. The words of a
// goroutine's stack then tell which paths are possible and what their addresses are, and a lock is
// held if it is so on all of them (hold.go, defer.go).
//
// The result is a claim about code. Confirm and DropDisputed check it against the locks themselves.
//
// Of this module it imports only stackdump and packages under internal/memory.
package locks
