package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

// A verdict is what a whole report comes to. The worst that applies is the one.
type verdict int

const (
	allClear verdict = iota
	// notKnown is for a report with goroutines missing, or with only warnings.
	notKnown
	tooYoung
	crashed
	unread
	stuck
	suspended
)

// An overview is what the text and the page both say of a report as a whole.
type overview struct {
	report  *report.Report
	verdict verdict
	// sources are the names of those that could be read, and suspended the programs that cannot run.
	sources   []string
	suspended []*report.Source
	// unit is what findings count: goroutines, or runs if they were made from alerts.
	unit                           string
	goroutines, stuck, idle, ended int
	partial                        bool
	// excerpt is set if a source is a few goroutines that somebody picked out, so that each is shown.
	excerpt bool
	leaks   []*diagnose.Finding
	// hasStuck has the sources with a stuck finding, if there are several sources.
	hasStuck map[string]bool
	// byLine has the sources that wait at each line.
	byLine map[string]map[string]bool
}

const maxPicked = 20

func newOverview(r *report.Report) *overview {
	o := &overview{report: r, unit: "goroutine", hasStuck: map[string]bool{}}
	raise := func(v verdict) { o.verdict = max(o.verdict, v) }
	for i := range r.Sources {
		s := &r.Sources[i]
		o.goroutines += s.Goroutines
		if s.Truncated {
			o.partial = true
			raise(notKnown)
		}
		if s.Excerpt {
			o.excerpt = o.excerpt || s.Goroutines <= maxPicked
			raise(notKnown)
		}
		if s.Error == "" {
			o.sources = append(o.sources, s.Name)
		} else {
			raise(unread)
		}
		if s.Program != nil && s.Program.State.Suspended() {
			o.suspended = append(o.suspended, s)
			raise(suspended)
		}
	}
	if o.goroutines == 0 && slices.ContainsFunc(r.Events, func(e report.Event) bool { return !e.CountsGoroutines }) {
		o.unit = "run"
	}
	for i := range r.Findings {
		switch f := &r.Findings[i]; {
		case f.Verdict == diagnose.Stuck:
			o.stuck += f.Count
			raise(stuck)
			for _, name := range f.Sources {
				o.hasStuck[name] = true
			}
		case f.Verdict == report.Over:
			o.ended += f.Count
		case describe.Crashed(f):
			raise(crashed)
		case f.TooYoung:
			raise(tooYoung)
		case o.needsAttention(f):
			raise(notKnown)
		case f.Leak:
			o.leaks = append(o.leaks, f)
		default:
			o.idle += f.Count
		}
	}
	return o
}

// needsAttention is false for the waits of a healthy process, which are listed only on request.
// A run that a watchdog has called slow is not one of those.
func (o *overview) needsAttention(f *diagnose.Finding) bool {
	return f.Verdict != diagnose.Waiting || f.TooYoung || describe.Crashed(f) || o.excerpt && !f.Leak || f.Job != "" && len(o.report.Events) > 0
}

// headline is the verdict in a few words, and the sources that it is about.
func (o *overview) headline() (claim, scope string) {
	total, where := len(o.report.Sources), strings.Join(o.sources, "")
	if len(o.sources) > 1 {
		where = words.Plural(len(o.sources), "source")
		if n := len(o.hasStuck); 0 < n && n < len(o.sources) {
			where = words.Thousands(n) + " of " + where
		}
	}
	scope = words.Around(" in ", where, "")
	var failed string
	if len(o.sources) < total {
		failed = fmt.Sprintf("%s of %s could not be read", words.Thousands(total-len(o.sources)), words.Plural(total, "source"))
	}
	switch o.verdict {
	case suspended:
		return o.suspendedText(), words.Around("; ", failed, "")
	case stuck:
		return words.Thousands(o.stuck) + " stuck", scope + words.Around("; ", counted(total-len(o.sources), "other source"), " could not be read")
	case unread:
		if len(o.sources) == 0 {
			return "No source could be read", ""
		}
		return failed, "; nothing is known to be stuck" + scope
	case crashed:
		return "A goroutine crashed the process", scope + "; nothing is known to have been stuck"
	case tooYoung, notKnown:
		return "Nothing is known to be stuck", scope
	}
	return "Nothing is stuck", scope
}

// details counts what the report covers.
func (o *overview) details() string {
	var partial string
	if o.partial {
		partial = "partial"
	} else if o.excerpt {
		partial = "an excerpt"
	}
	return words.JoinSet(", ", counted(o.goroutines, "goroutine"), counted(len(o.report.Events), "alert"),
		words.Around("", counted(o.ended, o.unit), " ended"), partial)
}

func (o *overview) idleText() string {
	return words.Around("", counted(o.idle, o.unit), " in waits that show no sign of a fault")
}

// counted is a count with its noun, or nothing for none.
func counted(n int, noun string) string {
	if n == 0 {
		return ""
	}
	return words.Plural(n, noun)
}
