// Package logfield turns values into the flat, bounded fields of a log entry, and back.
// Of this module, it imports only stackdump, diagnose, describe and words.
package logfield
