package render

import (
	"cmp"
	"fmt"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
)

// table gives each finding a line, and folds those past the room that there is. A stuck finding is
// worth more than a short report, so those fold only past a screen of their own.
func (t *textWriter) table(findings []*diagnose.Finding) {
	if len(findings) == 0 {
		return
	}
	shown := len(findings)
	if room := max(t.room()-1, minTableRows); shown > room {
		shown = room - 1
		for shown < min(len(findings), screenLines) && findings[shown].Verdict == diagnose.Stuck {
			shown++
		}
	}
	countWidth, kindWidth := 0, 0
	for _, f := range findings[:shown] {
		countWidth = max(countWidth, len(words.Thousands(f.Count)))
		kindWidth = max(kindWidth, len(describe.Kind(f)))
	}
	t.line()
	for _, f := range findings[:shown] {
		badge, replicas := findingBadge(f), ""
		if len(t.sources) > 1 && len(f.Sources) > 0 {
			replicas = fmt.Sprintf("%d of %d replicas", len(f.Sources), len(t.sources))
		}
		t.clipped(span{toneStyles[badge.Tone], pad(badge.Text, len(diagnose.Waiting))},
			span{plain, fmt.Sprintf(" %*s × %s  ", countWidth, words.Thousands(f.Count), pad(describe.Kind(f), kindWidth))},
			span{cyan, cmp.Or(describe.ShortName(f.Site), f.What)},
			span{faint, words.Around("  ", words.JoinSet(", ", describe.ShortLocation(f.Site), describe.Job(f.Job), behind(f), f.Peer, words.Seconds(f.WaitSeconds), replicas), "")})
	}
	if folded := findings[shown:]; len(folded) > 0 {
		goroutines := 0
		for _, f := range folded {
			goroutines += f.Count
		}
		t.line(span{faint, fmt.Sprintf("%s %s with %s; --all shows them", ellipsis, words.Plural(len(folded), "more finding"), words.Plural(goroutines, t.unit))})
	}
}
