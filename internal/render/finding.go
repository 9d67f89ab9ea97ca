package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
)

// findingRows are the rows of an alert, and the replicas that have the finding, naming up to limit.
func (o *overview) findingRows(f *diagnose.Finding, limit int) []describe.Row {
	rows := describe.Finding(f)
	if text := o.replicas(f, limit); text != "" {
		where := slices.IndexFunc(rows, func(r describe.Row) bool { return r.Label == "where" })
		rows = slices.Insert(rows, where+1, describe.Row{Label: "replicas", Text: text})
	}
	return rows
}

// count is the size of a finding, unless that is one.
func (o *overview) count(f *diagnose.Finding) string {
	if f.Count < 2 {
		return ""
	}
	return words.Plural(f.Count, o.unit)
}

func waited(f *diagnose.Finding) string {
	if f.WaitApproximate {
		return words.Around("for about ", words.Seconds(f.WaitSeconds), "")
	}
	return words.Around("for at least ", words.Seconds(f.WaitSeconds), "")
}

// behind names the function or job at the end of a finding's chain, if it has one.
func behind(f *diagnose.Finding) string {
	if f.Root == nil {
		return ""
	}
	text := words.Around("behind ", cmp.Or(describe.ShortName(f.Root.Site), describe.Job(f.Root.Job)), "")
	if f.Root.Inferred {
		return words.Around("likely ", text, "")
	}
	return text
}

// replicas says how many of several sources have the finding, and names the fewer: those or the others.
func (o *overview) replicas(f *diagnose.Finding, limit int) string {
	if len(o.sources) < 2 || len(f.Sources) == 0 {
		return ""
	}
	has := o.sourcesAt(f)
	having := slices.DeleteFunc(slices.Clone(o.sources), func(name string) bool { return !has[name] })
	others := slices.DeleteFunc(slices.Clone(o.sources), func(name string) bool { return has[name] })
	verb, names := "wait", words.Around("; not ", words.Some(others, limit), "")
	if len(has) == 1 {
		verb = "waits"
	}
	if len(others) >= len(has) {
		names = ": " + words.Some(having, limit)
	}
	if len(has) > len(f.Sources) {
		names += "; this finding is from " + words.Some(f.Sources, limit)
	}
	return fmt.Sprintf("%d of %d replicas %s at this line%s", len(has), len(o.sources), verb, names)
}

// sourcesAt is the sources that wait at f's line, under any finding: a younger wait has one of its own.
func (o *overview) sourcesAt(f *diagnose.Finding) map[string]bool {
	line := func(f *diagnose.Finding) string {
		return fmt.Sprint(f.Kind, " ", cmp.Or(f.Site.Func, f.Job), ":", f.Site.Line)
	}
	if o.byLine == nil {
		o.byLine = map[string]map[string]bool{}
		for i := range o.report.Findings {
			key := line(&o.report.Findings[i])
			if o.byLine[key] == nil {
				o.byLine[key] = map[string]bool{}
			}
			for _, name := range o.report.Findings[i].Sources {
				o.byLine[key][name] = true
			}
		}
	}
	return o.byLine[line(f)]
}
