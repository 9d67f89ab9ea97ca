// Package stackdump says what the goroutines of a Go process are doing.
//
// It has one model, [Dump], for every kind of evidence: tracebacks (debug=2, panics, SIGQUIT),
// debug=1 text and the proto profile. [Parse] reads them however a log system, shell or editor
// has wrapped them.
//
// A dump is untrusted input. The package reads no file that a dump names, refuses input past its
// limits, and records in [Dump.Losses] whatever it could not read.
//
// Of this module it imports only internal/logtext, internal/funcname, internal/lex and internal/words.
package stackdump
