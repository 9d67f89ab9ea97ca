package attach

import (
	"context"
	"fmt"

	"github.com/stuckdump/stuckdump/internal/sockets"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Read dumps the goroutines and sockets of a running Go process, as its own traceback would show
// them. A goroutine that is on a CPU is "running" and has no frames. An error is one line that
// gives the cause and the remedy.
func Read(ctx context.Context, pid int) (*stackdump.Dump, error) {
	dump, err := read(ctx, pid)
	if err != nil {
		return nil, fmt.Errorf("reading process %d: %w", pid, err)
	}
	return dump, nil
}

func read(ctx context.Context, pid int) (*stackdump.Dump, error) {
	p, err := openProcess(pid)
	if err != nil {
		return nil, err
	}
	defer p.close()
	return p.read(ctx)
}

func (p *process) read(ctx context.Context) (dump *stackdump.Dump, err error) {
	// A process that is gone reads as nonsense, so that cause comes before any other.
	defer func() {
		if cause := p.verify(); cause != nil {
			dump, err = nil, cause
		}
	}()
	images, err := p.images()
	if err != nil {
		return nil, err
	}
	program, err := findProgram(p, images, p.debugInfo)
	if err != nil {
		return nil, err
	}
	return sockets.Observe(p.pid, func() (*stackdump.Dump, error) { return program.readGoroutines(ctx, p.clock()) })
}
