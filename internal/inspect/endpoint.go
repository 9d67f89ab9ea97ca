package inspect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/stuckdump/stuckdump/internal/endpoint"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

// statusShare is the part of --timeout that a watchdog's status may take. Without a watchdog the
// request goes to the program's catch-all handler, which may be the very thing that hangs.
const statusShare = 4

func (r *reader) readEndpoint(ctx context.Context, name, address string) ([]*report.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, r.allowance())
	defer cancel()
	target, err := endpoint.New(address, r.Access)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	var lastSample time.Time
	samples, err := r.sample(ctx, func(ctx context.Context, budget time.Duration) (*stackdump.Dump, bool, error) {
		lastSample = time.Now()
		dump, err := target.Fetch(ctx, budget)
		return dump, target.ServesProfile(), err
	})
	if err == nil && r.PauseBudget > 0 {
		r.markLeaks(ctx, target, samples)
	}

	_, answered := errors.AsType[*endpoint.ResponseError](err)
	noProfile := answered && len(samples) == 0
	var status *report.Status
	var statusErr error
	if noProfile || err == nil && target.ServesProfile() {
		status, statusErr = fetchStatus(ctx, target, r.Timeout/statusShare)
	}
	part := r.diagnose(name, samples, runsOlderThan(status, time.Since(lastSample)))
	if status != nil {
		addStatus(part, status)
	}
	switch notes := &part.Sources[0].Notes; {
	case noProfile && status != nil:
		*notes, err = append(*notes, fmt.Sprintf(
			"only the watchdog's runs are covered (%v); serve net/http/pprof too, or use --pid, to see every goroutine", err)), nil
	case noProfile && errors.Is(statusErr, errNewerStatus):
		err = errNewerStatus
	case err == nil && statusErr != nil && !meansNoWatchdog(statusErr):
		*notes = append(*notes, fmt.Sprintf("if it has a watchdog, its runs are left out: %v", statusErr))
	}
	return []*report.Report{part}, endpoint.Advise(err)
}

// markLeaks comes after the samples, since a goroutine that is marked no longer shows how long it has waited.
func (r *reader) markLeaks(ctx context.Context, target *endpoint.Endpoint, samples []*stackdump.Dump) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout/statusShare)
	defer cancel()
	budget := r.PauseBudget
	for _, dump := range samples {
		budget -= dump.Pause
	}
	target.MarkLeaks(ctx, samples[len(samples)-1], budget)
}

// meansNoWatchdog picks the answers that a program with no status handler gives.
func meansNoWatchdog(err error) bool {
	wrong, ok := errors.AsType[*endpoint.ResponseError](err)
	return ok && (wrong.StatusCode == http.StatusNotFound || errors.Is(err, errNotStatus))
}
