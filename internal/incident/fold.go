package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

const (
	// What an incident has said before is folded into a count, for gaps that grow.
	firstFoldGap, foldFactor, lastFoldGap = 500 * time.Millisecond, 8, lastReminder
	// maxErrors is how many different errors of an incident get entries of their own.
	maxErrors = 4
	// maxUnfolded bounds the findings that a tally keeps apart.
	maxUnfolded = 256
)

// A topic is what can be folded into one event.
type topic struct {
	event               report.EventType
	outcome             report.Outcome
	action, errorShape  string
	reminder, secondary bool
	key                 diagnosis.Key
	// These keep runs of whose peer less is known from weakening what is said of the rest.
	hasPeer, provenPeer bool
}

// A tally is an event being built up from many runs.
type tally struct {
	topic
	shown    report.Event // the one that speaks for the rest
	count    int
	findings []*diagnose.Finding
}

// folding is what an incident has yet to send.
type folding struct {
	unsent []*tally
	told   map[topic]bool
	errors []string
	urgent bool // unsent has a topic that is new
	sendAt time.Time
	gap    time.Duration
	// A lull, which is some times the longest gap between pieces of news so far, ends the wait early.
	newsAt  time.Time
	newsGap time.Duration
}

func isEnd(t report.EventType) bool { return t == report.Ended || t == report.Resumed }

// isTotal reports whether the type's count is the incident's so far, and not one to add up.
func isTotal(t report.EventType) bool { return t == report.Missed || t == report.Shedding }

func (inc *Incident) topicOf(e report.Event) topic {
	about := topic{
		event: e.Type, outcome: e.Outcome, action: e.Action, errorShape: inc.shapeOf(e.Error), reminder: e.Reminder, secondary: e.Secondary,
	}
	if !isTotal(e.Type) {
		c := causeOf(hanging, e.Finding)
		about.key, about.hasPeer = c.key, c.peer != "" && !isEnd(e.Type)
		about.provenPeer = about.hasPeer && e.Finding.Peer != ""
	}
	return about
}

// shapeOf is an error's text without its ports, ids and times, or the last such if there are too many.
func (inc *Incident) shapeOf(text string) string {
	shape := strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")
	switch {
	case shape == "" || slices.Contains(inc.errors, shape):
	case len(inc.errors) < maxErrors:
		inc.errors = append(inc.errors, shape)
	default:
		shape = inc.errors[maxErrors-1]
	}
	return shape
}

func (inc *Incident) fold(e report.Event) {
	about := inc.topicOf(e)
	i := slices.IndexFunc(inc.unsent, func(t *tally) bool { return t.topic == about })
	if i < 0 {
		i, inc.unsent = len(inc.unsent), append(inc.unsent, &tally{topic: about, shown: e})
	}
	inc.unsent[i].add(e)
	if !inc.newsAt.IsZero() {
		inc.newsGap = max(inc.newsGap, e.Time.Sub(inc.newsAt))
	}
	inc.newsAt = e.Time
	// The ends of a few runs among many can wait.
	if !inc.told[about] && (!isEnd(e.Type) || inc.running == 0) {
		inc.told[about], inc.urgent = true, true
	}
	inc.wake(e.Time)
}

func (t *tally) add(e report.Event) {
	if isTotal(e.Type) {
		t.count, t.findings = 0, nil
	}
	if e.Elapsed > t.shown.Elapsed || isTotal(e.Type) || e.Error != "" {
		t.shown = e
	}
	t.count += e.Count
	if e.Finding != nil {
		t.findings = append(t.findings, e.Finding)
	}
	if len(t.findings) == maxUnfolded {
		t.findings = []*diagnose.Finding{t.finding()}
	}
}

func (t *tally) finding() *diagnose.Finding {
	if len(t.findings) < 2 {
		return t.shown.Finding
	}
	return new(diagnosis.Fold(t.findings))
}

// Expedite has the next Advance send what is being folded.
func (inc *Incident) Expedite() { inc.urgent = true }

// forgetReminders lets each reminder go out at once.
func (inc *Incident) forgetReminders() {
	maps.DeleteFunc(inc.told, func(about topic, _ bool) bool { return about.reminder })
}

// sendIfDue returns when what it has not sent is due.
func (inc *Incident) sendIfDue(now time.Time) time.Time {
	due := inc.newsAt.Add(max(firstFoldGap, gapFactor*inc.newsGap))
	if inc.sendAt.Before(due) {
		due = inc.sendAt
	}
	if inc.urgent || !due.After(now) {
		inc.send(now, false)
	}
	if len(inc.unsent) == 0 {
		return time.Time{}
	}
	return due
}

// send posts the tallies. If final is set, the last of them is the all-clear.
func (inc *Incident) send(now time.Time, final bool) {
	if len(inc.unsent) == 0 {
		return
	}
	var ends []*tally
	remaining := inc.running
	for _, t := range inc.unsent {
		if isEnd(t.event) {
			ends, remaining = append(ends, t), remaining+t.count
		} else {
			inc.tracker.Post(inc.complete(inc.eventOf(t, now)))
		}
	}
	for _, t := range ends {
		e := inc.eventOf(t, now)
		remaining -= t.count
		e.Remaining, e.AwaitsRecovery = remaining, remaining == 0 && !final
		if e.AwaitsRecovery {
			e.Remaining = 1
			e.Summary += "; the incident stays open until the job is well again"
		}
		inc.tracker.Post(inc.complete(e))
	}

	// A long peace starts the gaps afresh, and an urgent entry does not lengthen them.
	if now.Sub(inc.sendAt) > max(inc.gap, lastReminder) {
		inc.gap = 0
	}
	if !inc.sendAt.After(now) {
		inc.gap = min(max(foldFactor*inc.gap, firstFoldGap), lastFoldGap)
		inc.sendAt = now.Add(inc.gap)
	}
	inc.unsent, inc.urgent = nil, false
}

func (inc *Incident) eventOf(t *tally, now time.Time) report.Event {
	e := t.shown
	e.Time, e.Count, e.Finding = now, t.count, t.finding()
	if e.Count > 1 && !isTotal(e.Type) {
		e.Summary += fmt.Sprintf(" (%s alike)", inc.tracker.plural(e.Count))
	}
	return e
}

func (inc *Incident) complete(e report.Event) report.Event {
	e.Incident, e.Job, e.CountsGoroutines = inc.id, inc.Job(), inc.tracker.CountsGoroutines
	e.Summary = Summarise(e)
	return e
}

// Summarise adds to an event's summary its error, or else its diagnosis unless that is over.
func Summarise(e report.Event) string {
	diagnosis := ""
	if e.Finding != nil && !isEnd(e.Type) {
		diagnosis = e.Finding.Summary
	}
	return words.JoinSet(": ", e.Summary, cmp.Or(e.Error, diagnosis))
}
