package stackdump

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/lex"
	"github.com/stuckdump/stuckdump/internal/logtext"
)

// A finder is the logtext.Router for dumps: it finds the row in a line, and sends it to its process's stream.
type finder struct {
	table   *table
	scanner *logtext.Scanner
	row     row
	router

	otherLines int // counts the lines that are not part of any dump
	lastRowAt  int // the position at which a row was last taken
	notices    crashNotices
	// folded counts the lines that hold a dump whose rows cannot be told apart.
	folded int
}

// position changes whenever anything but a row comes. The record around a whole dump sets it off from the one before.
func (f *finder) position() int { return f.otherLines + f.scanner.Records }

// timeOf returns the time that the log gives a row that comes once in each dump. A bare row has one only in its labels.
func (f *finder) timeOf(r *row) time.Time {
	if !r.time.IsZero() || r.kind == headerRow && r.number != 1 || lex.HasAt(f.scanner.Line, 0, "goroutine") {
		return r.time
	}
	return f.scanner.Time()
}

func (f *finder) Err() error { return f.table.err }

func (*finder) Shows(text []byte) bool { return showsDump(text) }

func (*finder) Timed() []string {
	return []string{"goroutine 1 ", "goroutine profile", "goroutineleak profile"}
}

// Read takes the lines that are each one row, and nothing else.
func (f *finder) Read(from logtext.Source, text []byte) []byte {
	var s *stream // the source's own, once a row has shown that
	r := &f.row
	for first := true; len(text) > 0; first = false {
		if f.table.err != nil {
			return nil
		}
		if s != nil {
			text = s.addPlainFrames(text)
		}
		line, rest := lex.CutLine(text)
		line = lex.TrimRight(line)
		switch start := lex.SkipIndent(line, 0); {
		case start == len(line):
		case first && !f.worthSearching(line):
			f.skip(from, line)
			return rest
		// A broken header and an aside take the rest of any line, which may still be encoded.
		case !r.read(line, start) || r.end != len(line) || r.kind == brokenHeaderRow || r.kind == asideRow:
			return text
		case s != nil && f.settled():
			f.deliver(s, r)
		default:
			var taken bool
			if s, taken = f.route(from, r); !taken {
				return text
			}
		}
		text = rest
	}
	return text
}

// openingSigns are in every line that can start a dump, an aside, or what is left of either.
var openingSigns = []string{"goroutine", "0x", "---", "profile: ", "DATA RACE", "runtime stack"}

// worthSearching spares the long stretches of a log between its dumps the cost of a search.
func (f *finder) worthSearching(line []byte) bool {
	const longStretch = 200 // lines
	return f.position()-f.lastRowAt < longStretch ||
		slices.ContainsFunc(openingSigns, func(sign string) bool { return lex.Contains(line, sign) })
}

// skip passes over a line that has no row.
func (f *finder) skip(from logtext.Source, line []byte) {
	f.otherLines++
	f.notices.read(from, line, f.position())
	if s := f.bySource[from]; s != nil {
		s.skip(line)
	}
}

// Search looks for a row anywhere in the line.
func (f *finder) Search(outer logtext.Source, line []byte) (start, end int, found bool) {
	const maxTries = 16
	r := &f.row
	tries := 0
	// A prefix may itself look like a row, as a logger's "main.go:12:" does. Certain rows go first.
	for _, certain := range []bool{true, false} {
		for start := range r.findRows(line) {
			if r.certain != certain {
				tries += lex.CountOf(certain)
			} else if taken, recurs := f.take(outer, line, start); taken {
				return start, r.end, recurs
			} else if tries++; tries > maxTries {
				break
			}
		}
		if tries == 0 {
			break
		}
	}
	f.skip(outer, line)
	return 0, 0, false
}

// take routes f.row, which starts at that index of the line, and says whether more lines will be marked like it.
func (f *finder) take(outer logtext.Source, line []byte, start int) (taken, recurs bool) {
	r := &f.row
	after := line[r.end:]
	if r.opens() && len(after) > 0 {
		var next row
		if gap := lex.SkipIndent(after, 0); gap > 0 && next.read(after, gap) && next.followsOpening() {
			f.readOneLine(outer, line, start)
			return true, false
		}
		if lex.Contains(after, ".go:") && showsDump(after) {
			f.folded++
			return true, false
		}
	}
	cutOffset := r.kind == placeRow && slices.ContainsFunc(placeEndings, func(ending string) bool {
		return strings.HasPrefix(ending, string(lex.FirstBytes(after, len(ending)+1)))
	})
	if cutOffset {
		after = nil
	}
	_, taken = f.route(outer.With(lex.TrimRight(line[:start]), after), r)
	return taken, r.kind != brokenHeaderRow && (!cutOffset || r.end == len(line))
}

// placeEndings start the numbers after a file and line, in which the input may be cut.
var placeEndings = []string{" +0x", " fp=0x", " sp=0x", " pc=0x"}

// dumpSigns are found in the rows of a dump however it is escaped, and hardly anywhere else.
var dumpSigns = []string{"+0x", "(0x", "({0x", " @ 0x", `\u002b0x`, `\u002B0x`, "# labels: {"}

func showsDump(text []byte) bool {
	if lex.Contains(text, "0x") || lex.Contains(text, "# ") {
		for _, sign := range dumpSigns {
			if lex.Contains(text, sign) {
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
		end := lex.Digits.Skip(text, i)
		if end > i && (lex.HasAt(text, end, " [") || lex.HasAt(text, end, " gp=")) || lex.HasAt(text, i, "profile: total ") {
			return start
		}
	}
}
