package stackdump

import (
	"bytes"
	"time"

	"github.com/stuckdump/stuckdump/internal/lex"
	"github.com/stuckdump/stuckdump/internal/logtext"
)

// A stream is the rows that one process wrote.
type stream struct {
	source logtext.Source
	log    *finder
	// held is the stream's first row, until a second shows that the source is truly its own.
	held *row

	traceback  tracebackBuilder
	profile    *profileBuilder // set while the rows are those of debug=1 text
	dumps      []*Dump
	lone       []*Dump
	reversed   bool
	lostFrames bool

	position    int    // of the log at the last row
	unread      []byte // the last line since then that was marked like the stream's and was no row
	lastKind    rowKind
	lastCertain bool
	// threadHeaders is how many more headers can belong to a thread's own traceback.
	threadHeaders int
}

func (s *stream) add(r *row) {
	switch r.kind {
	case headerRow:
		s.addHeader(r)
	case totalRow, leakTotalRow:
		s.flush()
		s.profile = newProfileBuilder(s.log.table, int(min(r.number, maxCount)), s.log.timeOf(r))
		s.profile.leaks = r.kind == leakTotalRow
	case recordRow, labelsRow, profileFrameRow:
		if s.profile == nil && r.kind != labelsRow && r.certain && s.traceback.phase == between && len(s.traceback.marks) == 0 {
			s.profile = newProfileBuilder(s.log.table, -1, time.Time{})
			if r.kind == profileFrameRow { // one stack, copied without its count
				s.profile.add(&row{kind: recordRow, number: 1})
			}
		}
		if s.profile != nil {
			s.profile.add(r)
		}
	case threadRow:
		s.threadHeaders = maxLeaders
	case asideRow:
		if s.profile != nil {
			s.flush()
		}
		fallthrough
	default:
		s.traceback.add(r, s.unread)
	}
	s.position, s.unread, s.lastKind, s.lastCertain = s.log.position(), s.unread[:0], r.kind, r.certain
}

func (s *stream) addHeader(r *row) {
	if s.profile != nil {
		s.flush()
	}
	var m mark
	if s.position != s.log.position() {
		m = afterText
	}
	if s.threadHeaders == maxLeaders && s.lastKind == threadRow && s.crashed() || s.threadHeaders == 1 && m == 0 {
		m |= ofThread
		s.threadHeaders--
	} else {
		s.threadHeaders = 0
	}
	b := &s.traceback
	b.begin(r, m)
	if len(s.log.notices) > 0 && m&ofThread == 0 {
		marked := func(from logtext.Source) bool { return s.log.withoutVarying(from).Within(s.source) }
		if crash := s.log.notices.take(marked, s.log.position()); crash.Kind != 0 {
			if b.crashes == nil {
				b.crashes = map[int]Crash{}
			}
			b.crashes[len(b.marks)] = crash
		}
	}
	if taken := s.log.timeOf(r); !taken.IsZero() {
		b.times = append(b.times, sampledAt{len(b.marks), taken})
	}
}

// crashed reports whether the line before a header is the one that a signal handler prints there.
// It tells the runtime's row of dashes from one that somebody put between two dumps.
func (s *stream) crashed() bool { return lex.Contains(s.unread, "sigcode=") }

// skip notes a line that is marked like the stream's, but is no row.
func (s *stream) skip(text []byte) {
	const longestSymbol = 2000
	if isCutMark(text) {
		s.release()
		s.traceback.markCut()
	}
	if continues(s.unread) && len(s.unread) < longestSymbol {
		s.unread, text = append(s.unread, ' '), bytes.TrimSpace(text)
	} else {
		s.unread = s.unread[:0]
	}
	s.unread = append(s.unread, lex.FirstBytes(text, longestSymbol)...)
}

// continues reports whether a line is the start of a row that a mail program has broken at a space.
func continues(line []byte) bool {
	line = bytes.TrimSpace(line)
	return lex.HasAt(line, 0, "created by") || bytes.HasSuffix(line, []byte(",")) && lex.Contains(line, "0x")
}

// flush turns the rows so far into dumps.
func (s *stream) flush() {
	if s.profile != nil {
		if d := s.profile.finish(); d != nil {
			s.dumps = append(s.dumps, d)
		}
	}
	b := &s.traceback
	dumps, lone := b.samples()
	s.dumps, s.lone = append(s.dumps, dumps...), append(s.lone, lone...)
	s.reversed = s.reversed || b.backwards > 0 && 2*b.backwards >= len(b.goroutines) && b.marks[0]&afterHeadless != 0
	s.lostFrames = s.lostFrames || b.startLost
	s.profile, s.traceback = nil, tracebackBuilder{table: b.table}
}

var headerStart = lex.Regexp(`^goroutine \d+ ?(g|gp)?$`)

// finish is flush at the end of the input. midLine says that its last line was this stream's, and had no newline.
func (s *stream) finish(midLine bool) {
	rest := bytes.TrimSpace(s.unread)
	b := &s.traceback
	switch {
	case !midLine:
	case s.profile != nil:
		if lex.HasAt(rest, 0, "#") || s.lastKind == profileFrameRow && !s.lastCertain {
			s.profile.markCut()
		}
	case len(rest) > 0 && (lex.HasAt([]byte("goroutine"), 0, string(rest)) || headerStart().Match(rest)):
		b.loseGoroutine()
	case b.phase == collecting && (len(rest) > 0 && !b.pastMain() || !s.lastCertain):
		b.mark |= damaged
	case b.phase == between && len(rest) == 0 && s.lastKind == placeRow && !s.lastCertain && len(b.marks) > 0:
		b.marks[len(b.marks)-1] |= damaged // in its creator's line number
	}
	s.flush()
}
