package render

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
)

const ellipsis = "…"

// A style is the parameters of an ANSI colour sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "33"
	cyan   style = "1;36"
)

// A span is a piece of a line in one style.
type span struct {
	style style
	text  string
}

// A screen gathers lines for a terminal, each printable and no wider than it.
type screen struct {
	out   bytes.Buffer
	color bool
	// width is zero for lines of any length.
	width int
	lines int
}

// minWidth is the narrowest that lines are made to fit.
const minWidth = 30

var rowIndent = strings.Repeat(" ", len("  ")+describe.LabelWidth)

// write writes one line as it is, but for its control characters.
func (s *screen) write(spans []span) {
	for _, sp := range spans {
		if text := words.Printable(sp.text); s.color && sp.style != plain && text != "" {
			s.out.WriteString("\x1b[" + string(sp.style) + "m" + text + "\x1b[0m")
		} else {
			s.out.WriteString(text)
		}
	}
	s.out.WriteByte('\n')
	s.lines++
}

// line writes spans, wrapped under their own start.
func (s *screen) line(spans ...span) { s.wrap("  ", spans) }

// row writes spans under a label, if they have any text.
func (s *screen) row(label string, spans ...span) {
	if slices.ContainsFunc(spans, func(sp span) bool { return sp.text != "" }) {
		s.wrap(rowIndent, append([]span{{faint, "  " + pad(label, describe.LabelWidth)}}, spans...))
	}
}

// rows writes up to limit texts under one label, and counts the rest.
func (s *screen) rows(label string, textStyle style, texts []string, limit int) {
	for i, text := range texts {
		if i == limit && len(texts) > limit+1 {
			s.row(label, span{faint, ellipsis + " " + words.Thousands(len(texts)-limit) + " more"})
			return
		}
		s.row(label, span{textStyle, text})
		label = ""
	}
}

// wrap breaks a line between words, and inside a word only if it is longer than a line.
func (s *screen) wrap(indent string, spans []span) {
	if s.width < minWidth {
		s.write(spans)
		return
	}
	text := joinPrintable(spans)
	var lead []span
	for start, room := 0, s.width; ; lead, room = []span{{plain, indent}}, s.width-len(indent) {
		end := start + prefix(text[start:], room)
		if end == len(text) {
			s.write(append(lead, between(spans, start, end)...))
			return
		}
		// The spaces of a label or an indent are no place to break.
		if head := strings.TrimRight(text[start:start+max(0, strings.LastIndexByte(text[start:end+1], ' '))], " "); len(head) > len(indent)-start && head != "" {
			end = start + len(head)
		}
		s.write(append(lead, between(spans, start, end)...))
		if start = len(text) - len(strings.TrimLeft(text[end:], " ")); start == len(text) {
			return
		}
	}
}

// clipped writes one line of a table, without the end that does not fit.
func (s *screen) clipped(spans ...span) {
	if text := joinPrintable(spans); s.width >= minWidth && columns(text) > s.width {
		spans = append(between(spans, 0, prefix(text, s.width-1)), span{faint, ellipsis})
	}
	s.write(spans)
}

// fits reports whether text fits in a row.
func (s *screen) fits(text string) bool {
	return s.width < minWidth || len(rowIndent)+columns(text) <= s.width
}

// joinPrintable makes the spans printable, and returns their text.
func joinPrintable(spans []span) string {
	var text strings.Builder
	for i := range spans {
		spans[i].text = words.Printable(spans[i].text)
		text.WriteString(spans[i].text)
	}
	return text.String()
}

// between returns the parts of spans from one byte of their text up to another.
func between(spans []span, start, end int) []span {
	var parts []span
	for _, sp := range spans {
		if from, to := max(start, 0), min(end, len(sp.text)); from < to {
			parts = append(parts, span{sp.style, sp.text[from:to]})
		}
		start, end = start-len(sp.text), end-len(sp.text)
	}
	return parts
}

// prefix is the length in bytes of the most of text that fits in room columns.
func prefix(text string, room int) int {
	for i, r := range text {
		if room -= runeColumns(r); room < 0 {
			return i
		}
	}
	return len(text)
}

func columns(text string) (n int) {
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

func runeColumns(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func pad(s string, width int) string {
	return s + strings.Repeat(" ", max(0, width-columns(s)))
}
