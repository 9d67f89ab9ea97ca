package logtext

import (
	"bytes"
	"iter"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// quotedStrings yields the start and end of the text of each string in the line.
func quotedStrings(line []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i := 0; i < len(line); {
			n := bytes.IndexByte(line[i:], '"')
			if n < 0 {
				return
			}
			start := i + n + 1
			end := ClosingQuote(line, start)
			if !yield(start, end) {
				return
			}
			i = end + 1
		}
	}
}

// fieldName returns the name of the JSON or logfmt field whose value starts at that index, if it has one.
func fieldName(line []byte, start int) []byte {
	before := lex.TrimRight(line[:start-1])
	if n := len(before); n == 0 || before[n-1] != ':' && before[n-1] != '=' {
		return nil
	}
	before = bytes.TrimRight(before[:len(before)-1], `" `)
	i := len(before)
	for lex.WordChars.At(before, i-1) {
		i--
	}
	return before[i:]
}

// unwrapFields reads what is sought out of the string fields of a JSON, logfmt or CSV record.
func (l *layer) unwrapFields(outer Source, line []byte) bool {
	if quote := bytes.IndexByte(line, '"'); quote < 0 || quote > 0 && line[quote-1] == '\\' || l.finder.Shows(line[:quote]) {
		return false // any quotes are its own
	}
	start, end, found := 0, 0, 0
	for from, to := range quotedStrings(line) {
		text := line[from:to]
		switch {
		case lex.HasAt(text, 0, drained), l.finder.Shows(text):
			if found == 0 || !repeats(text, line[start:end]) {
				start, end = from, to
				found++
			}
		case start == 0 && l.field != "" && string(fieldName(line, from)) == l.field:
			start, end = from, to
		}
	}
	if start == 0 {
		return false
	}
	if name := fieldName(line, start); string(name) != l.field {
		l.field, l.split.terminated = string(name), false
	}
	if found > 1 {
		l.readList(outer, line)
		return true
	}
	m := &format{quoted: true, named: l.field != "", outer: outer, source: outer.With(line[:start], line[end:])}
	l.readString(outer, m.source, line, start, end)
	l.addFormat(m, line[:start], line[end:])
	return true
}

// repeats reports whether a field has the text of an earlier one, as some log stores keep it under two names.
func repeats(text, earlier []byte) bool {
	if tail, cut := bytes.CutPrefix(earlier, []byte(drained)); cut {
		return bytes.HasSuffix(text, tail)
	}
	return bytes.Equal(text, earlier)
}

// readList reads a line that has many lines, each in a string: an array, or a page of search results.
func (l *layer) readList(outer Source, line []byte) {
	for from, to := range quotedStrings(line) {
		isKey := lex.HasAt(line, to, `":`)
		if !isKey && (string(fieldName(line, from)) == l.field || lex.HasAt(line, from, drained) || l.finder.Shows(line[from:to])) {
			l.readString(outer, outer, line, from, to)
		}
	}
}

// readField has the inner layer read the text of a string.
func (l *layer) readField(from Source, quoted []byte) {
	if len(quoted) > batchSize && !isCSV(quoted) {
		l.Records++
		l.readLongField(from, quoted)
		return
	}
	l.buffer = appendUnquoted(l.buffer[:0], quoted)
	text := l.buffer
	newline := bytes.IndexByte(text, '\n')
	if newline >= 0 && newline < len(text)-1 {
		l.Records++
	} else if text = l.joinField(from, text, newline >= 0); text == nil {
		return
	}
	l.inner().readLines(from, text)
}
