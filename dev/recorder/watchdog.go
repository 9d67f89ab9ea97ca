package main

import (
	"context"
	"os"
	"time"

	"github.com/stuckdump/stuckdump"
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

// alertAfter is how long a call blocks before its run is overdue: past the decoys, and before settleTime.
const alertAfter = (decoy + settleTime) / 2

// playInRun plays a case as a run that falls silent at the call that blocks, and returns when it has.
// Its name is on the case's stack, where a word such as "watch" would mark a long poll.
func playInRun(ctx context.Context, c hangCase, s *scene, returned chan<- error) *watchdog.Watchdog {
	wd := watchdog.New(watchdog.Config{Sinks: []report.Sink{discard{}}})
	started := make(chan context.Context)
	go func() {
		returned <- wd.Job(c.name, watchdog.Spec{MaxSilence: alertAfter}).Run(ctx, func(ctx context.Context) error {
			started <- ctx
			return c.play(ctx, s)
		})
	}()
	for run := <-started; ; {
		select {
		case <-time.After(alertAfter / 10):
			watchdog.Heartbeat(run)
		case <-s.marked:
			watchdog.Heartbeat(run)
			return wd
		}
	}
}

type discard struct{}

func (discard) Emit(report.Event) error { return nil }

// alertOf waits for the diagnosis of the one run, which on a busy machine comes after its alert.
func alertOf(wd *watchdog.Watchdog) (f *diagnose.Finding) {
	until(func() bool {
		f = wd.Status().Runs[0].Finding
		return f != nil && f.Kind != diagnose.Unknown
	})
	return f
}

// readOwnMemory gives what --pid would, with any wait taken to be old.
func readOwnMemory(ctx context.Context) []diagnose.Finding {
	dump := must(memory.Read(ctx, os.Getpid()))
	for i := range dump.Goroutines {
		if g := &dump.Goroutines[i]; g.State != "sleep" { // one that has overslept shows the figures to be false
			g.Wait = time.Hour
		}
	}
	return stuckdump.Diagnose(dump, time.Second)
}
