package watch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/report"
)

// Config says how to watch. Every field but Ignore is required.
type Config struct {
	// Interval is the time between looks, and Timeout the longest that one may take.
	Interval, Timeout time.Duration
	// MinWait and Ignore are those of diagnosis.Input.
	MinWait time.Duration
	Ignore  func(function string) bool
	// Post is given each alert, and Note each line about the watching itself. Neither may block, and
	// both are called from several goroutines.
	Post func(report.Event)
	Note func(string)
}

// ErrNothingLeft means that every source has gone for good, or could never be read. The notes have said why.
var ErrNothingLeft = errors.New("nothing is left to watch")

// Run watches the sources until ctx ends, each on a goroutine of its own, so that one that does not
// answer delays no other.
func Run(ctx context.Context, config Config, sources []Source) error {
	var wg sync.WaitGroup
	for _, s := range sources {
		wg.Go(func() { NewWatcher(config, s).run(ctx) })
	}
	wg.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return ErrNothingLeft
}

func (w *Watcher) run(ctx context.Context) {
	defer w.Close()
	// The interval runs from the end of a look, so that looks that are slow cannot take a whole CPU.
	for w.Look(ctx) {
		next := time.Now().Add(w.config.Interval)
		for now := time.Now(); now.Before(next); now = time.Now() {
			wake := w.alerts.tracker.Advance(now)
			if wake.IsZero() || wake.After(next) {
				wake = next
			}
			select {
			case <-time.After(wake.Sub(now)):
			case <-ctx.Done():
				return
			}
		}
	}
}
