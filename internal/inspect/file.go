package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

// readFile reports on a file, or for "-" on standard input. After Ctrl-C it reports what had been read.
func (r *reader) readFile(ctx context.Context, name, path string) ([]*report.Report, error) {
	saved, processes, err := r.parseFile(ctx, path)
	interrupted := ctx.Err() != nil
	var parts []*report.Report
	if err == nil {
		parts, err = r.reportsOf(name, saved, processes)
	}
	if interrupted {
		err = errInterrupted
	}
	return parts, explainFile(path, err)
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
