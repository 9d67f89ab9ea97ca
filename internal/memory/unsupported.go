//go:build !(linux && (amd64 || arm64))

package memory

import (
	"context"
	"fmt"
	"runtime"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

var errUnsupported = fmt.Errorf("needs Linux on amd64 or arm64, and this is %s/%s", runtime.GOOS, runtime.GOARCH)

// A Process cannot be opened here.
type Process struct{}

// Open refuses.
func Open(int) (*Process, error) {
	return nil, fmt.Errorf("reading a process %w: %s", errUnsupported, proc.OtherWays)
}

// Close does nothing.
func (*Process) Close() {}

// Read refuses.
func (*Process) Read(context.Context) (*stackdump.Dump, error) { return nil, errUnsupported }

// Update refuses.
func (*Process) Update(context.Context) (*stackdump.Dump, error) { return nil, errUnsupported }

// CheckSelf returns why this process cannot read itself.
func CheckSelf() error { return fmt.Errorf("that %w", errUnsupported) }

// Current returns zero.
func Current() Goroutine { return Goroutine{} }

// Status returns zero.
func (Goroutine) Status() Status { return Status{} }

// ReadSelf refuses.
func ReadSelf(context.Context, []Goroutine, Scope, func(*stackdump.Dump) bool) error {
	return CheckSelf()
}

// Stacks refuses.
func Stacks([]Goroutine) (*stackdump.Dump, error) { return nil, CheckSelf() }

// DigestStacks refuses.
func DigestStacks(context.Context, []Goroutine) (map[uint64]uint64, error) { return nil, CheckSelf() }
