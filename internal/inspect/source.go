package inspect

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

var errInterrupted = errors.New("interrupted before it was read to the end")

// A Source is one file, endpoint or process.
type Source struct {
	Name string
	// read gives a report for each process in the source. What went wrong is in those.
	read func(ctx context.Context) []*report.Report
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
			sources = append(sources, r.fileSource("standard input", func() (*os.File, error) { return os.Stdin, nil }))
		case live:
			sources = append(sources, r.endpointSource(address))
		default:
			sources = append(sources, r.fileSource(arg, func() (*os.File, error) { return os.Open(arg) }))
		}
	}
	return append(sources, r.processSources()...)
}

// Read reads all sources at once, so that no number of dead ones delays another. It calls done with
// the name of each that has been read, from any goroutine. When ctx ends, it reports what there is.
func Read(ctx context.Context, sources []Source, done func(name string)) *report.Report {
	parts := make([][]*report.Report, len(sources))
	var wg sync.WaitGroup
	for i, s := range sources {
		wg.Go(func() {
			parts[i] = s.read(ctx)
			done(s.Name)
		})
	}
	wg.Wait()
	return combine(slices.Concat(parts...))
}

// diagnose reports on one process, of which there may be no sample at all.
func (r *reader) diagnose(name string, samples []*stackdump.Dump, runs []diagnosis.Run) *report.Report {
	if len(samples) == 0 {
		return &report.Report{Schema: report.Schema, Sources: []report.Source{{Name: name}}}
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

func failure(name string, err error) []*report.Report {
	return []*report.Report{{Schema: report.Schema, Sources: []report.Source{{Name: name, Error: err.Error()}}}}
}
