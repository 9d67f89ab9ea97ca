// Package demo has the little that the examples share.
package demo

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

// Config logs each event as a service would, as JSON on standard error,
// and prints it for a person to read on standard output.
func Config() watchdog.Config {
	return watchdog.Config{Logger: zap.Must(zap.NewProduction()), Sinks: []report.Sink{screen{}}}
}

type screen struct{}

func (screen) Emit(event report.Event) error {
	_, err := fmt.Printf("\n%v\n\n", event)
	return err
}

// Every is a [watchdog.Schedule] on which each run is due an interval after the last one started.
type Every time.Duration

// Next implements [watchdog.Schedule].
func (e Every) Next(t time.Time) time.Time { return t.Add(time.Duration(e)) }
