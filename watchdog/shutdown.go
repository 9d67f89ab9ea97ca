package watchdog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/report"
)

// What Shutdown may take after its context has ended: to diagnose, then for cancelled runs to
// return, then to flush. They are counted from that end, and the last is under a second.
const (
	unwindBy = shutdownTimeout + 100*time.Millisecond
	flushBy  = 900 * time.Millisecond
	// unwindTime is what cancelled runs get when the diagnosis is quick.
	unwindTime = 250 * time.Millisecond
	pollGap    = 2 * time.Millisecond
	// Shutdown's error names so many ways of being unfinished, and has the diagnosis of the first few.
	maxNamed, maxExplained = 200, 20
)

// Shutdown refuses new runs with ErrClosed, except those nested in a run under way, and waits for
// the current ones but for streams, so that the caller can then close what they use. It then waits
// for the alerts to be written, and returns an error if a sink has not done so.
//
// If ctx ends first, Shutdown takes at most one more second. It reports each remaining run with its
// diagnosis, cancels those whose spec allows it, and returns an error that names them and matches
// ctx's. Give it a fresh timeout, not the context that a signal has just ended.
func (wd *Watchdog) Shutdown(ctx context.Context) error {
	if !wd.closed.Swap(true) {
		close(wd.closing)
	}
	jobs := wd.jobs.all()
	wd.locked(func(instant) {
		for _, job := range jobs {
			job.retire("the watchdog is shutting down")
		}
	})
	var unfinished error
	finished := poll(ctx, func() bool { return !wd.runs.anyAttached() })
	wd.runs.eachShard((*shard).dropProxy)
	began := time.Now()
	if !finished {
		unfinished = wd.abandon(ctx.Err())
	} else if wd.runs.len() == 0 {
		wd.monitor.stop()
	}
	wd.locked(func(instant) {
		wd.stopped = true
		wd.incidents.Flush(wd.lockedAt)
	})
	if err := wd.outbox.Drain(ctx, flushBy-time.Since(began)); err != nil {
		return errors.Join(unfinished, fmt.Errorf("watchdog: shutdown ended, but %w", err))
	}
	return unfinished
}

// poll waits until done, or reports false once ctx has ended.
func poll(ctx context.Context, done func() bool) bool {
	for !done() {
		select {
		case <-time.After(pollGap):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// pollRuns waits until each run is settled, which is asked under wd.mu, or until ctx ends.
func (wd *Watchdog) pollRuns(ctx context.Context, runs []*run, settled func(*run) bool) {
	poll(ctx, func() bool {
		wd.mu.Lock()
		defer wd.mu.Unlock()
		for len(runs) > 0 && settled(runs[0]) {
			runs = runs[1:]
		}
		return len(runs) == 0
	})
}

// abandon reports and cancels the runs that are left.
func (wd *Watchdog) abandon(cause error) error {
	ctx, cancel := context.WithTimeout(context.Background(), unwindBy)
	defer cancel()
	var left []*run
	wd.locked(func(now instant) {
		wd.runs.eachShard(func(s *shard) {
			for _, r := range s.queue {
				if !r.flags.has(detached) {
					r.notice()
					left = append(left, r)
				}
			}
		})
		for _, r := range left {
			if !r.late.passed.has(shutdownReached) { // by an earlier Shutdown
				r.late.passed |= shutdownReached
				r.request(forShutdown, now)
			}
		}
	})
	wd.pollRuns(ctx, left, func(r *run) bool { return r.unfinished() != "" || r.hasReturned() })
	ctx, cancel = context.WithTimeout(ctx, unwindTime)
	defer cancel()
	wd.pollRuns(ctx, left, func(r *run) bool { return !r.late.cancelled() || !r.shard.holds(r) })

	ways := map[unfinishedWay]int{}
	wd.locked(func(instant) {
		for _, r := range left {
			if r.unfinished() != "" || !r.hasReturned() {
				ways[unfinishedWay{r.job.name, cmp.Or(r.unfinished(), tooSlow)}]++
			}
		}
	})
	return unfinishedError(ways, cause)
}

// unfinished is the diagnosis of a run that Shutdown has reported, or else empty.
func (r *run) unfinished() string {
	if !slices.Contains(r.late.alarms, report.Unfinished) {
		return ""
	}
	return r.late.lastAlarm.finding.Summary
}

type unfinishedWay struct{ job, summary string }

func unfinishedError(ways map[unfinishedWay]int, cause error) error {
	if len(ways) == 0 {
		return nil // the last of them returned while it was being captured
	}
	sorted := slices.SortedFunc(maps.Keys(ways), func(a, b unfinishedWay) int {
		return cmp.Or(cmp.Compare(a.job, b.job), cmp.Compare(a.summary, b.summary))
	})
	var named []string
	for i, way := range sorted[:min(len(sorted), maxNamed)] {
		text := fmt.Sprintf("job %q", way.job)
		if n := ways[way]; n > 1 {
			text = fmt.Sprintf("%d runs of %s", n, text)
		}
		if i < maxExplained {
			text += ": " + way.summary
		}
		named = append(named, text)
	}
	if len(sorted) > maxNamed {
		named = append(named, fmt.Sprintf("and %d more", len(sorted)-maxNamed))
	}
	return fmt.Errorf("watchdog: shutdown ended (%w) before these runs had: %s", cause, strings.Join(named, "; "))
}
