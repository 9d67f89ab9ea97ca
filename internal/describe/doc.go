// Package describe lays out a finding as labelled rows, the same in an alert and in a report.
// Of this module, it imports only stackdump, diagnose, funcname and words.
package describe
