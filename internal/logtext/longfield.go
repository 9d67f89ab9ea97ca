package logtext

import (
	"bytes"
	"slices"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// A partialLine is the start of a line whose end has not come.
type partialLine struct {
	text []byte
	// reader is the layer that will read the whole line, as coming from outer.
	reader *layer
	outer  Source
	// drainAt is the length at which it is next worth trying to read some of it.
	drainAt int
}

// add makes the line longer, and then shorter by what can be read of it already.
func (p *partialLine) add(more []byte) {
	if len(p.text)+len(more) > cap(p.text) {
		p.text = slices.Grow(p.text, len(p.text)+len(more)) // append would copy a long line five times over
	}
	if p.text = append(p.text, more...); len(p.text) > p.drainAt {
		p.text = p.reader.drainField(p.outer, p.text)
		p.drainAt = 2 * len(p.text)
	}
}

// drained stands, at the start of a string, for the part of it that drainField has read.
const drained = "\x00"

// drainedSource names that part, until the rest of its line shows whose it is.
func drainedSource(outer Source, before []byte) Source {
	before, _ = withoutColours(nil, before, colourIntros...) // as the whole line will be
	return outer.With(before, nil) + drained + " "
}

// drainField reads what it can of a line whose end has not come, and returns the line without that.
// So a large dump in one string is never all in memory.
func (l *layer) drainField(outer Source, line []byte) []byte {
	// What is left must be enough to know the same text by, in another field.
	const kept = batchSize
	if l.router == nil || l.innermost() || len(line) < 3*kept {
		return line
	}
	for start, end := range quotedStrings(line) {
		text, begun := bytes.CutPrefix(line[start:end], []byte(drained))
		if !begun && !l.finder.Shows(lex.FirstBytes(text, kept)) {
			continue
		}
		n := lastLineEnd(text[:max(0, len(text)-kept)])
		if end < len(line) || n == 0 || bytes.HasSuffix(line[:start], []byte(`\"`)) || isCSV(text) || l.finder.Shows(lex.LastBytes(line[:start], maxAffix)) {
			break
		}
		outerLine := l.Line
		if l.Records += lex.CountOf(!begun); outerLine == nil {
			l.Line = line[:start]
		}
		l.readLongField(drainedSource(outer, line[:start]), text[:n])
		l.Line = outerLine
		return append(append(line[:start], drained...), text[n:]...)
	}
	return line
}

// readString reads the string at line[start:end], of which drainField may have read the start.
func (l *layer) readString(outer, from Source, line []byte, start, end int) {
	if text, begun := bytes.CutPrefix(line[start:end], []byte(drained)); begun && l.router != nil {
		l.router.Rename(drainedSource(outer, line[:start]), from)
		l.inner().forgetFormats()
		l.readLongField(from, text)
	} else {
		l.readField(from, text)
	}
}

// forgetFormats is for when the processes that they lead to have other names.
func (l *layer) forgetFormats() {
	for ; l != nil; l = l.next {
		l.formats, l.recent, l.batches = nil, 0, nil
	}
}

// readLongField unescapes some lines at a time, so that they are not in memory twice.
func (l *layer) readLongField(from Source, quoted []byte) {
	for len(quoted) > 0 {
		end := len(quoted)
		if n := lastLineEnd(lex.FirstBytes(quoted, batchSize)); n > 0 && end > batchSize {
			end = n
		}
		l.buffer, quoted = appendUnescaped(l.buffer[:0], quoted[:end]), quoted[end:]
		l.inner().readLines(from, l.buffer)
	}
}

// lastLineEnd returns the index after the last escaped newline in a string, or zero.
func lastLineEnd(quoted []byte) int {
	for {
		i := bytes.LastIndex(quoted, []byte(`\n`))
		if i <= 0 {
			return 0
		}
		// After another backslash, \n belongs to a string inside this one.
		if quoted[i-1] != '\\' {
			return i + len(`\n`)
		}
		quoted = quoted[:i]
	}
}

// Tail shortens the start of a line to about its last n bytes, so that the strings in the rest of it still pair up.
func Tail(line []byte, n int) []byte {
	cut := len(line) - n
	for cut > 0 && line[cut-1] == '\\' {
		cut--
	}
	if cut <= 1 {
		return line
	}
	for start, end := range quotedStrings(line) {
		if start <= cut && cut <= end {
			cut--
			line[cut] = '"'
			break
		}
	}
	return line[:copy(line, line[cut:])]
}
