//go:build amd64 || arm64

package memory

import (
	"cmp"
	"context"
	"time"

	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

// The full reads among updates take one part in so many of a CPU. They come sooner when a wait for
// a lock has lasted, since only they can name its holder.
const fullReadShare, lockReadShare = 400, 50

// A Process is a running Go program that can be read again and again. It is for one goroutine at a time.
type Process struct {
	remote *remote
	reader *reader
	last   *snapshot
	// readAt and readCost are the time and the CPU of the last full read.
	readAt, readCost time.Duration
}

// Open finds the Go runtime in a process. An error, here and from Read, is one line that gives the
// cause and the remedy, to follow the caller's name for the process.
func Open(pid int) (*Process, error) {
	r, err := openRemote(pid)
	if err != nil {
		return nil, err
	}
	images, err := r.images()
	var program *proc.Program
	if err == nil {
		program, err = proc.Find(r, monotonic{}, images, r.debugInfo)
	}
	// A process that is gone reads as nonsense, so that cause comes before any other.
	if err := cmp.Or(r.verify(), err); err != nil {
		r.close()
		return nil, err
	}
	program.CopiesAhead = true
	return &Process{remote: r, reader: newReader(program, pid)}, nil
}

// Close releases the process.
func (p *Process) Close() { p.remote.close() }

// Read dumps the goroutines, as the process's own traceback would show them, with their facts.
func (p *Process) Read(ctx context.Context) (*stackdump.Dump, error) {
	began, used := monotonic{}.Now(), processCPU()
	defer func() { p.readAt, p.readCost = began, min(monotonic{}.Now()-began, processCPU()-used) }()
	p.reader.WorthWaiting = func(uint64) bool { return true }
	return p.dump(func(s *snapshot) error { return s.readAll(ctx) })
}

// Update is Read for a caller that reads again and again, at a small share of the cost. Of a goroutine that
// has not run since the last call it gives the same facts again, with the timers advanced. Now and
// then it reads everything.
func (p *Process) Update(ctx context.Context) (*stackdump.Dump, error) {
	since := monotonic{}.Now() - p.readAt
	if p.last == nil || since >= fullReadShare*p.readCost || since >= lockReadShare*p.readCost && p.last.lacksHolder() {
		return p.Read(ctx)
	}
	return p.dump(func(s *snapshot) error { return s.update(ctx, p.last) })
}

func (p *Process) dump(read func(*snapshot) error) (*stackdump.Dump, error) {
	defer p.reader.end()
	s, err := p.reader.begin(p.remote.clock())
	if err == nil {
		err = read(s)
	}
	var dump *stackdump.Dump
	if err == nil {
		dump = s.dump()
		if dump.Program = kernel.Program(p.remote.pid); dump.Program != nil {
			dump.Program.GoVersion = p.reader.Version
		}
	}
	if err := cmp.Or(p.remote.verify(), err); err != nil {
		p.last = nil
		return nil, err
	}
	p.last = s
	return dump, nil
}
