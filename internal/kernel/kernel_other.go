//go:build !linux

package kernel

import (
	"context"
	"fmt"
	"runtime"

	"github.com/stuckdump/stuckdump/stackdump"
)

// Observe calls capture. Socket facts need Linux.
func Observe(capture func() (*stackdump.Dump, error)) (*stackdump.Dump, error) {
	return capture()
}

// Sockets returns none, because it needs Linux.
func Sockets(int, []int) []stackdump.Socket { return nil }

// Reset refuses, because it needs Linux.
func Reset(stackdump.Socket) error {
	return fmt.Errorf("resetting a connection needs Linux, and this is %s: set a deadline on the connection instead", runtime.GOOS)
}

// Program returns nil, because it needs Linux.
func Program(int) *stackdump.Program { return nil }

// Named refuses, because it needs Linux.
func Named(string) ([]int, error) {
	return nil, fmt.Errorf("finding a process by its name needs Linux, and this is %s: use its pprof endpoint or a saved dump", runtime.GOOS)
}

// Resources names none, because it needs Linux.
func Resources(int, ReadFunc, []Wait) {}

// FindOwners names none, because it needs Linux.
func FindOwners(context.Context, int, *stackdump.Dump) {}
