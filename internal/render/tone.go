package render

import (
	"log/slog"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/report"
)

// A tone is how grave something is, which the page and the terminal each show as a colour.
type tone string

const (
	bad     tone = "bad"
	warn    tone = "warn"
	good    tone = "good"
	neutral tone = "idle"
)

var verdictTones = map[verdict]tone{allClear: good, notKnown: warn, tooYoung: warn, crashed: bad, unread: bad, stuck: bad, suspended: bad}

// toned is a badge or a notice.
type toned struct {
	Tone tone   `json:"tone"`
	Text string `json:"text"`
}

// findingBadge is a finding's verdict in one word.
func findingBadge(f *diagnose.Finding) toned {
	switch {
	case describe.Crashed(f):
		return toned{bad, "crashed"}
	case f.Verdict == diagnose.Stuck:
		return toned{bad, string(f.Verdict)}
	case f.Verdict == report.Over:
		return toned{good, string(f.Verdict)}
	}
	return toned{warn, string(f.Verdict)}
}

var levelTones = map[slog.Level]tone{slog.LevelInfo: good, slog.LevelWarn: warn, slog.LevelError: bad}
