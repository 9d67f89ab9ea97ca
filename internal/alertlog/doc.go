// Package alertlog finds a watchdog's alerts among the other lines of a log, in any encoding, and
// gives each as its flat fields. Of this module, it imports only logtext, lex and words.
package alertlog
