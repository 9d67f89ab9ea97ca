package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/endpoint"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

var (
	errNotStatus   = errors.New("not a watchdog's status")
	errNewerStatus = errors.New("the watchdog's status is in a newer format; update stuckdump")
)

func fetchStatus(ctx context.Context, target *endpoint.Endpoint, timeout time.Duration) (*report.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var status report.Status
	err := target.FetchStatus(ctx, func(r io.Reader) error {
		status = report.Status{}
		switch err := json.NewDecoder(r).Decode(&status); {
		case status.Schema > report.Schema:
			return errNewerStatus
		case err != nil, status.Schema == 0, status.Time.IsZero():
			return errNotStatus
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("the request for its status timed out")
	}
	if err != nil {
		return nil, err
	}
	return &status, nil
}

// runsOlderThan returns the runs that were under way throughout a sample begun that long ago.
// A younger run may hold a slot that was another's in the sample.
func runsOlderThan(status *report.Status, age time.Duration) []diagnosis.Run {
	if status == nil {
		return nil
	}
	children := map[uint64][]report.RunStatus{}
	for _, run := range status.Runs {
		if run.Parent != 0 {
			children[run.Parent] = append(children[run.Parent], run)
		}
	}
	var convert func(runs []report.RunStatus) []diagnosis.Run
	converted := map[uint64][]diagnosis.Run{}
	convert = func(runs []report.RunStatus) (out []diagnosis.Run) {
		for _, run := range runs {
			if words.Duration(run.ElapsedSeconds) < age {
				continue
			}
			if _, done := converted[run.ID]; !done {
				converted[run.ID] = nil // so that a cycle in a bad status ends here
				converted[run.ID] = convert(children[run.ID])
			}
			out = append(out, diagnosis.Run{
				ID: run.ID, Job: run.Job, Slot: run.Slot, Nested: converted[run.ID], Overdue: run.Overdue,
				Elapsed: words.Duration(run.ElapsedSeconds), Deadline: words.Duration(run.DeadlineSeconds),
			})
		}
		return out
	}
	return convert(status.Runs)
}

// addStatus adds to the report of one process what only its watchdog knows.
func addStatus(r *report.Report, status *report.Status) {
	src := &r.Sources[0]
	src.Runs = status.Runs
	if status.RunsOmitted > 0 {
		src.Notes = append(src.Notes, fmt.Sprintf("the watchdog has %s under way than it lists", words.Plural(status.RunsOmitted, "more run")))
	}
	for _, job := range status.Jobs {
		if job.Missed == 0 {
			continue
		}
		note := fmt.Sprintf("job %q has missed %d of its due runs", job.Name, job.Missed)
		if job.BlockedBy == job.Name {
			note += ", behind its own last run"
		} else if job.BlockedBy != "" {
			note += ", behind " + describe.Job(job.BlockedBy)
		}
		src.Notes = append(src.Notes, note)
	}
	addWatchdogFindings(r, status.Findings())
}
