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
	targets map[int]*watched
	// latest is the target that was read last, or nil if none ever was.
	latest *watched
	// failures counts the polls in a row that read nothing.
	failures int
	// noted and noting have the targets that had a problem at the last poll and at this one.
	noted, noting map[string]bool
}

// A watched is a target with what is remembered of it.
type watched struct {
	target
	// program names its alerts, unless a finding has a job.
	program string
	history *diagnosis.History
	hangs   []*hang
}

// NewWatcher returns a watcher that has not polled yet. Run is for callers that do not need each poll.
func NewWatcher(config Config, source Source) *Watcher {
	return &Watcher{
		config: config, source: source, alerts: newAlerts(config.Post), started: time.Now(),
		targets: map[int]*watched{}, noted: map[string]bool{}, noting: map[string]bool{},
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
	// Those that are new are read after the others, so that a restart is told in its order.
	ids, listErr := w.source.list()
	if listErr != nil {
		w.note(w.source.name, listErr.Error())
	}
	started, startErr := w.sampleEach(ctx, slices.DeleteFunc(ids, func(id int) bool { return slices.Contains(known, id) }))
	err = cmp.Or(err, startErr, listErr)

	_, final := errors.AsType[finalError](err)
	switch {
	case ctx.Err() != nil, final, w.source.once && w.latest == nil:
		return false
	case read || started:
		w.failures = 0
		w.alerts.reachable(w.latest, time.Now())
	case err != nil:
		w.fail(err)
	}
	return true
}

// fail allows for one lost poll, and for a program that starts after its watcher.
func (w *Watcher) fail(err error) {
	if w.failures++; w.failures > 1 && (w.latest != nil || time.Since(w.started) >= w.config.MinWait) {
		w.alerts.unreachable(cmp.Or(w.latest, &watched{program: w.source.name}), "cannot be read", err, time.Now())
	}
}

func (w *Watcher) sampleEach(ctx context.Context, ids []int) (read bool, lastErr error) {
	for _, id := range ids {
		err := w.sample(ctx, id)
		if read = read || err == nil; err != nil && ctx.Err() == nil {
			name := w.source.name
			if id != 0 {
				name = inspect.ProcessName(id)
			}
			w.note(name, err.Error())
			lastErr = err
		}
	}
	return read, lastErr
}

func (w *Watcher) sample(ctx context.Context, id int) error {
	ctx, cancel := context.WithTimeout(ctx, w.config.Timeout)
	defer cancel()
	t, known := w.targets[id]
	if !known {
		opened, err := w.source.open(id)
		if err != nil {
			return err
		}
		t = &watched{target: opened, program: w.source.name, history: diagnosis.NewHistory(w.config.Input())}
	}
	dump, err := t.dump(ctx)
	if _, gone := errors.AsType[goneError](err); gone || err != nil && !known {
		w.alerts.abandon(t, time.Now())
		t.close()
		delete(w.targets, id)
	}
	if err != nil {
		return w.config.ExplainTimeout(err)
	}
	if !known {
		w.begin(id, t, dump)
	}
	if note := w.config.HeldBackNote(dump); note != "" {
		w.note(t.name(), note)
	}
	w.latest = t
	t.history.Add(dump)
	findings := t.history.Diagnose().Findings
	if t.hasNews(findings) {
		t.findOwners(ctx, dump)
		findings = t.history.Diagnose().Findings
	}
	w.alerts.update(t, findings, dump.Format == stackdump.Traceback, time.Now())
	return nil
}

func (w *Watcher) begin(id int, t *watched, dump *stackdump.Dump) {
	if dump.Program != nil {
		t.program = dump.Program.Name
	}
	w.targets[id] = t
	w.config.Note(fmt.Sprintf("watching %s, with %s, every %v", t.describe(), words.Plural(dump.Len(), "goroutine"), w.config.Interval))
}

// describe is the program with its process id, or the address.
func (t *watched) describe() string {
	if t.target == nil || t.name() == t.program {
		return t.program
	}
	return fmt.Sprintf("%s (%s)", t.program, t.name())
}

// note reports a problem with a target once, when it starts.
func (w *Watcher) note(name, text string) {
	if w.noting[name] = true; !w.noted[name] {
		w.config.Note(name + ": " + text)
	}
}
