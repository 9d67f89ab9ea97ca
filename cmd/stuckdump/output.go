package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/stuckdump/stuckdump/internal/render"
	"github.com/stuckdump/stuckdump/internal/sourceline"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

// An output writes a report to standard output, and its errors to standard error.
type output struct {
	format string
	encode func(io.Writer, *report.Report) error

	mu    sync.Mutex
	dumps []*stackdump.Dump
}

// newOutput refuses what cannot be written before any process has been paused for it.
func newOutput(opts *options) (*output, error) {
	out := &output{format: opts.format}
	switch opts.format {
	case "text":
		style := render.TextOptions{All: opts.all, Color: os.Getenv("NO_COLOR") == "" && takesEscapes(os.Stdout), Width: width(os.Stdout)}
		out.encode = func(w io.Writer, r *report.Report) error {
			style.Recheck = opts.recheck(os.Args[1:], r)
			return render.Text(w, r, style)
		}
	case "json":
		out.encode = render.JSON
	case "html":
		out.encode = render.HTML
	case "pprof":
		if isTerminal(os.Stdout) {
			return nil, errors.New("--format pprof is binary and standard output is a terminal; add > stuck.pb.gz")
		}
		out.encode = render.Pprof
	case "dump":
		out.encode = out.writeDump
	default:
		return nil, fmt.Errorf("there is no --format %q; use text, json, html, pprof or dump", opts.format)
	}
	return out, nil
}

// keep holds on to a dump only for the format that needs it, since a thousand sources' would fill the memory.
func (o *output) keep(dump *stackdump.Dump) {
	if o.format == "dump" {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.dumps = append(o.dumps, dump)
	}
}

func (o *output) writeDump(w io.Writer, _ *report.Report) error {
	switch len(o.dumps) {
	case 0:
		return errors.New("--format dump needs goroutines, and this source has only findings; use --format text or json")
	case 1:
		return render.Dump(w, o.dumps[0])
	}
	return errSeveralDumps(len(o.dumps))
}

// errSeveralDumps keeps processes out of one file, where they would be read back as samples of one.
func errSeveralDumps(processes int) error {
	return fmt.Errorf("--format dump holds one process, and there are %d; give one at a time, or use --format json", processes)
}

// sourceTime bounds the search for the findings' lines of code.
const sourceTime = 2 * time.Second

func (o *output) write(r *report.Report) error {
	ctx, cancel := context.WithTimeout(context.Background(), sourceTime)
	defer cancel()
	sourceline.Fill(ctx, r.Findings)
	anyRead := slices.ContainsFunc(r.Sources, func(s report.Source) bool { return s.Error == "" || s.Samples > 0 })
	// A program that asked for JSON gets it whatever happened.
	if anyRead || o.format == "json" {
		if err := o.encode(os.Stdout, r); err != nil && !errors.Is(err, syscall.EPIPE) {
			return err
		}
	}
	if anyRead && o.format == "text" && isTerminal(os.Stdout) {
		return nil // The errors are on the screen already, in the report.
	}
	for _, s := range r.Sources {
		if s.Error != "" {
			complain(s.Name + ": " + s.Error)
		}
	}
	return nil
}
