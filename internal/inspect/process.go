package inspect

import (
	"context"
	"math"
	"time"

	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

func (r *reader) readProcess(ctx context.Context, name string, pid int) ([]*report.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, r.allowance())
	defer cancel()
	process, err := memory.Open(pid)
	if err != nil {
		return nil, err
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
	return []*report.Report{r.diagnose(name, samples, nil)}, err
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
