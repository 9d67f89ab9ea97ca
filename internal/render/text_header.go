package render

import (
	"github.com/stuckdump/stuckdump/internal/words"
)

// header writes the verdict, and the programs that it is about.
func (t *textWriter) header() {
	claim, scope := t.headline()
	t.line(span{toneStyles[verdictTones[t.verdict]], claim}, span{plain, scope}, span{faint, words.Around(" (", t.details(), ")")})
	var programs []string
	for _, s := range t.report.Sources {
		if s.Program != nil {
			programs = append(programs, programText(s.Program))
		}
	}
	t.rows("program", plain, programs, t.limit(shownNames))
}

// recheck says how to find out whether the waits that are too young to judge are stuck.
func (t *textWriter) recheck(command []string) {
	if len(command) == 0 {
		t.row("next", span{plain, "nothing here shows that the wait below has lasted long enough to be a hang; " +
			"if the process is still there, settle it with stuckdump --interval 1m --pid PID"})
		return
	}
	t.row("next", span{plain, "the wait below is too young to judge; this settles it:"})
	// A command goes on over a line's end as a shell reads it, and is never broken inside a word.
	line := command[0]
	for _, word := range command[1:] {
		if !t.fits(line + " " + word + ` \`) {
			t.write([]span{{plain, rowIndent}, {bold, line + ` \`}})
			line = " "
		}
		line += " " + word
	}
	t.write([]span{{plain, rowIndent}, {bold, line}})
}
