package watch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/stuckdump/stuckdump/internal/endpoint"
	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Source is a process id, a program's name or an endpoint. It stands for any number of targets, which may change.
type Source struct {
	name string
	// list returns the ids of the targets that there are now, and open starts to read one.
	list func() ([]int, error)
	open func(id int) (target, error)
	// once is set if no target can follow the first.
	once bool
}

// A target is one run of one program.
type target interface {
	// name tells it from the others of its source, and attrs do so in an alert.
	name() string
	attrs() []slog.Attr
	dump(context.Context) (*stackdump.Dump, error)
	// findOwners adds the facts that cost too much to read at every poll.
	findOwners(context.Context, *stackdump.Dump)
	close()
}

// A goneError says that a target has ended. After any other error it may still be there.
type goneError struct{ error }

// A finalError says that polling again is no use.
type finalError struct{ error }

func sourcesOf(o *inspect.Options) ([]Source, error) {
	var sources []Source
	for _, arg := range o.Args {
		address, ok := inspect.AddressOf(arg)
		if !ok {
			return nil, fmt.Errorf("--watch needs a live process, and %s is no address; give host:port, a URL or --pid", arg)
		}
		name := endpoint.Name(address)
		e, err := endpoint.New(address, o.Access)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		t := &endpointTarget{address: name, endpoint: e, pauses: pauseBudget{limit: o.PauseBudget}}
		sources = append(sources, Source{name: name, list: only(0), open: func(int) (target, error) { return t, nil }})
	}
	for _, pid := range o.PIDs {
		sources = append(sources, Process(pid))
	}
	for _, name := range o.Programs {
		sources = append(sources, program(name, o.PIDs))
	}
	return sources, nil
}

func only(id int) func() ([]int, error) { return func() ([]int, error) { return []int{id}, nil } }

// Process watches one process until it exits.
func Process(pid int) Source {
	return Source{name: inspect.ProcessName(pid), list: only(pid), open: openProcess, once: true}
}

// program watches every process of that name, now and later, but for those that are watched by their ids.
func program(name string, except []int) Source {
	list := func() ([]int, error) {
		pids, err := kernel.Named(name)
		return slices.DeleteFunc(pids, func(pid int) bool { return slices.Contains(except, pid) }), err
	}
	return Source{name: name, list: list, open: openProcess}
}

type process struct {
	pid    int
	memory *memory.Process
}

func openProcess(pid int) (target, error) {
	m, err := memory.Open(pid)
	if err != nil {
		return nil, err
	}
	return &process{pid, m}, nil
}

func (p *process) name() string { return inspect.ProcessName(p.pid) }
func (p *process) close()       { p.memory.Close() }

func (p *process) attrs() []slog.Attr { return []slog.Attr{slog.Int("pid", p.pid)} }

func (p *process) dump(ctx context.Context) (*stackdump.Dump, error) {
	dump, err := p.memory.Update(ctx)
	if errors.Is(err, memory.ErrExited) {
		return nil, goneError{errors.New("it has exited, or started another program")}
	}
	return dump, err
}

func (p *process) findOwners(ctx context.Context, dump *stackdump.Dump) {
	kernel.FindOwners(ctx, p.pid, dump)
}
