// Package diagnosis makes findings: [Process] those of a whole process, and [Runs] those of a watchdog's
// runs. [Fold] and [Merge] combine them, and a [Key] says which are stuck in the same way.
//
// All are pure functions of their arguments: the package does no I/O, reads no clock, and leaves the
// work to classify, waitgraph, peer, verdict and explain.
package diagnosis
