// Package classify says what follows from one stack alone: how the goroutine is parked, whose code
// each frame is, which frame is the site, and which rule describes the wait.
//
// It imports only stackdump, diagnose and rules.
package classify
