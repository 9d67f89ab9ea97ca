package inspect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/logtext"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

func (r *reader) fileSource(name string, open func() (*os.File, error)) Source {
	return Source{name, func(ctx context.Context) []*report.Report {
		parts, err := r.readFile(ctx, name, open)
		if errors.Is(err, errInterrupted) && len(parts) > 0 {
			parts[0].Sources[0].Error = err.Error()
		} else if err != nil {
			return failure(name, explainFile(name, err))
		}
		return parts
	}}
}

// readFile reports on a file or a pipe. After Ctrl-C it returns both what had been read, and errInterrupted.
func (r *reader) readFile(ctx context.Context, name string, open func() (*os.File, error)) ([]*report.Report, error) {
	f, err := openInput(ctx, open)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.info.IsDir() {
		return nil, fmt.Errorf("it is a directory; name the files in it, as in %s", filepath.Join(name, "*"))
	}
	// A pipe may never end, and must not keep another waiting.
	if f.info.Mode().IsRegular() {
		r.openFiles <- struct{}{}
		defer func() { <-r.openFiles }()
	}
	saved, processes, err := readBoth(f)
	if errors.Is(err, logtext.ErrReversed) {
		if text, ok := oldestFirst(f.file); ok {
			saved, processes, err = readBoth(text)
		}
	}
	var parts []*report.Report
	if err == nil {
		parts, err = r.reportsOf(name, saved, processes)
	}
	if f.interrupted {
		err = errInterrupted
	}
	return parts, err
}

func (r *reader) reportsOf(name string, saved *report.Report, processes []stackdump.Process) ([]*report.Report, error) {
	var parts []*report.Report
	for _, p := range processes {
		processName := name
		if len(processes) > 1 && p.Name != "" {
			processName = fmt.Sprintf("%s (%s)", name, p.Name)
		}
		parts = append(parts, r.diagnose(processName, dumpops.WithLeaksAdopted(p.Samples), nil))
	}
	switch {
	case saved == nil:
	case len(saved.Sources) == 0:
		return nil, errors.New("it is a report on no source; make it again with --format json")
	case len(parts) == 1:
		// A log with one process's alerts and its dump.
		parts[0].Events = saved.Events
		parts[0].Sources[0].Notes = append(parts[0].Sources[0].Notes, saved.Sources[0].Notes...)
		addWatchdogFindings(parts[0], saved.Findings)
	default:
		saved.Sources[0].Name = cmp.Or(saved.Sources[0].Name, name)
		parts = append(parts, saved)
	}
	return parts, nil
}

// oldestFirst reads a file again with its lines in reverse, since log stores export the newest first.
// That takes all of it in memory, and a pipe cannot be read again.
func oldestFirst(f *os.File) (io.Reader, bool) {
	const largest = 256 << 20
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return nil, false
	}
	text, err := io.ReadAll(io.LimitReader(logtext.Decode(f, logtext.DefaultLimits), largest))
	if err != nil || len(text) == largest {
		return nil, false
	}
	// Reversing each line and then the whole puts the lines, and only them, in reverse.
	for line := range bytes.SplitSeq(text, []byte("\n")) {
		slices.Reverse(line)
	}
	slices.Reverse(text)
	return bytes.NewReader(text), true
}

// explainFile adds the next step to the system's errors. Those of the parsers have one already.
func explainFile(name string, err error) error {
	_, notNumber := strconv.Atoi(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && notNumber == nil:
		return fmt.Errorf("no such file; write localhost:%s for a port, or --pid %[1]s for a process", name)
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("no such file; check the path, or write a live process as host:port or a URL")
	case errors.Is(err, fs.ErrPermission):
		return errors.New("permission denied; run as a user who may read it, or pipe it in and give - as the source")
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot %s it: %w; check the path", failed.Op, failed.Err)
	}
	return err
}

// readBoth is report.Read and stackdump.ParseAll in one pass, since a log may have both alerts and
// dumps. If it has neither, the error is that of ParseAll, which says what the input is.
func readBoth(r io.Reader) (saved *report.Report, processes []stackdump.Process, err error) {
	pipe, copyTo := io.Pipe()
	var reading sync.WaitGroup
	reading.Go(func() {
		saved, err = report.Read(pipe)
		pipe.CloseWithError(err)
	})
	tee := io.TeeReader(logtext.Decode(r, logtext.DefaultLimits), copyTo)
	processes, dumpErr := stackdump.ParseAll(tee)
	failed := dumpErr != nil && !errors.Is(dumpErr, stackdump.ErrNoDump) || errors.Is(dumpErr, logtext.ErrReversed)
	var restErr error
	if !failed {
		// The parser may have refused the input by its start.
		_, restErr = io.Copy(io.Discard, tee)
	}
	copyTo.CloseWithError(restErr)
	reading.Wait()
	switch {
	case failed:
		return nil, nil, dumpErr
	case errors.Is(err, report.ErrNotReport):
		return nil, processes, dumpErr
	}
	return saved, processes, err
}
