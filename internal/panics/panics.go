// Package panics keeps a panic in a user's callback, or in the watchdog's own work, from crashing the host.
// It imports only the standard library.
package panics

import "fmt"

// Catch calls f, and returns its panic as an error.
func Catch(f func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	f()
	return nil
}

// CatchError is Catch for a function that has an error of its own.
func CatchError(f func() error) (err error) {
	if panicked := Catch(func() { err = f() }); panicked != nil {
		return panicked
	}
	return err
}
