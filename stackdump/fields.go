package stackdump

import (
	"bytes"
	"iter"
)

// dumpSigns are found in the rows of a dump however it is escaped, and hardly anywhere else.
var dumpSigns = []string{"+0x", "(0x", "({0x", " @ 0x", `\u002b0x`, `\u002B0x`, "# labels: {"}

func showsDump(text []byte) bool {
	if contains(text, "0x") || contains(text, "# ") {
		for _, sign := range dumpSigns {
			if contains(text, sign) {
				return true
			}
		}
	}
	return indexOpening(text) >= 0
}

// indexOpening returns where the first header or total is in text that may be escaped, or -1.
func indexOpening(text []byte) int {
	for i := 0; ; {
		n := bytes.Index(text[i:], []byte("goroutine "))
		if n < 0 {
			return -1
		}
		start := i + n
		i = start + len("goroutine ")
		end := digits.skip(text, i)
		if end > i && (hasAt(text, end, " [") || hasAt(text, end, " gp=")) || hasAt(text, i, "profile: total ") {
			return start
		}
	}
}

// quotedStrings yields the start and end of the text of each string in the line.
func quotedStrings(line []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i := 0; i < len(line); {
			n := bytes.IndexByte(line[i:], '"')
			if n < 0 {
				return
			}
			start := i + n + 1
			end := closingQuote(line, start)
			if !yield(start, end) {
				return
			}
			i = end + 1
		}
	}
}

// fieldName returns the name of the JSON or logfmt field whose value starts at that index, if it has one.
func fieldName(line []byte, start int) []byte {
	before := trimRight(line[:start-1])
	if n := len(before); n == 0 || before[n-1] != ':' && before[n-1] != '=' {
		return nil
	}
	before = bytes.TrimRight(before[:len(before)-1], `" `)
	i := len(before)
	for wordChars.at(before, i-1) {
		i--
	}
	return before[i:]
}

// unwrapFields reads a dump, or a line of one, out of the string fields of a JSON, logfmt or CSV record.
func (l *layer) unwrapFields(outer source, line []byte) bool {
	if quote := bytes.IndexByte(line, '"'); quote < 0 || showsDump(line[:quote]) {
		return false // any quotes are those of labels
	}
	start, end, found := 0, 0, 0
	for from, to := range quotedStrings(line) {
		text := line[from:to]
		switch {
		case showsDump(text):
			// Some log stores keep the same text under two names.
			if found == 0 || !bytes.Equal(text, line[start:end]) {
				start, end = from, to
				found++
			}
		case start == 0 && l.carrier != "" && string(fieldName(line, from)) == l.carrier:
			start, end = from, to
		}
	}
	if start == 0 {
		return false
	}
	if name := fieldName(line, start); string(name) != l.carrier {
		l.carrier, l.pieces.terminated = string(name), false
	}
	if found > 1 {
		l.readList(outer, line)
		return true
	}
	m := &margins{quoted: true, outer: outer, source: outer.with(line[:start], line[end:])}
	l.remember(m, line[:start], line[end:])
	l.readField(m.source, line[start:end])
	return true
}

// readList reads a line that has many of a dump's lines, each in a string: an array, or a page of search results.
func (l *layer) readList(outer source, line []byte) {
	for from, to := range quotedStrings(line) {
		isKey := hasAt(line, to, `":`)
		if !isKey && (string(fieldName(line, from)) == l.carrier || showsDump(line[from:to])) {
			l.readField(outer, line[from:to])
		}
	}
}

// batchSize is about how much text is unescaped at a time.
const batchSize = 64 << 10

// readField has the inner layer read the text of a string.
func (l *layer) readField(from source, quoted []byte) {
	if len(quoted) > batchSize && !isCSV(quoted) {
		l.readLongField(from, quoted)
		return
	}
	l.buffer = appendUnquoted(l.buffer[:0], quoted)
	text := l.buffer
	newline := bytes.IndexByte(text, '\n')
	if newline >= 0 && newline < len(text)-1 {
		l.log.otherLines++ // the record around a whole dump sets it off from the one before
	} else if text = l.joinField(from, text, newline >= 0); text == nil {
		return
	}
	l.inner.readLines(from, text, false)
}

// readLongField unescapes some lines at a time, so that a large dump is not in memory twice.
func (l *layer) readLongField(from source, quoted []byte) {
	l.log.otherLines++
	for len(quoted) > 0 {
		end := len(quoted)
		if end > batchSize {
			// After another backslash, \n belongs to a string inside this one.
			if n := bytes.Index(quoted[batchSize:], []byte(`\n`)); n >= 0 && quoted[batchSize+n-1] != '\\' {
				end = batchSize + n + len(`\n`)
			}
		}
		l.buffer, quoted = appendUnescaped(l.buffer[:0], quoted[:end]), quoted[end:]
		l.inner.readLines(from, l.buffer, false)
	}
}

// escapedBreaks show that a dump's newlines are escaped, where a lone \n could be part of a Windows path.
var escapedBreaks = []string{`]:\n`, `\n\t`, `\\n\\t`, `\n#`, `]:\r\n`}

// unwrapEscaped reads a dump that is on one line with no double quotes around it, as syslog and Python print one.
func (l *layer) unwrapEscaped(outer source, line []byte) bool {
	start := indexOpening(line)
	if start < 0 {
		return false
	}
	text := line[start:]
	if isLabelledHeader(text) {
		return false
	}
	readAs := func(lines []byte) bool {
		l.log.otherLines++
		l.inner.readLines(outer.with(line[:start], nil), lines, false)
		return true
	}
	for _, lineBreak := range []string{"#012", "<br>", "<br/>", "<br />"} {
		if contains(text, lineBreak) {
			return readAs(bytes.ReplaceAll(text, []byte(lineBreak), []byte("\n")))
		}
	}
	for _, sign := range escapedBreaks {
		// With nothing after it, the break is only the margin of a single row.
		if _, after, ok := bytes.Cut(text, []byte(sign)); ok && showsDump(after) {
			l.buffer = appendUnescaped(l.buffer[:0], text)
			return readAs(l.buffer)
		}
	}
	if lineBreak := learnBreak(text); lineBreak != nil {
		return readAs(bytes.ReplaceAll(text, lineBreak, []byte("\n")))
	}
	return false
}

// learnBreak finds what stands for a newline in a dump on one line: the same text follows each
// of its first two rows.
func learnBreak(text []byte) []byte {
	const longestBreak, longestRow = 16, 2000
	var r row
	if !r.read(text, 0) || !r.opens() {
		return nil
	}
	rest := firstBytes(text[r.end:], longestRow)
	for n := min(longestBreak, len(rest)); n > 0; n-- {
		lineBreak := rest[:n]
		second, _, found := bytes.Cut(rest[n:], lineBreak)
		// Spaces are inside rows too, so takeRun has them.
		if found && skipIndent(lineBreak, 0) < n && r.read(second, 0) && r.followsOpening() && r.end == len(second) {
			return lineBreak
		}
	}
	return nil
}
