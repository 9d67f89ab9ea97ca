// Package rules has the tables of what is known of each library's waits: their kind, whether they
// are meant to end, who shares their connection, and their fix. A [Table] picks the row for a stack.
//
// It works on the names of functions alone, and imports only the kinds and protocols of diagnose.
package rules
