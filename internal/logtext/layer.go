package logtext

import (
	"bytes"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// A layer reads lines at one level of nesting. What they hold is for the Finder, or for the next layer.
type layer struct {
	*Scanner
	depth  int
	next   *layer
	buffer []byte // holds the text that the next layer is reading

	formats []*format
	recent  int // index into formats

	batches map[Source]*batch // by process
	// unsorted has lines of unsortedFormat, whose process is not known. While that is set, no other batch has any.
	unsorted       batch
	unsortedFormat *format
	waiting        []*batch // those with lines in them

	// field is the name of the one in which what is sought has come.
	field string
	split splitLines
}

func (l *layer) innermost() bool { return l.depth == maxNesting }

func (l *layer) inner() *layer {
	if l.next == nil {
		l.next = &layer{Scanner: l.Scanner, depth: l.depth + 1}
	}
	return l.next
}

// readLines reads text that came from outer. Its last line needs no newline.
func (l *layer) readLines(outer Source, text []byte) {
	for len(text) > 0 && !l.stopped.Load() {
		if l.router != nil && len(l.formats) > 0 && len(l.split.held) == 0 {
			if text = l.readBatches(outer, text); len(text) == 0 {
				return
			}
		}
		line, rest := lex.CutLine(text)
		outerLine := l.Line
		if outerLine == nil {
			l.Line = line
		}
		switch joined := l.joinTagged(outer, line); {
		case len(lex.TrimRight(joined)) == 0:
		case &joined[0] != &line[0]:
			l.readLine(outer, joined, joined)
		default:
			if unread := l.readLine(outer, line, text); len(unread) < len(rest) {
				rest = unread
			}
		}
		text, l.Line = rest, outerLine
		l.checkErr()
	}
}

// readLine reads the line that text starts with. It returns text, or less if it has read further lines too.
func (l *layer) readLine(outer Source, line, text []byte) (unread []byte) {
	line = lex.TrimRight(line)
	if f, start, end := l.match(outer, line); f != nil && f.quoted {
		l.readField(f.source, line[start:end])
		return text
	} else if f != nil {
		l.inner().readLines(f.source, line[start:end])
		return text
	}
	if unread = l.finder.Read(outer, text); len(unread) < len(text) || l.unwrap(outer, line) {
		return unread
	}
	if start, end, found := l.finder.Search(outer, line); found {
		if before, after := lex.TrimRight(line[:start]), line[end:]; len(before)+len(after) > 0 {
			l.addFormat(&format{outer: outer, source: outer.With(before, after)}, before, after)
		}
	}
	return text
}

// HTMLBreaks end the lines of a web page.
var HTMLBreaks = []string{"<br>", "<br/>", "<br />"}

// colourIntros start a colour code: as it is written, and as syslog and cat -v show it.
var colourIntros = []string{colourIntro, "#033[", "^[["}

// substitutes are what editors and browsers put in the place of a newline or a space.
var substitutes = []struct{ text, original string }{{"\r", "\n"}, {"\u00a0", " "}}

// unwrap undoes one encoding of the line, if it has any, and has the inner layer read the result.
func (l *layer) unwrap(outer Source, line []byte) bool {
	if l.innermost() {
		return false
	}
	if plain, changed := withoutColours(l.buffer[:0], line, colourIntros...); changed {
		l.buffer = plain
		l.inner().readLines(outer, plain)
		return true
	}
	// Docker's API puts the stream's number and a length, in binary, in front of each line.
	const frameHeader = 8
	if len(line) >= frameHeader && (line[0] == 1 || line[0] == 2) && lex.HasAt(line, 1, "\x00\x00\x00") {
		l.inner().readLines(outer, line[frameHeader:])
		return true
	}
	for _, lineBreak := range HTMLBreaks {
		if plain, ends := bytes.CutSuffix(line, []byte(lineBreak)); ends {
			l.inner().readLines(outer, plain)
			return true
		}
	}
	for _, sub := range substitutes {
		if lex.Contains(line, sub.text) {
			l.inner().readLines(outer, bytes.ReplaceAll(line, []byte(sub.text), []byte(sub.original)))
			return true
		}
	}
	if l.unwrapFields(outer, line) {
		return true
	}
	if start, lines := l.finder.Unfold(line); lines != nil {
		l.Records++
		l.inner().readLines(outer.With(line[:start], nil), lines)
		return true
	}
	plain, changed := withoutEntities(line)
	if changed {
		l.inner().readLines(outer, plain)
	}
	return changed
}
