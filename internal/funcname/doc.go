// Package funcname reads the symbols of Go functions.
package funcname
