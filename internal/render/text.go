package render

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// TextOptions say how Text shows a report.
type TextOptions struct {
	// Color uses ANSI colours.
	Color bool
	// All shows every finding, frame, note, run and event, instead of about one screen.
	All bool
	// Width is the terminal's, which every line then fits. Zero means any length.
	Width int
	// Recheck is the command that would settle the waits that are too young to judge, as words
	// quoted for a shell. It is empty if the sources cannot be looked at again.
	Recheck []string
}

// What a folded report shows.
const (
	screenLines   = 24
	shownInFull   = 3
	minTableRows  = 2
	shownPerLabel = 2
	shownEvents   = 4
	shownNames    = 4
)

// Text writes the report for a terminal: the verdict, the first findings in full, a line for
// each of the next, and what is known of the sources.
func Text(w io.Writer, r *report.Report, opts TextOptions) error {
	t := textWriter{overview: newOverview(r), all: opts.All}
	t.color, t.width = opts.Color, opts.Width
	// The footer always shows, so it is made first and the findings get the lines that it leaves.
	t.footer()
	footer := t.out.String()
	t.out.Reset()

	t.header()
	if t.verdict == tooYoung {
		t.recheck(opts.Recheck)
	}
	full, rest := t.split()
	for i, f := range full {
		t.finding(f)
		if i == 0 || t.all {
			t.evidence(f, min(len(rest), minTableRows)+1)
		}
	}
	t.table(rest)
	t.out.WriteString(footer)
	if _, err := t.out.WriteTo(w); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

type textWriter struct {
	screen
	*overview
	all bool
}

// limit is n, unless everything is to be shown.
func (t *textWriter) limit(n int) int {
	if t.all {
		return math.MaxInt32
	}
	return n
}

// split picks the findings to show in full: the first, and the next stuck ones that are other hangs.
func (t *textWriter) split() (full, rest []*diagnose.Finding) {
	for i := range t.report.Findings {
		f := &t.report.Findings[i]
		if !t.all && !t.needsAttention(f) {
			continue
		}
		if t.all || len(full) == 0 || len(full) < shownInFull && f.Verdict == diagnose.Stuck &&
			!slices.ContainsFunc(full, func(shown *diagnose.Finding) bool { return oneHang(f, shown) }) {
			full = append(full, f)
		} else {
			rest = append(rest, f)
		}
	}
	return full, rest
}

// oneHang reports whether two findings have a site in common, their own or their root's.
func oneHang(a, b *diagnose.Finding) bool {
	sites := func(f *diagnose.Finding) []string {
		if f.Root == nil {
			return []string{describe.Location(f.Site)}
		}
		return []string{describe.Location(f.Site), describe.Location(f.Root.Site)}
	}
	return slices.ContainsFunc(sites(a), func(site string) bool { return site != "" && slices.Contains(sites(b), site) })
}

// room is how many lines of the screen are left.
func (t *textWriter) room() int { return screenLines - t.lines }

var toneStyles = map[tone]style{bad: red, warn: yellow, good: green}

func (t *textWriter) finding(f *diagnose.Finding) {
	t.line()
	badge, kind := findingBadge(f), " "+describe.Kind(f)
	if describe.Crashed(f) {
		kind = ""
	}
	t.line(span{toneStyles[badge.Tone], strings.ToUpper(badge.Text)}, span{bold, kind},
		span{plain, words.Around(": ", words.JoinSet(", ", describe.Job(f.Job), t.count(f), waited(f)), "")})
	for _, r := range t.findingRows(f, t.limit(shownNames)) {
		t.row(r.Label, span{rowStyles[r.Label], r.Text})
	}
}

var rowStyles = map[string]style{"panic": red, "deadlock": red, "ends": red, "where": cyan, "replicas": bold, "cause": bold, "next": bold}

// evidence writes a finding's evidence and stacks, and tries to leave some lines of the screen.
func (t *textWriter) evidence(f *diagnose.Finding, leave int) {
	t.rows("why", plain, f.Evidence, t.limit(shownPerLabel))
	room := min(t.room()-leave, maxStackLines)
	if f.Root == nil || len(f.Root.Stack) == 0 {
		t.stack("stack", f.Stack, f.Site, room)
		return
	}
	t.stack("stack", f.Stack, f.Site, room/2)
	t.stack("root", f.Root.Stack, f.Root.Site, room-room/2)
}
