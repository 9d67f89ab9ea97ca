package inspect

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

// processSources has a source for each process, however often it is named, and one that fails for each name that none has.
func (r *reader) processSources() []Source {
	var sources []Source
	pids := slices.Clone(r.PIDs)
	for _, name := range r.Programs {
		named, err := kernel.Named(name)
		if pids = append(pids, named...); err != nil {
			sources = append(sources, Source{name, func(context.Context) []*report.Report { return failure(name, err) }})
		}
	}
	slices.Sort(pids)
	for _, pid := range slices.Compact(pids) {
		name := ProcessName(pid)
		sources = append(sources, Source{name, func(ctx context.Context) []*report.Report { return r.readProcess(ctx, name, pid) }})
	}
	return sources
}

func (r *reader) readProcess(ctx context.Context, name string, pid int) []*report.Report {
	ctx, cancel := context.WithTimeout(ctx, r.allowance())
	defer cancel()
	process, err := memory.Open(pid)
	if err != nil {
		return failure(name, err)
	}
	defer process.Close()
	samples, err := r.sample(ctx, func(ctx context.Context, _ time.Duration) (*stackdump.Dump, bool, error) {
		dump, err := process.Read(ctx)
		return dump, true, err
	})
	if len(samples) > 0 {
		last := samples[len(samples)-1]
		measureCPU(samples[0], last)
		kernel.FindOwners(ctx, pid, last)
	}
	part := r.diagnose(name, samples, nil)
	if err != nil {
		part.Sources[0].Error = err.Error()
	}
	return []*report.Report{part}
}

// measureCPU replaces the share since the process's start with that between two dumps, if they are
// far enough apart for the kernel's hundredths of a second to tell.
func measureCPU(first, last *stackdump.Dump) {
	if first.Program == nil || last.Program == nil {
		return
	}
	const shortest = 0.1
	if span := last.Program.UptimeSeconds - first.Program.UptimeSeconds; span >= shortest {
		last.Program.CPUPercent = math.Round(100 * (last.Program.CPUSeconds - first.Program.CPUSeconds) / span)
	}
}
