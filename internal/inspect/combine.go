package inspect

import (
	"fmt"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/report"
)

// combine merges the reports of several processes, or saved reports of many, into one.
func combine(parts []*report.Report) *report.Report {
	if len(parts) == 1 {
		return parts[0]
	}
	all := &report.Report{Schema: report.Schema}
	names := make([]string, len(parts))
	results := make([]diagnosis.Result, len(parts))
	taken := map[string]bool{}
	for i, part := range parts {
		nameApart(part, taken)
		all.Sources = append(all.Sources, part.Sources...)
		all.Events = append(all.Events, part.Events...)
		names[i], results[i].Findings = part.Sources[0].Name, part.Findings
	}
	all.Findings = diagnosis.Merge(names, results).Findings
	return all
}

// nameApart numbers the sources whose names are taken, since findings refer to sources by name.
// Two addresses may differ only in what is not shown, and two saved reports may cover the same one.
func nameApart(part *report.Report, taken map[string]bool) {
	renamed := map[string]string{}
	for i, s := range part.Sources {
		name := s.Name
		for n := 2; taken[name]; n++ {
			name = fmt.Sprintf("%s (%d)", s.Name, n)
		}
		taken[name], renamed[s.Name], part.Sources[i].Name = true, name, name
	}
	for _, f := range part.Findings {
		for i, name := range f.Sources {
			f.Sources[i] = renamed[name]
		}
	}
}
