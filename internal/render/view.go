package render

import (
	"fmt"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// A view is all that the page shows, of a report or of a status. Its sentences are made here, so
// that they are those of the text; the script only draws.
type view struct {
	// Live is set for a status, whose Time is the process's clock and whose Started tells a restart.
	Live     bool        `json:"live,omitempty"`
	Time     time.Time   `json:"time"`
	Started  time.Time   `json:"started,omitzero"`
	Tone     tone        `json:"tone"`
	Headline string      `json:"headline"`
	Details  string      `json:"details"`
	Notices  []toned     `json:"notices,omitempty"`
	Cards    []card      `json:"cards,omitempty"`
	Jobs     []jobRow    `json:"jobs,omitempty"`
	Runs     []runRow    `json:"runs,omitempty"`
	Events   []eventRow  `json:"events,omitempty"`
	Sources  []sourceRow `json:"sources,omitempty"`
}

// A card is a finding, or an open incident.
type card struct {
	// Key names the card in a link, and from one refresh to the next.
	Key   string `json:"key"`
	Badge toned  `json:"badge"`
	// Idle is set for a wait that shows no sign of a fault.
	Idle bool `json:"idle,omitempty"`
	// Brief and Size show while the card is closed.
	Brief   string            `json:"brief"`
	Size    string            `json:"size"`
	Rows    []describe.Row    `json:"rows"`
	Finding *diagnose.Finding `json:"finding"`
}

type runRow struct {
	report.RunStatus
	Source string `json:"source,omitempty"`
	// Waits stands for the finding, which would make a list of runs many times as large.
	Waits string `json:"waits,omitempty"`
}

type eventRow struct {
	Tone   tone         `json:"tone"`
	Fields report.Event `json:"fields"`
}

func eventRows(events []report.Event) (rows []eventRow) {
	for _, e := range events {
		rows = append(rows, eventRow{levelTones[e.Level()], e})
	}
	return rows
}

type sourceRow struct {
	Name       string `json:"name"`
	State      toned  `json:"state"`
	Notes      string `json:"notes"`
	Goroutines int    `json:"goroutines"`
}

// namesInPage is how many replicas a card names. The table of sources has them all.
const namesInPage = 12

func reportView(r *report.Report, now time.Time) *view {
	o := newOverview(r)
	v := &view{Tone: verdictTones[o.verdict], Events: eventRows(r.Events)}
	slices.Reverse(v.Events)
	claim, scope := o.headline()
	if o.verdict == stuck {
		claim = words.Plural(o.stuck, o.unit) + " stuck"
	}
	v.Headline = claim + scope
	if o.verdict == tooYoung {
		v.Notices = append(v.Notices, toned{warn, "Nothing shows yet that the waits below have lasted long enough to be hangs. Sampling for longer, with --interval 1m, settles it."})
	}
	for i := range r.Findings {
		v.Cards = append(v.Cards, o.card(i))
	}
	v.addSources(o)
	when := "taken "
	if v.Time.IsZero() {
		v.Time, when = now, "report written "
	}
	var program string
	if len(r.Sources) == 1 {
		program = programText(r.Sources[0].Program)
	}
	v.Details = words.JoinSet(" · ", when+timestamp(v.Time), program, o.details())
	return v
}

// brief is enough of a finding to choose it from a list.
func brief(f *diagnose.Finding) string {
	if f.Site.Func == "" && f.Job != "" {
		return f.What
	}
	var caller string
	if len(f.Callers) > 0 {
		caller = "called by " + describe.ShortName(f.Callers[0])
	}
	return words.JoinSet(" · ", describe.ShortLocation(f.Site), caller, behind(f), describe.Address(f), f.Resource)
}

func (o *overview) card(i int) card {
	f := &o.report.Findings[i]
	c := card{
		Key: fmt.Sprint("finding-", i+1), Badge: findingBadge(f), Idle: !o.needsAttention(f) && !f.Leak,
		Brief: brief(f), Size: words.JoinSet(" ", o.count(f), waited(f)), Rows: o.findingRows(f, namesInPage), Finding: f,
	}
	if c.Idle {
		c.Badge.Tone = neutral
	}
	if len(o.sources) > 1 {
		c.Brief = words.JoinSet(" · ", c.Brief, words.Around("in ", words.Some(f.Sources, shownPerLabel), ""))
	}
	return c
}

// addSources adds what each source has to say, and a table of them with the worst first.
func (v *view) addSources(o *overview) {
	sources := o.report.Sources
	for _, text := range o.failures(namesInPage) {
		v.Notices = append(v.Notices, toned{bad, text})
	}
	for _, text := range o.notes(shownPerLabel) {
		v.Notices = append(v.Notices, toned{warn, text})
	}
	for _, s := range sources {
		if s.Time.After(v.Time) {
			v.Time = s.Time
		}
		var name string
		if len(sources) > 1 {
			name = s.Name
			v.Sources = append(v.Sources, newSourceRow(s, o.hasStuck[s.Name]))
		}
		v.addRuns(s.Runs, name)
	}
	order := []tone{bad, warn, good}
	slices.SortStableFunc(v.Sources, func(a, b sourceRow) int { return slices.Index(order, a.State.Tone) - slices.Index(order, b.State.Tone) })
}

func newSourceRow(s report.Source, hasStuck bool) sourceRow {
	state := toned{good, "not stuck"}
	switch {
	case s.Program != nil && s.Program.State.Suspended():
		state = toned{bad, string(s.Program.State)}
	case hasStuck:
		state = toned{bad, "stuck"}
	case s.Error != "":
		state = toned{bad, "not read"}
	case s.Truncated:
		state = toned{warn, "partial"}
	}
	return sourceRow{s.Name, state, words.JoinSet("; ", append([]string{s.Error, programText(s.Program)}, s.Notes...)...), s.Goroutines}
}

func (v *view) addRuns(runs []report.RunStatus, source string) {
	for _, run := range runs {
		row := runRow{RunStatus: run, Source: source}
		if f := run.Finding; f != nil {
			row.Finding, row.Waits = nil, words.JoinSet(" · ", describe.ShortName(f.Site), describe.Kind(f), describe.Address(f))
		}
		v.Runs = append(v.Runs, row)
	}
}

func timestamp(t time.Time) string { return t.UTC().Format(time.DateTime + " MST") }
