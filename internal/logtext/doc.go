// Package logtext undoes what log systems, shells and editors do to a program's output: compression,
// the prefix and suffix of each line, strings and their escapes, colours, and long lines split into records.
//
// It does not know what it is looking for. A [Scanner] offers each line to a [Finder], for dumps or for
// alerts, and takes off one encoding after another until the Finder can read it. Each level of nesting is a
// layer. A layer remembers the format of a line in which something was found, and from then on takes that
// format off many lines at a time, with no search.
package logtext
