package alertlog

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/lex"
	"github.com/stuckdump/stuckdump/internal/logtext"
)

// A finder is the logtext.Finder for alerts. An alert's own strings are data, and are never looked into.
type finder struct {
	isEvent func(string) bool
	found   func(Entry) error
	err     error
	scanner *logtext.Scanner
	// spread reads the objects that are printed over many lines.
	spread logtext.RecordReader
	line   []byte
}

func newFinder(isEvent func(string) bool, found func(Entry) error) *finder {
	f := &finder{isEvent: isEvent, found: found}
	f.scanner = logtext.NewScanner(f, logtext.DefaultLimits)
	f.spread.Found = func(r *logtext.Record) { f.take(r, f.spread.Open) }
	return f
}

func (f *finder) Err() error { return f.err }

// Shows looks for the two keys that every alert of an incident has.
func (*finder) Shows(text []byte) bool {
	return hasEventKey(text) && lex.Contains(text, "incident")
}

// Read takes a line that has whole alerts in it, or is part of a spread object.
func (f *finder) Read(_ logtext.Source, text []byte) []byte {
	line, rest := lex.CutLine(text)
	f.line = lex.TrimRight(line)
	if shows := f.Shows(f.line); shows && !f.inAlert() {
		if encoded(line) || !f.readAlerts() {
			return text
		}
	} else if len(f.spread.Open) > 0 && (shows || !lex.Contains(line, `{"`)) {
		f.spread.Line(f.line)
	} else {
		return text
	}
	return rest
}

// encoded reports whether a line has colours, HTML's quotes or its spaces, with which its pairs would be misread.
func encoded(line []byte) bool {
	return lex.Contains(line, "\x1b[") || lex.Contains(line, "=&#34;") || lex.Contains(line, "=&quot;") ||
		lex.Contains(line, "\u00a0") && !lex.Contains(line, " ")
}

// readAlerts reads the current line by itself, and reports whether it had an alert.
func (f *finder) readAlerts() (found bool) {
	var records logtext.RecordReader
	records.Found = func(r *logtext.Record) { found = f.take(r, slices.Concat(f.spread.Open, records.Open)) || found }
	records.Line(f.line)
	return found
}

func (f *finder) inAlert() bool {
	if n := len(f.spread.Open); n > 0 {
		for key, value := range f.spread.Open[n-1].Fields {
			if strings.HasSuffix(key, "event") && f.isEvent(value.Text) {
				return true
			}
		}
	}
	return false
}

// Unfold finds the inside of a string that was copied without its quotes.
func (f *finder) Unfold(line []byte) (start int, lines []byte) {
	if start = bytes.Index(line, []byte(`{\"`)); start < 0 || !f.Shows(line) {
		return 0, nil
	}
	return start, logtext.Unescape(line[start:])
}

// Search takes a line that begins a spread object.
func (f *finder) Search(_ logtext.Source, line []byte) (start, end int, found bool) {
	if bytes.HasSuffix(line, []byte("{")) {
		f.spread.Line(line)
	}
	return 0, 0, false
}

// take reports whether a record is an alert, and passes it on with the nearest time that is stated on or around it.
func (f *finder) take(r *logtext.Record, enclosing []*logtext.Record) bool {
	fields := alertFields(r.Fields, f.isEvent)
	if fields == nil {
		return false
	}
	e := newEntry(fields)
	e.Cut = r.Cut
	for i := len(enclosing) - 1; i >= 0 && e.Time.IsZero(); i-- {
		e.Time = timeOf(enclosing[i].Fields)
	}
	for _, line := range [][]byte{f.line, f.scanner.Line} {
		if e.Time.IsZero() {
			e.Time = parseTime(string(lex.FirstBytes(line, len(time.RFC3339Nano)+1)))
		}
	}
	if e.Time.IsZero() && len(f.scanner.Line) > len(f.line)+1 {
		e.Time = f.scanner.Time()
	}
	f.err = cmp.Or(f.err, f.found(e))
	return true
}
