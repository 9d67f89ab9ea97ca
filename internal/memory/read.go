package memory

import (
	"context"
	"errors"

	"github.com/stuckdump/stuckdump/stackdump"
)

// ErrExited is the error for a process that has ended, or has started another program.
var ErrExited = errors.New("it has exited, or started another program: if it was restarted, try its new id")

// Read opens a process and dumps it once.
func Read(ctx context.Context, pid int) (*stackdump.Dump, error) {
	p, err := Open(pid)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	return p.Read(ctx)
}
