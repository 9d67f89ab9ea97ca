package report

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/alertlog"
	"github.com/stuckdump/stuckdump/internal/logfield"
)

// An alert's text, once escaped, fits in these many bytes. With the keys and numbers that comes to
// under 15 KiB, which leaves the logger room for its own fields within 16.
const (
	textBudget      = 11 << 9
	attrBudget      = 3 << 10
	stackBudget     = 7 << 9
	rootStackBudget = 3 << 9
)

// flatEvent is an Event whose finding and root are always there to be addressed.
type flatEvent struct {
	Event
	finding diagnose.Finding
	root    diagnose.Root
}

// code states each field of an alert but its stacks, for every sink and for reading it back.
func (e *flatEvent) code(c logfield.Codec) {
	f, root := &e.finding, &e.root
	// An all-clear only says which wait is over. Its alarm had the advice and the evidence.
	alarm := c.Omit(e.Type.isAllClear())

	c.Text("event", (*string)(&e.Type))
	c.Text("incident", &e.Incident)
	c.Text("job", &e.Job)
	c.ID("run", &e.Run)
	c.Count("count", &e.Count)
	c.Flag("counts_goroutines", &e.CountsGoroutines)
	c.KeepZero(e.Run != 0).Duration("elapsed_seconds", &e.Elapsed)
	c.Duration("deadline_seconds", &e.Deadline)
	c.Flag("reminder", &e.Reminder)
	c.Flag("secondary", &e.Secondary)
	c.Text("action", &e.Action)
	c.Text("outcome", (*string)(&e.Outcome))
	c.KeepZero(e.Type == Ended).Count("remaining", &e.Remaining)
	c.Flag("awaits_recovery", &e.AwaitsRecovery)
	c.Text("error", &e.Error)
	c.Text("blocked_by", &e.BlockedBy)
	c.Duration("late_seconds", &e.Late)
	c.Text("blocks", &e.Blocks)

	c.Text("kind", (*string)(&f.Kind))
	c.KeepZero(e.Finding != nil).Text("protocol", (*string)(&f.Protocol))
	c.Text("site", &f.Site.Func)
	c.Location("location", &f.Site)
	c.Callers("callers", &f.Callers)
	c.Text("panic_site", &f.PanicSite)
	c.Text("panic_location", &f.PanicLocation)
	c.Text("held_at", &f.HeldAt)
	alarm.Text("cause", &f.Cause)
	logfield.Lines(alarm, "chain", &f.Chain, func(l diagnose.Link) string { return l.Summary }, func(s string) diagnose.Link { return diagnose.Link{Summary: s} })
	alarm.Flag("never_ends", &f.NeverEnds)
	c.Flag("advancing", &f.Advancing)
	c.Text("root_kind", (*string)(&root.Kind))
	c.Text("root_site", &root.Site.Func)
	c.Location("root_location", &root.Site)
	c.Text("root_job", &root.Job)
	c.Text("root_what", &root.What)
	c.Flag("root_inferred", &root.Inferred)
	c.Text("peer", &f.Peer)
	c.Text("likely_peer", &f.LikelyPeer)
	c.Text("peer_name", &f.PeerName)
	c.Text("local", &f.Local)
	c.Text("resource", &f.Resource)
	alarm.Text("peer_state", &f.PeerState)
	alarm.Text("honours_context", (*string)(&f.HonoursContext))
	alarm.Answer("context_reached", &f.ContextReached)
	alarm.Answer("times_out", &f.TimesOut)
	alarm.Seconds("times_out_in_seconds", &f.TimesOutInSeconds)
	c.Text("what", &f.What)
	c.Text("summary", &e.Summary)
	alarm.Text("next_step", &f.NextStep)
	alarm.Text("fix", &f.Fix)
	logfield.Lines(alarm, "evidence", &f.Evidence, strings.TrimSpace, strings.TrimSpace)
}

func (e *flatEvent) codeStacks(c logfield.Codec) {
	alarm := c.Omit(e.Type.isAllClear())
	alarm.Stack("stack", &e.finding.Stack, e.finding.Site, stackBudget)
	alarm.Stack("root_stack", &e.root.Stack, e.root.Site, rootStackBudget)
}

// fields returns the alert's flat fields. The stacks come last, so that a log store that cuts long
// lines costs only frames.
func (e Event) fields() []slog.Attr {
	flat := flatEvent{Event: e}
	if e.Finding != nil {
		flat.finding = *e.Finding
		if e.Finding.Root != nil {
			flat.root = *e.Finding.Root
		}
	}
	attrs := make([]slog.Attr, 0, len(reservedKeys()))
	flat.code(logfield.Writer(&attrs))
	logfield.Fit(attrs, textBudget)
	attrs = append(attrs, e.userFields()...)
	flat.codeStacks(logfield.Writer(&attrs))
	return attrs
}

func (e Event) userFields() []slog.Attr { return logfield.Flatten(e.Attrs, reservedKeys(), attrBudget) }

func decodeFields(lookup func(key string) string) *flatEvent {
	var flat flatEvent
	flat.code(logfield.Reader(lookup))
	flat.codeStacks(logfield.Reader(lookup))
	return &flat
}

// reservedKeys are the keys that a user's attribute may not take.
var reservedKeys = sync.OnceValue(func() map[string]bool {
	keys := map[string]bool{}
	decodeFields(func(key string) string {
		keys[key] = true
		return ""
	})
	for _, key := range alertlog.LoggerKeys {
		keys[key] = true
	}
	return keys
})

// eventOf is the inverse of Event.fields.
func eventOf(entry alertlog.Entry) Event {
	flat := decodeFields(func(key string) string {
		if value, ok := entry.Fields[key]; ok {
			return value.String()
		}
		return ""
	})
	e := flat.Event
	e.Time = entry.Time
	for _, key := range slices.Sorted(maps.Keys(entry.Fields)) {
		if !reservedKeys()[key] {
			e.Attrs = append(e.Attrs, slog.Attr{Key: key, Value: entry.Fields[key]})
		}
	}
	if f := &flat.finding; f.Kind != "" {
		f.Verdict, f.Count, f.Job, f.Summary = diagnose.Stuck, max(e.Count, 1), e.Job, e.Summary
		if e.Type == Missed {
			f.Count, f.Job = 1, e.BlockedBy
		}
		if flat.root.Kind != "" {
			f.Root = &flat.root
		}
		e.Finding = f
	}
	return e
}

// MarshalJSON writes the event as its time and the flat fields of its alert, under 16 KiB.
func (e Event) MarshalJSON() ([]byte, error) {
	fields := e.fields()
	if !e.Time.IsZero() {
		fields = append([]slog.Attr{slog.String("time", e.Time.Format(time.RFC3339Nano))}, fields...)
	}
	out := []byte{'{'}
	for i, f := range fields {
		if i > 0 {
			out = append(out, ',')
		}
		key, _ := json.Marshal(f.Key) // A string always encodes.
		value, err := json.Marshal(f.Value.Any())
		if err != nil {
			return nil, fmt.Errorf("encoding field %s of an event: %w", key, err)
		}
		out = append(append(append(out, key...), ':'), value...)
	}
	return append(out, '}'), nil
}

// UnmarshalJSON reads what MarshalJSON wrote. Fields that it does not know become Attrs.
func (e *Event) UnmarshalJSON(data []byte) error {
	entry, err := alertlog.ParseJSON(data)
	if err != nil {
		return fmt.Errorf("decoding an event: %w", err)
	}
	*e = eventOf(entry)
	return nil
}
