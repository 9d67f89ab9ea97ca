package report

import (
	"cmp"
	"log/slog"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
)

// An EventType says what happened.
type EventType string

// The types of event; docs/alerts.md explains each.
const (
	Overrun       EventType = "overrun"
	Slow          EventType = "slow"
	Aborted       EventType = "aborted"
	GaveUp        EventType = "gave-up"
	Ended         EventType = "ended"
	Missed        EventType = "missed"
	Shedding      EventType = "shedding"
	Resumed       EventType = "resumed"
	Unfinished    EventType = "unfinished"
	Failed        EventType = "failed"
	Misconfigured EventType = "misconfigured"
	Dropped       EventType = "dropped"
)

// messages holds each type's log message, which is constant so that log stores can group by it.
var messages = map[EventType]string{
	Overrun:       "job is stuck",
	Slow:          "job is slow",
	Aborted:       "job is still stuck after its cancel",
	GaveUp:        "job could not be freed",
	Ended:         "job has ended",
	Missed:        "job did not start",
	Shedding:      "job is refusing new runs",
	Resumed:       "job has resumed",
	Unfinished:    "job is unfinished at shutdown",
	Failed:        "job has failed",
	Misconfigured: "job is misconfigured",
	Dropped:       "alerts were dropped",
}

func (t EventType) message() string { return cmp.Or(messages[t], string(t)) }

// An Outcome is how a reported run ended.
type Outcome string

// The outcomes. Cancelled is a nil error after a cancel, which is not a success.
const (
	OK        Outcome = "ok"
	Errored   Outcome = "error"
	Panicked  Outcome = "panic"
	Cancelled Outcome = "cancelled"
)

// An Event is one thing that a watchdog has to say. Sinks share it and must not change it.
type Event struct {
	Type EventType
	Time time.Time
	// Incident is the same on an alarm, its reminders and its all-clear.
	Incident string
	Job      string
	// Run is the id of the oldest run that the event counts, or zero if it is about none.
	Run uint64
	// Elapsed is that run's age. Deadline is the limit that applies to it, or zero.
	Elapsed, Deadline time.Duration
	// Count is how many runs the event stands for. Leaving out reminders, the counts of an
	// incident's events of one type add up to its runs. On Missed, Shedding and their Resumed, it is
	// the incident's total so far.
	Count int
	// CountsGoroutines is set on the alerts of the command's --watch, which sees goroutines and no runs.
	CountsGoroutines bool
	// Reminder is set when the event repeats an alarm for runs that were counted before.
	Reminder bool
	// Secondary is set on a Failed or Missed that only follows from a run that is, or will be, reported
	// itself. It is a warning, so that one cause pages once.
	Secondary bool
	// Summary is one sentence that says it all, the diagnosis included.
	Summary string
	// Error is the text of an error, with which Summary then ends. URLs in it have no credentials or query.
	Error string
	// Action is what the watchdog did: "cancelled", "reset", or empty for nothing.
	Action string
	// Finding is the diagnosis; on Missed, that of the run in the way. It may be nil.
	Finding *diagnose.Finding
	// Outcome is set on Ended and Failed.
	Outcome Outcome
	// Remaining is set on Ended: how many of the incident's runs are still there. It is zero only on
	// the all-clear, so it is 1, with AwaitsRecovery set, when none is but the job is not yet well.
	Remaining      int
	AwaitsRecovery bool
	// BlockedBy and Late are set on Missed, and on the Resumed that follows it.
	BlockedBy string
	Late      time.Duration
	// Blocks names the jobs that the run keeps from starting, in a phrase.
	Blocks string
	// Attrs are those that watchdog.WithAttrs put on the run.
	Attrs []slog.Attr
}

// Level is how serious the event is.
func (e Event) Level() slog.Level {
	switch {
	case e.Type == Resumed, e.Type == Ended && e.Outcome == OK:
		return slog.LevelInfo
	case e.Secondary, e.Type == Slow, e.Type == Ended, e.Type == Misconfigured, e.Type == Dropped:
		return slog.LevelWarn
	}
	return slog.LevelError
}

// WithoutError returns the event with no error's text in it, as the status page and files keep it.
// A sink whose readers should not see what an error may quote does the same.
func (e Event) WithoutError() Event {
	if e.Error == "" {
		return e
	}
	var found bool
	if e.Summary, found = strings.CutSuffix(e.Summary, ": "+e.Error); !found {
		e.Summary = e.Type.message() // It was clipped in a log.
	}
	e.Error = ""
	return e
}
