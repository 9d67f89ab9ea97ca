package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
)

// TextOptions say how WriteText shows a report.
type TextOptions struct {
	// Color uses ANSI colours.
	Color bool
	// All shows every finding, frame, note, run and event, instead of about one screen.
	All bool
}

// What a folded report shows.
const (
	screenLines   = 24
	shownInFull   = 3
	minTableRows  = 3
	shownPerLabel = 2
	shownEvents   = 4
	shownNames    = 4
)

// WriteText writes the report for a terminal: the verdict, the first findings in full, a line for
// each of the next, and what is known of the sources.
func WriteText(w io.Writer, r *Report, opts TextOptions) error {
	t := textWriter{
		screen:  screen{out: bufio.NewWriter(w), color: opts.Color},
		report:  r,
		sources: r.readSources(),
		all:     opts.All,
	}
	t.headline()
	rest := r.Findings
	for i := 0; len(rest) > 0 && t.showsInFull(i); i++ {
		t.finding(&rest[0], i == 0 || t.all)
		rest = rest[1:]
	}
	// The footer always shows, so the table gets the lines that it leaves.
	footer := t
	footer.screen = screen{out: bufio.NewWriter(io.Discard)}
	footer.footer()
	t.table(rest, screenLines-t.lines-footer.lines-1)
	t.footer()
	if err := t.out.Flush(); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

type textWriter struct {
	screen
	report *Report
	// sources are the names of those that could be read.
	sources []string
	all     bool
}

// limit is n, unless everything is to be shown.
func (t *textWriter) limit(n int) int {
	if t.all {
		return math.MaxInt32
	}
	return n
}

func (t *textWriter) showsInFull(i int) bool {
	f := &t.report.Findings[i]
	if t.all || i < shownInFull && f.Verdict == diagnose.Stuck {
		return true
	}
	// With nothing stuck, the first wait is a suspect only in a job, on the network or among few.
	return i == 0 && (f.Job != "" || f.Protocol != "" || f.Kind == diagnose.NetRead || len(t.report.Findings) <= shownInFull)
}

func (t *textWriter) headline() {
	r := t.report
	counts := map[diagnose.Verdict]int{}
	for i := range r.Findings {
		counts[r.Findings[i].Verdict] += r.Findings[i].Count
	}
	verdict := span{green, "Nothing is stuck"}
	switch stuck := counts[diagnose.Stuck]; {
	case slices.ContainsFunc(r.Findings, func(f diagnose.Finding) bool { return f.Verdict == diagnose.Stuck }):
		verdict = span{red, thousands(stuck) + " stuck"}
	case len(t.sources) == 0 && len(r.Sources) > 0:
		t.line(span{red, "No source could be read"})
		return
	}
	goroutines, plumbing, partial := 0, 0, ""
	for _, s := range r.Sources {
		goroutines += s.Goroutines
		plumbing += s.Plumbing
		if s.Truncated {
			partial = "partial"
		}
	}
	amount := func(n int, words string) string {
		if n == 0 {
			return ""
		}
		return words
	}
	where := strings.Join(t.sources, "")
	if len(t.sources) < len(r.Sources) {
		where = fmt.Sprintf("%s of %s", thousands(len(t.sources)), plural(len(r.Sources), "source"))
	} else if len(t.sources) > 1 {
		where = plural(len(t.sources), "source")
	}
	details := joinSet(", ",
		amount(goroutines, plural(goroutines, "goroutine")),
		amount(len(r.Events), plural(len(r.Events), "alert")),
		amount(counts[diagnose.Waiting], thousands(counts[diagnose.Waiting])+" waiting"),
		amount(plumbing, thousands(plumbing)+" plumbing"),
		amount(counts[Over], thousands(counts[Over])+" ended"),
		partial)
	t.line(verdict, span{plain, around(" in ", where, "")}, span{faint, around(" (", details, ")")})
}

func verdictStyle(v diagnose.Verdict) style {
	switch v {
	case diagnose.Stuck:
		return red
	case Over:
		return green
	}
	return yellow
}

func (t *textWriter) finding(f *diagnose.Finding, withStack bool) {
	var count string
	if f.Count > 1 {
		count = plural(f.Count, "goroutine")
	}
	t.line()
	t.line(span{verdictStyle(f.Verdict), strings.ToUpper(string(f.Verdict))}, span{bold, " " + describeKind(f)},
		span{plain, around(": ", joinSet(", ", describeJob(f.Job), count, around("for at least ", waited(f), "")), "")})
	for _, r := range describe(f) {
		if r.text == "" {
			continue
		}
		if r.label != "where" {
			t.row(r.label, span{plain, r.text})
			continue
		}
		t.row(r.label, span{cyan, r.text})
		t.replicas(f)
	}
	if f.Site.Func == "" {
		t.replicas(f)
	}
	if !withStack {
		return
	}
	t.rows("why", plain, f.Evidence, t.limit(shownPerLabel))
	if f.Root == nil || len(f.Root.Stack) == 0 {
		t.stack("stack", f.Stack, stackLines)
		return
	}
	t.stack("stack", f.Stack, stackLines/2)
	t.stack("root", f.Root.Stack, stackLines/2)
}

func waited(f *diagnose.Finding) string { return roughly(fromSeconds(f.WaitSeconds)) }

// replicas says how many of several sources have the finding, and names the fewer: those or the others.
func (t *textWriter) replicas(f *diagnose.Finding) {
	if len(t.sources) < 2 || len(f.Sources) == 0 {
		return
	}
	has := make(map[string]bool, len(f.Sources))
	for _, name := range f.Sources {
		has[name] = true
	}
	others := slices.DeleteFunc(slices.Clone(t.sources), func(name string) bool { return has[name] })
	verb, names := "wait", around("; not ", some(others, t.limit(shownNames)), "")
	if len(has) == 1 {
		verb = "waits"
	}
	if len(others) >= len(has) {
		names = ": " + some(f.Sources, t.limit(shownNames))
	}
	t.row("", span{bold, fmt.Sprintf("%d of %d replicas %s at this line", len(has), len(t.sources), verb)}, span{plain, names})
}

// table gives each finding a line, and folds those past the room that there is. A stuck finding is
// worth more than a short report, so those fold only past a screen of their own.
func (t *textWriter) table(findings []diagnose.Finding, room int) {
	if len(findings) == 0 {
		return
	}
	shown := len(findings)
	if room = max(room, minTableRows); shown > room {
		shown = room - 1
		for shown < min(len(findings), screenLines) && findings[shown].Verdict == diagnose.Stuck {
			shown++
		}
	}
	countWidth, kindWidth := 0, 0
	for i := range shown {
		countWidth = max(countWidth, len(thousands(findings[i].Count)))
		kindWidth = max(kindWidth, len(describeKind(&findings[i])))
	}
	t.line()
	for i := range shown {
		f := &findings[i]
		var replicas string
		if len(t.sources) > 1 && len(f.Sources) > 0 {
			replicas = fmt.Sprintf("%d of %d replicas", len(f.Sources), len(t.sources))
		}
		t.line(span{verdictStyle(f.Verdict), pad(string(f.Verdict), len(diagnose.Waiting))},
			span{plain, fmt.Sprintf(" %*s × %s  ", countWidth, thousands(f.Count), pad(describeKind(f), kindWidth))},
			span{cyan, cmp.Or(f.Site.Func, f.What)},
			span{faint, around("  ", joinSet(", ", shortLocation(f.Site), describeJob(f.Job), f.Peer, waited(f), replicas), "")})
	}
	if folded := findings[shown:]; len(folded) > 0 {
		goroutines := 0
		for i := range folded {
			goroutines += folded[i].Count
		}
		t.line(span{faint, fmt.Sprintf("%s %s with %s; --all shows them", ellipsis, plural(len(folded), "more finding"), plural(goroutines, "goroutine"))})
	}
}

// footer has the events, the watchdogs' runs, and what was lost or could not be read.
func (t *textWriter) footer() {
	events, runs, notes, failures := t.events(), t.runs(), t.notes(), t.failures()
	if len(events)+len(runs)+len(notes)+len(failures) == 0 {
		return
	}
	t.line()
	t.rows("alerts", plain, events, len(events))
	t.rows("runs", plain, runs, t.limit(shownPerLabel))
	t.rows("note", yellow, notes, t.limit(shownPerLabel))
	t.rows("error", red, failures, t.limit(shownNames))
}

// events describes the latest events, oldest first.
func (t *textWriter) events() []string {
	var lines []string
	events := t.report.Events
	if earlier := len(events) - t.limit(shownEvents); earlier > 1 {
		lines = append(lines, ellipsis+" "+plural(earlier, "earlier alert"))
		events = events[earlier:]
	}
	for _, e := range events {
		var when string
		if !e.Time.IsZero() {
			when = e.Time.UTC().Format(time.DateTime + "Z")
		}
		lines = append(lines, joinSet(" ", when, e.headline(), around("(", e.Action, ")"), around("[", describeAttrs(e.Attrs), "]")))
	}
	return lines
}

// runs describes the runs under way, a line for each job, those that are overdue first.
func (t *textWriter) runs() []string {
	type jobRuns struct {
		oldest         RunStatus
		count, overdue int
	}
	var jobs []*jobRuns
	byName := map[string]*jobRuns{}
	for _, s := range t.report.Sources {
		for _, run := range s.Runs {
			job := byName[run.Job]
			if job == nil {
				job = &jobRuns{oldest: run}
				byName[run.Job], jobs = job, append(jobs, job)
			}
			if job.count++; run.Overdue {
				job.overdue++
			}
			if run.ElapsedSeconds > job.oldest.ElapsedSeconds {
				job.oldest = run
			}
		}
	}
	slices.SortStableFunc(jobs, func(a, b *jobRuns) int { return cmp.Compare(b.overdue, a.overdue) })
	lines := make([]string, len(jobs))
	for i, job := range jobs {
		lines[i] = fmt.Sprintf("%s: %s running, %s overdue", describeJob(job.oldest.Job), thousands(job.count), thousands(job.overdue)) +
			around(", for up to ", roughly(fromSeconds(job.oldest.ElapsedSeconds)), "") +
			around(", deadline ", roughly(fromSeconds(job.oldest.DeadlineSeconds)), "")
	}
	return lines
}

func (t *textWriter) notes() []string {
	return t.bySource(func(s Source) []string {
		if s.Truncated && len(s.Notes) == 0 {
			return []string{"the dump is partial"}
		}
		return s.Notes
	})
}

func (t *textWriter) failures() []string {
	return t.bySource(func(s Source) []string { return []string{s.Error} })
}

// bySource lists what the sources have to say, each text once, after the names of those that say it.
func (t *textWriter) bySource(says func(Source) []string) []string {
	var texts []string
	names := map[string][]string{}
	for _, s := range t.report.Sources {
		for _, text := range says(s) {
			if text == "" {
				continue
			}
			if names[text] == nil {
				texts = append(texts, text)
			}
			names[text] = append(names[text], s.Name)
		}
	}
	for i, text := range texts {
		if who := some(names[text], t.limit(shownPerLabel)); len(t.report.Sources) > 1 && !strings.Contains(text, who) {
			texts[i] = who + ": " + text
		}
	}
	return texts
}
