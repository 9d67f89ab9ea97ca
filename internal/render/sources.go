package render

import (
	"fmt"
	"strings"

	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

func (o *overview) notes(limit int) []string {
	return o.bySource(limit, func(s report.Source) []string {
		if s.Truncated && len(s.Notes) == 0 {
			return []string{"the dump is partial"}
		}
		return s.Notes
	})
}

func (o *overview) failures(limit int) []string {
	return o.bySource(limit, func(s report.Source) []string { return []string{s.Error} })
}

// bySource lists what the sources have to say, each text once, after the names of up to limit of those that say it.
func (o *overview) bySource(limit int, says func(report.Source) []string) []string {
	var texts []string
	names := map[string][]string{}
	for _, s := range o.report.Sources {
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
		if who := words.Some(names[text], limit); len(o.report.Sources) > 1 && !strings.Contains(text, who) {
			texts[i] = who + ": " + text
		}
	}
	return texts
}

func (o *overview) suspendedText() string {
	p := o.suspended[0].Program
	return words.Program(p.Name, p.PID) + " " + words.Halted(string(p.State)) + words.Around(", and ", counted(len(o.suspended)-1, "other program"), " cannot run")
}

// programText is the process as the kernel shows it, or empty if that was not asked.
func programText(p *stackdump.Program) string {
	if p == nil {
		return ""
	}
	return words.Program(p.Name, p.PID) + ": " + words.JoinSet(", ", p.GoVersion, string(p.State), fmt.Sprintf("%.0f%% CPU", p.CPUPercent),
		words.Around("up ", words.Seconds(p.UptimeSeconds), ""))
}
