package stackdump

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// wrapWidth returns the width of the terminal that the text was copied from, if its long lines
// were broken there, and otherwise zero.
func wrapWidth(text []byte) int {
	const narrowest, widest, enough = 60, 400, 2
	text = lex.FirstBytes(text, 2*sniffSize)
	width, full := 0, 0
	for line := range bytes.Lines(text) {
		if len(line)+7*bytes.Count(line, []byte("\t")) < width {
			continue // which is quicker to find out
		}
		if n := columns(line); n > width {
			width, full = n, 1
		} else if n == width {
			full++
		}
	}
	if width < narrowest || width > widest || full < enough {
		return 0
	}
	var previous []byte
	splitRows := 0
	for line := range bytes.Lines(text) {
		line = bytes.TrimRight(line, "\r\n")
		if r := (row{}); previous != nil && (!r.read(line, 0) || !r.certain) && !endsInRow(previous) {
			// Other rows can take the rest of any line, and so prove nothing.
			splitRows += lex.CountOf(r.spans(previous, line) && r.certain && slices.Contains([]rowKind{callRow, placeRow, profileFrameRow}, r.kind))
		}
		if previous = nil; columns(line) == width {
			previous = line
		}
	}
	return width * lex.CountOf(splitRows >= enough)
}

func columns(line []byte) (n int) {
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	for {
		tab := bytes.IndexByte(line, '\t')
		if tab < 0 {
			return n + utf8.RuneCount(line)
		}
		n, line = (n+utf8.RuneCount(line[:tab]))|7+1, line[tab+1:]
	}
}

func endsInRow(line []byte) bool {
	var r row
	for range r.findRows(line) {
		if r.end == len(line) && r.kind != brokenHeaderRow {
			return true
		}
	}
	return false
}

// spans reports whether a row starts in one line and ends with the next, and reads it into r.
func (r *row) spans(first, second []byte) bool {
	joined := slices.Concat(first, second)
	for start := range r.findRows(joined) {
		if start < len(first) && r.end == len(joined) {
			return len(second) > 0
		}
	}
	return false
}

// A rejoiner joins the lines that a terminal broke.
type rejoiner struct {
	started bool
	width   int    // zero if no lines are broken
	held    []byte // full-width lines, which the next may continue
	out     []byte
}

// join returns the lines of text that are known to be complete. At the end of the input, that is all.
func (u *rejoiner) join(text []byte, last bool) []byte {
	const longestRow = 4 << 10
	if !u.started {
		u.started, u.width = true, wrapWidth(text)
	}
	if u.width == 0 {
		return text
	}
	u.out = u.out[:0]
	for line := range bytes.Lines(text) {
		content := bytes.TrimRight(line, "\r\n")
		// A line can also just happen to fill the width.
		if len(u.held) > 0 && (endsInRow(u.held) && !new(row).spans(u.held, content) || indexOpening(content) == 0) {
			u.out, u.held = append(append(u.out, u.held...), '\n'), u.held[:0]
		}
		if columns(content) == u.width && len(u.held) < longestRow {
			u.held = append(u.held, content...)
		} else {
			u.out, u.held = append(append(u.out, u.held...), line...), u.held[:0]
		}
	}
	if last {
		u.out = append(u.out, u.held...)
	}
	return u.out
}
