package stackdump

import (
	"bytes"
	"unicode"

	"github.com/stuckdump/stuckdump/internal/lex"
	"github.com/stuckdump/stuckdump/internal/logtext"
)

// escapedBreaks show that a dump's newlines are escaped, where a lone \n could be part of a Windows path.
var escapedBreaks = []string{`]:\n`, `\n\t`, `\\n\\t`, `\n#`, `]:\r\n`}

// Unfold finds a dump that is on one line with no double quotes around it, as syslog and Python print one.
func (*finder) Unfold(line []byte) (start int, lines []byte) {
	if start = indexOpening(line); start < 0 || isLabelledHeader(line[start:]) {
		return 0, nil
	}
	text := line[start:]
	if _, notice := indexCrash(line[:start]); notice >= 0 {
		start = notice
	}
	for _, lineBreak := range append([]string{"#012"}, logtext.HTMLBreaks...) {
		if lex.Contains(text, lineBreak) {
			return start, bytes.ReplaceAll(line[start:], []byte(lineBreak), []byte("\n"))
		}
	}
	for _, sign := range escapedBreaks {
		// With nothing after it, the break is only the suffix of a single row.
		if _, after, ok := bytes.Cut(text, []byte(sign)); ok && showsDump(after) {
			return start, logtext.Unescape(line[start:])
		}
	}
	if lineBreak := learnBreak(text); lineBreak != nil {
		return start, bytes.ReplaceAll(line[start:], lineBreak, []byte("\n"))
	}
	return 0, nil
}

// learnBreak finds what stands for a newline in a dump on one line: the same text follows each
// of its first two rows.
func learnBreak(text []byte) []byte {
	const longestBreak, longestRow = 16, 2000
	var r row
	if !r.read(text, 0) || !r.opens() {
		return nil
	}
	rest := lex.FirstBytes(text[r.end:], longestRow)
	for n := min(longestBreak, len(rest)); n > 0; n-- {
		lineBreak := rest[:n]
		second, _, found := bytes.Cut(rest[n:], lineBreak)
		// Spaces are inside rows too, so readOneLine has them. A small letter is the start of a symbol and of its file.
		if found && !unicode.IsLower(rune(rest[0])) && lex.SkipIndent(lineBreak, 0) < n && r.read(second, 0) && r.followsOpening() && r.end == len(second) {
			return lineBreak
		}
	}
	return nil
}

// isLabelledHeader reports whether text is all one header, so that what looks like an encoding is a label.
func isLabelledHeader(text []byte) bool {
	var r row
	return r.read(text, 0) && r.kind == headerRow && r.end == len(text) && r.labels != nil
}

// readOneLine routes the rows of a dump whose newlines have become spaces.
func (f *finder) readOneLine(outer logtext.Source, line []byte, start int) {
	f.otherLines++
	if _, notice := indexCrash(line[:start]); notice >= 0 {
		f.notices.read(outer, line[:start], f.position())
		start = notice
	}
	from := outer.With(line[:start], nil)
	for range f.row.findRows(line[start:]) {
		if f.route(from, &f.row); f.table.err != nil {
			return
		}
	}
}
