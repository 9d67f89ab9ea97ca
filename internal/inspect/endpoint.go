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

func (r *reader) endpointSource(address string) Source {
	name := endpoint.Name(address)
	return Source{name, func(ctx context.Context) []*report.Report {
		target, err := endpoint.New(address, r.Access)
		if err != nil {
			return failure(name, err)
		}
		defer target.Close()
		return []*report.Report{r.readEndpoint(ctx, name, target)}
	}}
}

func (r *reader) readEndpoint(ctx context.Context, name string, target *endpoint.Endpoint) *report.Report {
	ctx, cancel := context.WithTimeout(ctx, r.allowance())
	defer cancel()
	var lastSample time.Time
	samples, err := r.sample(ctx, func(ctx context.Context, budget time.Duration) (*stackdump.Dump, bool, error) {
		lastSample = time.Now()
		dump, err := target.Fetch(ctx, budget)
		return dump, target.ServesProfile(), err
	})

	if err == nil && r.PauseBudget > 0 {
		markLeaks(ctx, target, samples, r.PauseBudget, r.Timeout/statusShare)
	}

	_, answered := errors.AsType[*endpoint.ResponseError](err)
	noProfile := answered && len(samples) == 0
	var status *report.Status
	var statusErr error
	if noProfile || err == nil && target.ServesProfile() {
		status, statusErr = fetchStatus(ctx, target, r.Timeout/statusShare)
	}

	part := r.diagnose(name, samples, runsOlderThan(status, time.Since(lastSample)))
	src := &part.Sources[0]
	if status != nil {
		addStatus(part, status)
	}
	switch {
	case noProfile && status != nil:
		src.Notes = append(src.Notes, fmt.Sprintf(
			"only the watchdog's runs are covered (%v); serve net/http/pprof too, or use --pid, to see every goroutine", err))
	case noProfile && errors.Is(statusErr, errNewerStatus):
		src.Error = statusErr.Error()
	case err != nil:
		src.Error = endpoint.Advise(err).Error()
	case statusErr != nil && !meansNoWatchdog(statusErr):
		src.Notes = append(src.Notes, fmt.Sprintf("if it has a watchdog, its runs are left out: %v", statusErr))
	}
	return part
}

// markLeaks comes after the samples, since a goroutine that is marked no longer shows how long it has waited.
func markLeaks(ctx context.Context, target *endpoint.Endpoint, samples []*stackdump.Dump, budget, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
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
