package inspect

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/endpoint"
	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

var errInterrupted = errors.New("interrupted before it was read to the end")

// A Source is one file, endpoint or process.
type Source struct {
	name string
	// read gives a report for each process in the source. With an error, it gives what it had by then.
	read func(context.Context) ([]*report.Report, error)
}

// A reader has what the sources of one command share.
type reader struct {
	*Options
	// openFiles bounds memory: only as many files are read at once as there are CPUs to parse them.
	openFiles chan struct{}
	keep      func(*stackdump.Dump)
}

// Sources lists what the options name, each process once. When they are read, keep is given the
// last dump of each process, from any goroutine.
func (o *Options) Sources(keep func(*stackdump.Dump)) []Source {
	r := &reader{Options: o, openFiles: make(chan struct{}, runtime.GOMAXPROCS(0)), keep: keep}
	var sources []Source
	for _, arg := range o.Args {
		switch address, live := AddressOf(arg); {
		case arg == "-":
			sources = append(sources, newSource("standard input", arg, r.readFile))
		case live:
			sources = append(sources, newSource(endpoint.Name(address), address, r.readEndpoint))
		default:
			sources = append(sources, newSource(arg, arg, r.readFile))
		}
	}
	pids := slices.Clone(o.PIDs)
	for _, name := range o.Programs {
		named, err := kernel.Named(name)
		if pids = append(pids, named...); err != nil {
			sources = append(sources, Source{name, func(context.Context) ([]*report.Report, error) { return nil, err }})
		}
	}
	slices.Sort(pids)
	for _, pid := range slices.Compact(pids) {
		sources = append(sources, newSource(ProcessName(pid), pid, r.readProcess))
	}
	return sources
}

func newSource[T string | int](name string, at T, read func(context.Context, string, T) ([]*report.Report, error)) Source {
	return Source{name, func(ctx context.Context) ([]*report.Report, error) { return read(ctx, name, at) }}
}

// Read reads all sources at once, so that no number of dead ones delays another. A few times a second
// it calls progress with the names of those that are left. When ctx ends, it reports what there is.
func Read(ctx context.Context, sources []Source, progress func(unread []string)) *report.Report {
	parts, done := make([][]*report.Report, len(sources)), make(chan string)
	var unread []string
	for i, s := range sources {
		unread = append(unread, s.name)
		go func() {
			parts[i] = s.reports(ctx)
			done <- s.name
		}()
	}
	for tick := time.Tick(250 * time.Millisecond); len(unread) > 0; {
		select {
		case name := <-done:
			i := slices.Index(unread, name)
			unread = slices.Delete(unread, i, i+1)
		case <-tick:
			progress(unread)
		}
	}
	return combine(slices.Concat(parts...))
}

// reports has at least one, and the first has the error, if there is one.
func (s Source) reports(ctx context.Context) []*report.Report {
	parts, err := s.read(ctx)
	if len(parts) == 0 {
		parts = append(parts, emptyReport(s.name))
	}
	if err != nil {
		parts[0].Sources[0].Error = err.Error()
	}
	return parts
}

func emptyReport(name string) *report.Report {
	return &report.Report{Schema: report.Schema, Sources: []report.Source{{Name: name}}}
}

// diagnose reports on one process, of which there may be no sample at all.
func (r *reader) diagnose(name string, samples []*stackdump.Dump, runs []diagnosis.Run) *report.Report {
	if len(samples) == 0 {
		return emptyReport(name)
	}
	in := r.Input()
	in.Samples, in.Runs = samples, runs
	result := diagnosis.Process(in)
	last := samples[len(samples)-1]
	r.keep(last)
	notes := slices.Concat(last.Losses, last.Notes)
	if note := r.HeldBackNote(last); note != "" {
		notes = append(notes, note)
	}
	return &report.Report{Schema: report.Schema, Findings: result.Findings, Sources: []report.Source{{
		Name:       name,
		Goroutines: last.Len(),
		Truncated:  last.Partial(),
		Excerpt:    last.Excerpt,
		Program:    last.Program,
		Time:       last.Time,
		Plumbing:   result.Plumbing,
		Samples:    len(samples),
		Notes:      notes,
	}}}
}
