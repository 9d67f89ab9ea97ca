package report

import (
	"bytes"
	"encoding/csv"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"
)

// alertMark is in every alert that belongs to an incident, in every encoding and however often quoted.
const alertMark = "incident"

const (
	maxQuoting = 4
	// maxNesting and maxRecordKeys bound what stray braces and pairs in other lines can pile up.
	maxNesting    = 64
	maxRecordKeys = 512
)

// An alertScanner finds alerts in log text. It has no grammar of any log format. It knows JSON
// members, which belong to the innermost open brace, and key=value pairs, which belong to their
// line, and passes over all else. So prefixes, indentation and other lines do not matter.
type alertScanner struct {
	found func(e Event, cut bool)
	// quoting counts the strings that this text is inside, and time is that of their entry.
	quoting int
	time    time.Time
	// open are the objects that have not been closed, outermost first.
	open []*entry
	// line has the pairs of the current line, and lineStart its first bytes.
	line      entry
	lineStart []byte
}

// An entry is a record that is being read.
type entry struct {
	record record
	// quoted are its strings that may hold alerts. An alert's own strings never do: they are data.
	quoted []string
	// carriedOver is set for an object that began on an earlier line.
	carriedOver bool
	// cut is set when the entry's end is missing.
	cut bool
}

func (e *entry) add(key string, value slog.Value) {
	if value.Kind() == slog.KindString && strings.Contains(value.String(), alertMark) && strings.Contains(value.String(), "event") {
		e.quoted = append(e.quoted, value.String())
	}
	if key == "" || len(e.record) == maxRecordKeys {
		return
	}
	if e.record == nil {
		e.record = record{}
	}
	e.record[key] = value
}

func (s *alertScanner) scan(text []byte) {
	for line := range bytes.Lines(text) {
		// A line without the mark matters only as part of an object that is spread over lines.
		if !s.spread(line) && !bytes.Contains(line, []byte(alertMark)) {
			continue
		}
		s.lineStart = line[:min(len(line), len(time.RFC3339Nano)+1)]
		if !s.scanCells(line) {
			s.scanLine(line)
		}
		s.endLine()
	}
}

func (s *alertScanner) spread(line []byte) bool {
	line = bytes.TrimSpace(line)
	if len(line) == 0 || line[len(line)-1] == '{' {
		return true
	}
	return len(s.open) > 0 && !bytes.Contains(line, []byte(`{"`))
}

// scanCells reads a row of a CSV export, in which an alert's quotes are doubled, if line is one.
func (s *alertScanner) scanCells(line []byte) bool {
	if line[0] == '{' || !bytes.Contains(line, []byte(`""`)) {
		return false
	}
	cells, _ := csv.NewReader(bytes.NewReader(line)).ReadAll() // A line that is not CSV has none.
	for _, cell := range slices.Concat(cells...) {
		s.line.add("", slog.StringValue(cell))
	}
	return len(cells) > 0
}

func (s *alertScanner) scanLine(line []byte) {
	for i := 0; i < len(line); {
		switch line[i] {
		case '{':
			if bytes.HasPrefix(line[i:], []byte(`{\"`)) { // The inside of a string, copied without its quotes.
				end := max(i, bytes.LastIndexByte(line, '}')) + 1
				s.line.add("", parseValue(slices.Concat([]byte(`"`), line[i:end], []byte(`"`))))
				return
			}
			if len(s.open) == maxNesting {
				s.finish(s.open[0])
				s.open = append(s.open[:0], s.open[1:]...)
			}
			s.open = append(s.open, &entry{})
			i++
		case '}':
			s.closeObject(false)
			i++
		case '"':
			if i > 0 && (unicode.IsLetter(rune(line[i-1])) || unicode.IsDigit(rune(line[i-1]))) {
				i++ // A quote that ends a word opens no string.
				continue
			}
			i += s.scanMember(line[i:])
		case '=':
			key := line[bytes.LastIndexAny(line[:i], " \t=")+1 : i]
			if bytes.HasPrefix(line[i+1:], []byte(`{"`)) {
				i++ // The value is an object, with members of its own.
				continue
			}
			n := valueLen(line[i+1:], " \t\r\n")
			value := line[i+1 : i+1+n]
			if n > 0 && value[0] == '"' && value[n-1] != '"' {
				s.line.cut = true
			}
			s.line.add(string(key), parseValue(value))
			i += 1 + n
		default:
			i++
		}
	}
}

// scanMember reads a string and, if it is a key, its value. It returns how many bytes they take.
func (s *alertScanner) scanMember(text []byte) int {
	in := &s.line
	if len(s.open) > 0 {
		in = s.open[len(s.open)-1]
	}
	n := valueLen(text, "")
	first := parseValue(text[:n])
	rest, isKey := bytes.CutPrefix(bytes.TrimLeft(text[n:], " "), []byte(":"))
	if !isKey {
		in.add("", first)
		return n
	}
	rest = bytes.TrimLeft(rest, " \t")
	n = valueLen(rest, " \t\r\n,{}[]")
	if value := rest[:n]; n > 0 && string(value) != "null" {
		in.add(first.String(), parseValue(value))
	}
	return len(text) - len(rest) + n
}

// valueLen measures the quoted string that text starts with, or else the word that one of stops ends.
func valueLen(text []byte, stops string) int {
	if len(text) == 0 || text[0] != '"' {
		if n := bytes.IndexAny(text, stops); n >= 0 {
			return n
		}
		return len(text)
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

func (s *alertScanner) endLine() {
	// An object with members on the line of its brace is not pretty-printed: the line was cut.
	for len(s.open) > 0 {
		if last := s.open[len(s.open)-1]; last.carriedOver || len(last.record) == 0 {
			break
		}
		s.closeObject(true)
	}
	for _, e := range s.open {
		e.carriedOver = true
	}
	s.finish(&s.line)
	s.line = entry{}
}

// end takes what there is of the objects that the text leaves open.
func (s *alertScanner) end() {
	for len(s.open) > 0 {
		s.closeObject(true)
	}
}

func (s *alertScanner) closeObject(cut bool) {
	if n := len(s.open) - 1; n >= 0 {
		e := s.open[n]
		s.open, e.cut = s.open[:n], cut
		s.finish(e)
	}
}

// finish reports an entry that is an alert, and otherwise looks inside its strings.
func (s *alertScanner) finish(e *entry) {
	if len(e.record)+len(e.quoted) == 0 {
		return
	}
	if rec, ok := e.record.alert(); ok {
		event := rec.event()
		if event.Time.IsZero() {
			event.Time = s.enclosingTime(e)
		}
		s.found(event, e.cut)
		return
	}
	if len(e.quoted) > 0 && s.quoting < maxQuoting {
		inner := alertScanner{found: s.found, quoting: s.quoting + 1, time: s.enclosingTime(e)}
		for _, text := range e.quoted {
			inner.scan([]byte(text))
			inner.end()
		}
	}
}

// enclosingTime is the nearest time that is stated on or around an entry.
func (s *alertScanner) enclosingTime(e *entry) time.Time {
	t := e.record.time()
	for i := len(s.open) - 1; i >= 0 && t.IsZero(); i-- {
		t = s.open[i].record.time()
	}
	if t.IsZero() {
		t = parseTime(string(s.lineStart))
	}
	if t.IsZero() {
		t = s.time
	}
	return t
}
