package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Watcher follows one source. It is for one goroutine at a time.
type Watcher struct {
	config  Config
	source  Source
	alerts  *alerts
	started time.Time
	targets map[int]*target
	// latest is the target that was read last, or nil if none ever was.
	latest *target
	// failures counts the polls in a row that read nothing.
	failures int
	// noted and noting have the pids that had a problem at the last poll and at this one.
	noted, noting map[int]bool
}

// NewWatcher returns a watcher that has not polled yet. Run is for callers that do not need each poll.
func NewWatcher(config Config, source Source) *Watcher {
	return &Watcher{
		config: config, source: source, alerts: newAlerts(config.Post), started: time.Now(),
		targets: map[int]*target{}, noted: map[int]bool{}, noting: map[int]bool{},
	}
}

// Close sends the alerts that were being folded. Incidents that are open stay so.
func (w *Watcher) Close() {
	for _, t := range w.targets {
		t.close()
	}
	w.alerts.tracker.Flush(time.Now())
}

// Poll reads each target once and posts what has changed. It reports whether to poll again.
func (w *Watcher) Poll(ctx context.Context) bool {
	w.noted, w.noting = w.noting, w.noted
	clear(w.noting)
	defer func() { w.alerts.tracker.Advance(time.Now()) }()

	known := slices.Sorted(maps.Keys(w.targets))
	read, err := w.sampleEach(ctx, known)
	if len(known) > 0 && len(w.targets) == 0 && ctx.Err() == nil {
		w.alerts.unreachable(w.latest, "has gone", err, time.Now())
		if w.source.once {
			return false
		}
	}
	// Those that are new are read after the others, so that the alerts of a restart come in order.
	pids, listErr := w.source.list()
	if listErr != nil {
		w.note(0, listErr.Error())
	}
	started, startErr := w.sampleEach(ctx, slices.DeleteFunc(pids, func(pid int) bool { return slices.Contains(known, pid) }))
	err = cmp.Or(err, startErr, listErr)

	_, final := errors.AsType[finalError](err)
	switch {
	case ctx.Err() != nil, final, w.source.once && w.latest == nil:
		return false
	case read || started:
		w.failures = 0
	case err != nil:
		w.fail(err)
	}
	return true
}

// fail allows for one lost poll, and for a program that starts after its watcher.
func (w *Watcher) fail(err error) {
	if w.failures++; w.failures > 1 && (w.latest != nil || time.Since(w.started) >= w.config.MinWait) {
		w.alerts.unreachable(cmp.Or(w.latest, &target{program: w.source.name}), "cannot be read", err, time.Now())
	}
}

func (w *Watcher) sampleEach(ctx context.Context, pids []int) (read bool, lastErr error) {
	for _, pid := range pids {
		err := w.config.ExplainTimeout(w.sample(ctx, pid))
		if read = read || err == nil; err != nil && ctx.Err() == nil {
			w.note(pid, err.Error())
			lastErr = err
		}
	}
	return read, lastErr
}

func (w *Watcher) sample(ctx context.Context, pid int) (err error) {
	ctx, cancel := context.WithTimeout(ctx, w.config.Timeout)
	defer cancel()
	t, known := w.targets[pid]
	if !known {
		if t, err = w.source.open(pid); err != nil {
			return err
		}
	}
	dump, err := t.dump(ctx)
	if _, gone := errors.AsType[goneError](err); gone || err != nil && !known {
		w.alerts.abandon(t, time.Now())
		t.close()
		delete(w.targets, pid)
	}
	if err != nil {
		return err
	}
	if !known {
		w.begin(t, dump)
	}
	if note := w.config.HeldBackNote(dump); note != "" {
		w.note(pid, note)
	}
	w.latest = t
	w.alerts.reachable(t, time.Now()) // before any alarm that this very sample raises
	t.history.Add(dump)
	findings := t.history.Diagnose().Findings
	if t.findOwners != nil && t.willAlert(findings) {
		t.findOwners(ctx, dump)
		findings = t.history.Diagnose().Findings
	}
	w.alerts.update(t, findings, dump.Format == stackdump.Traceback, time.Now())
	return nil
}

func (w *Watcher) begin(t *target, dump *stackdump.Dump) {
	t.program, t.history = w.source.name, diagnosis.NewHistory(w.config.Input())
	if dump.Program != nil {
		t.program = dump.Program.Name
	}
	w.targets[t.pid] = t
	w.config.Note(fmt.Sprintf("watching %v, with %s, every %v", t, words.Plural(dump.Len(), "goroutine"), w.config.Interval))
}

// note reports a problem when it starts: with a process, or for pid zero with the source itself.
func (w *Watcher) note(pid int, text string) {
	name := w.source.name
	if pid != 0 {
		name = inspect.ProcessName(pid)
	}
	if w.noting[pid] = true; !w.noted[pid] {
		w.config.Note(name + ": " + text)
	}
}
