// Package dumpops has the operations on a [stackdump.Dump] that its sources and the diagnosis share:
// making a frame, fingerprinting a sample, and adding what a second profile of the same process says.
package dumpops
