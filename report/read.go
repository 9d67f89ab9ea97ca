package report

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/stuckdump/stuckdump/internal/alertlog"
	"github.com/stuckdump/stuckdump/internal/logtext"
	"github.com/stuckdump/stuckdump/internal/words"
)

// ErrNotReport is the error for input that holds no report, incident or alert.
var ErrNotReport = errors.New("no report, incident file or alert found")

// Read opens a JSON report, an incident file, a saved status, or a log with alerts among its lines,
// in any encoding that [stackdump.Parse] accepts. A report made from alerts has one source, with
// no name, and a finding for each incident: stuck, waiting if it was only slow, or [Over].
func Read(r io.Reader) (*Report, error) {
	in := bufio.NewReaderSize(logtext.Decode(r, logtext.DefaultLimits), alertlog.BlockBytes)
	// An error here comes again at the next read.
	if head, _ := in.Peek(in.Size()); !startsLikeDocument(head) {
		return readLog(in)
	}
	data, err := io.ReadAll(io.LimitReader(in, alertlog.MaxBytes+1))
	if len(data) > alertlog.MaxBytes {
		err = alertlog.ErrTooLarge
	}
	if err != nil && !logtext.EndedEarly(err) {
		return nil, fmt.Errorf("reading a report: %w", err)
	}
	if rep, err := decodeDocument(data); rep != nil || err != nil {
		return rep, err
	}
	return readLog(io.MultiReader(bytes.NewReader(data), in))
}

const maxAlerts = 100_000

// alertKey tells apart alerts, so that one pasted twice or exported in two forms counts once.
type alertKey struct {
	kind                   EventType
	job, incident, summary string
	run                    uint64
	elapsed, late          time.Duration
	count, remaining       int
}

func readLog(r io.Reader) (*Report, error) {
	var events []Event
	seen, cut := map[alertKey]bool{}, 0
	isEvent := func(name string) bool { return messages[EventType(name)] != "" }
	err := alertlog.Scan(r, isEvent, func(entry alertlog.Entry) error {
		e := eventOf(entry)
		switch key := (alertKey{e.Type, e.Job, e.Incident, e.Summary, e.Run, e.Elapsed, e.Late, e.Count, e.Remaining}); {
		case seen[key]:
		case len(events) == maxAlerts:
			return fmt.Errorf("the log has over %s; export a shorter time, or one job", words.Plural(maxAlerts, "alert"))
		default:
			seen[key], events = true, append(events, e)
			if entry.Cut {
				cut++
			}
		}
		return nil
	})
	var losses []string
	if cut > 0 {
		losses = append(losses, words.Plural(cut, "alert")+" cut short; copy whole lines to see all of the diagnosis")
	}
	if logtext.EndedEarly(err) {
		losses = append(losses, "the input is cut short, so later alerts may be missing")
	} else if err != nil {
		return nil, fmt.Errorf("reading a report: %w", err)
	}
	if len(events) == 0 {
		return nil, ErrNotReport
	}
	rep := fromEvents(events, losses...)
	rep.Sources[0].Truncated = len(losses) > 0
	return rep, nil
}
