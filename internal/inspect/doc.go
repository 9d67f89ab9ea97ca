// Package inspect reads files, endpoints and processes once, and makes one report of them. It is
// the command without its flags and output, so its errors name the flag to try next.
//
// It drives the pipeline, and may import any package of this module but watchdog and render.
package inspect
