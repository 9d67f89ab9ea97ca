package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/endpoint"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

var errInterrupted = errors.New("interrupted before it was read to the end")

// A source is one argument. Reading it gives a report for each process in it; what went wrong is in those.
type source struct {
	name string
	read func(ctx context.Context) []*report.Report
}

// A reader reads sources with the command's options.
type reader struct {
	*options
	endpoint endpoint.Options
	// openFiles bounds memory: only as many files are read at once as there are CPUs to parse them.
	openFiles chan struct{}
	// keep is given the last dump of each process, from any goroutine.
	keep func(*stackdump.Dump)
}

func newSources(opts *options, keep func(*stackdump.Dump)) ([]source, error) {
	endpoint, err := opts.access.endpointOptions()
	if err != nil {
		return nil, err
	}
	r := &reader{options: opts, endpoint: endpoint, openFiles: make(chan struct{}, runtime.GOMAXPROCS(0)), keep: keep}
	var sources []source
	for _, arg := range opts.sources {
		sources = append(sources, r.sourceOf(arg))
	}
	return append(sources, r.processSources()...), nil
}

func (r *reader) sourceOf(arg string) source {
	if arg == "-" {
		return r.fileSource(stdinName, func() (*os.File, error) { return os.Stdin, nil })
	}
	if address, ok := addressOf(arg); ok {
		return r.endpointSource(address)
	}
	return r.fileSource(arg, func() (*os.File, error) { return os.Open(arg) })
}

// addressOf returns the endpoint that an argument names. A file that exists wins over an address.
func addressOf(arg string) (string, bool) {
	info, err := os.Stat(arg)
	if err == nil {
		return "unix:" + arg, info.Mode().Type() == fs.ModeSocket
	}
	return arg, endpoint.IsAddress(arg)
}

// readSources reads all sources at once, so that no number of dead ones delays another.
func readSources(ctx context.Context, sources []source) *report.Report {
	progress := startProgress(sources)
	defer progress.stop()
	parts := make([][]*report.Report, len(sources))
	var wg sync.WaitGroup
	for i, s := range sources {
		wg.Go(func() {
			parts[i] = s.read(ctx)
			progress.done(i)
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
	result := diagnosis.Process(diagnosis.Input{Samples: samples, Runs: runs, MinWait: r.minWait, Ignore: r.ignore.matcher()})
	last := samples[len(samples)-1]
	r.keep(last)
	return &report.Report{Schema: report.Schema, Findings: result.Findings, Sources: []report.Source{{
		Name:       name,
		Goroutines: last.Len(),
		Truncated:  last.Partial(),
		Excerpt:    last.Excerpt,
		Program:    last.Program,
		Time:       last.Time,
		Plumbing:   result.Plumbing,
		Samples:    len(samples),
		Notes:      slices.Concat(last.Losses, last.Notes),
	}}}
}

func failure(name string, err error) []*report.Report {
	return []*report.Report{{Schema: report.Schema, Sources: []report.Source{{Name: name, Error: err.Error()}}}}
}
