package watch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/report"
)

// Config says what to watch and how.
type Config struct {
	inspect.Options
	// Post is given each alert, and Note each line about the watching itself. Neither may block, and
	// both are called from several goroutines.
	Post func(report.Event)
	Note func(string)
}

// errNothingLeft means that every source has gone for good, or could never be read. The notes have said why.
var errNothingLeft = errors.New("nothing is left to watch")

// Run watches the sources until ctx ends, each on a goroutine of its own, so that one that does not
// answer delays no other.
func Run(ctx context.Context, config Config) error {
	sources, err := sourcesOf(&config.Options)
	if err != nil {
		return err
	}
	return watchAll(ctx, config, sources)
}

func watchAll(ctx context.Context, config Config, sources []Source) error {
	var wg sync.WaitGroup
	for _, s := range sources {
		wg.Go(func() { NewWatcher(config, s).run(ctx) })
	}
	wg.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return errNothingLeft
}

func (w *Watcher) run(ctx context.Context) {
	defer w.Close()
	// The interval runs from the end of a poll, so that polls that are slow cannot take a whole CPU.
	for w.Poll(ctx) {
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
