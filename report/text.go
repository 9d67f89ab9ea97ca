package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
)

// String returns the event as a block of text for a terminal, with no final newline.
func (e Event) String() string {
	var out strings.Builder
	out.WriteString(words.Printable(e.headline()))
	row := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&out, "\n  %-*s%s", describe.LabelWidth, label, words.Printable(text))
		}
	}
	// The summary is left out where the headline and the diagnosis say the same.
	if e.Type != Ended && !e.CountsGoroutines && (e.Finding == nil || !slices.Contains([]EventType{Overrun, Slow, Unfinished}, e.Type)) {
		row("summary", e.Summary)
	}
	if e.Finding != nil && !e.Type.isAllClear() {
		for _, r := range describe.Finding(e.Finding) {
			row(r.Label, r.Text)
		}
	}
	row("blocks", e.Blocks)
	row("action", e.Action)
	row("attrs", describe.Attrs(e.userFields()))
	return out.String()
}

// headline says in one line what happened, to which job.
func (e Event) headline() string {
	unit, age := "run", "running for "
	if e.CountsGoroutines {
		if e.Type != Overrun {
			return e.Summary // "Has ended" and "has failed" would seem to be said of the program.
		}
		unit, age = "goroutine", "for at least "
	}
	head := e.Type.message()
	if predicate, ok := strings.CutPrefix(head, "job "); ok && e.Job != "" {
		head = describe.Job(e.Job) + " " + predicate
	}
	var count, remaining string
	if e.Count > 1 && e.Type != Dropped {
		count = words.Plural(e.Count, unit)
	}
	elapsed := words.Around(age, words.Roughly(e.Elapsed), "")
	if e.Type == Ended || e.Type == Failed {
		elapsed = words.JoinSet(" ", string(e.Outcome), words.Around("after ", words.Roughly(e.Elapsed), ""))
	}
	if e.AwaitsRecovery {
		remaining = "the job is not yet well"
	} else if e.Remaining > 0 {
		remaining = words.Thousands(e.Remaining) + " still there"
	}
	return words.JoinSet(": ", head, words.JoinSet(", ", count, elapsed, words.Around("deadline ", words.Roughly(e.Deadline), ""), remaining,
		words.Around("", words.Roughly(e.Late), " late"), words.Around("behind ", describe.Job(e.BlockedBy), "")))
}
