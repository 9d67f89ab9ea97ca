package watch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/endpoint"
	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Source is a process id, a program's name or an endpoint. It stands for any number of targets, which may change.
type Source struct {
	name string
	// list returns the pids of the targets that there are now, and open starts to read one.
	list func() ([]int, error)
	open func(pid int) (*target, error)
	// once is set if no target can follow the first.
	once bool
}

// A target is one run of one program, with what is remembered of it.
type target struct {
	// pid is zero for an endpoint.
	pid  int
	dump func(context.Context) (*stackdump.Dump, error)
	// findOwners, if set, adds the facts that cost too much to read at every poll.
	findOwners func(context.Context, *stackdump.Dump)
	close      func()

	// program names its alerts, unless a finding has a job.
	program string
	history *diagnosis.History
	hangs   []*hang
}

// String is the program with its process id, or the address.
func (t *target) String() string {
	if t.pid == 0 {
		return t.program
	}
	return words.Program(t.program, t.pid)
}

// attrs say in an alert which target it is about.
func (t *target) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("target", t.program)}
	if t.pid != 0 {
		attrs = append(attrs, slog.Int("pid", t.pid))
	}
	return attrs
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
		sampler := &endpointSampler{e, pauseBudget{limit: o.PauseBudget}}
		open := func(int) (*target, error) { return &target{dump: sampler.dump, close: e.Close}, nil }
		sources = append(sources, Source{name: name, list: only(0), open: open})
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

func openProcess(pid int) (*target, error) {
	process, err := memory.Open(pid)
	if err != nil {
		return nil, err
	}
	return &target{
		pid: pid,
		dump: func(ctx context.Context) (*stackdump.Dump, error) {
			dump, err := process.Update(ctx)
			if errors.Is(err, memory.ErrExited) {
				return nil, goneError{errors.New("it has exited, or started another program")}
			}
			return dump, err
		},
		findOwners: func(ctx context.Context, dump *stackdump.Dump) { kernel.FindOwners(ctx, pid, dump) },
		close:      func() { process.Close() },
	}, nil
}
