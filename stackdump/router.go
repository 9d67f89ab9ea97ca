package stackdump

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/logtext"
)

// A router sorts rows into streams by their source.
//
// The source alone is not enough. A logger that is handed a whole dump marks only its first line,
// some logs give every line an id of its own, and ordinary messages can look like rows.
type router struct {
	streams  []*stream
	bySource map[logtext.Source]*stream
	latest   *stream

	// unconfirmed lists the streams whose first row is held, for a few rows after it.
	unconfirmed []unconfirmedStream
	rows        int
	// varying says, for sources of each length, which words differ on every line.
	varying map[int][]bool
	// second is a row that may follow an unconfirmed stream's first, in a log that has such words.
	second       *row
	secondSource logtext.Source
}

type unconfirmedStream struct {
	*stream
	until int
}

// settled reports whether a row from a source that has a stream can go straight to it.
func (f *finder) settled() bool { return len(f.unconfirmed) == 0 }

// route delivers a row, and reports whether it took it for part of a dump.
// It returns the stream too, if later rows from this source belong there.
func (f *finder) route(from logtext.Source, r *row) (own *stream, taken bool) {
	f.rows++
	f.unconfirmed = slices.DeleteFunc(f.unconfirmed, func(s unconfirmedStream) bool { return s.held == nil || s.until < f.rows })
	from = f.withoutVarying(from)
	if s := f.latest; s != nil && len(f.varying) > 0 && f.bySource[from] == nil && from.SameBut(s.source, logtext.AnyWord) {
		from = s.source // one of the words that vary happened to be a number
	}
	s := f.bySource[from]
	if s == nil && !r.opens() {
		s = f.learnVarying(from, r)
	}
	if r.followsOpening() && (s == nil || s.held == nil) {
		s = f.claimOpening(from, s)
	}
	switch {
	case s != nil:
		s.release()
	case r.opens():
		const rowsToConfirm = 64 // rows
		s = f.newStream(from)
		s.held, f.lastRowAt = r.clone(), f.position()
		s.held.time = f.timeOf(r)
		f.unconfirmed = append(f.unconfirmed, unconfirmedStream{s, f.rows + rowsToConfirm})
		return nil, true
	case r.followsOpening() && !f.settled() && f.second == nil:
		f.second, f.secondSource = r.clone(), from
		return nil, true
	case !r.certain:
		return nil, false
	default:
		if s = f.streamMidDump(from); s == nil {
			return nil, false
		}
	}
	f.second = nil
	f.deliver(s, r)
	return s, true
}

func (f *finder) deliver(s *stream, r *row) {
	f.latest, f.lastRowAt = s, f.position()
	s.add(r)
}

func (s *stream) release() {
	if first := s.held; first != nil {
		unread := s.unread
		s.held = nil
		s.add(first)
		s.unread = unread
	}
}

func (f *finder) newStream(from logtext.Source) *stream {
	t := f.table
	s := &stream{source: from, log: f, traceback: tracebackBuilder{table: t}}
	f.streams, f.bySource[from] = append(f.streams, s), s
	t.within(&limit{most: t.limit.Processes, complaint: logtext.TooManyProcesses}, len(f.streams))
	return s
}

// claimOpening gives a source the first row that a logger printed with more words in front of it.
// s is the source's stream so far, and may be nil.
func (f *finder) claimOpening(from logtext.Source, s *stream) *stream {
	for _, opened := range slices.Backward(f.unconfirmed) {
		if !from.Within(opened.source) {
			continue
		}
		delete(f.bySource, opened.source)
		if s == nil {
			opened.source, f.bySource[from] = from, opened.stream
			return opened.stream
		}
		f.otherLines++
		s.held, opened.held = opened.held, nil
		f.streams = slices.DeleteFunc(f.streams, func(other *stream) bool { return other == opened.stream })
		break
	}
	return s
}

// learnVarying notices that the first three rows of a dump came from three sources of one length.
// It stops heeding the words in which they differ, and returns the dump's stream.
func (f *finder) learnVarying(from logtext.Source, third *row) *stream {
	if f.second == nil || f.settled() || third.followsOpening() || from == f.secondSource {
		return nil
	}
	s := f.unconfirmed[len(f.unconfirmed)-1].stream
	a, b, c := s.source.Words(), f.secondSource.Words(), from.Words()
	if len(a) != len(b) || len(a) != len(c) {
		return nil
	}
	varies := make([]bool, len(a))
	for i := range varies {
		varies[i] = a[i] == logtext.AnyWord || a[i] != b[i] && b[i] != c[i] && a[i] != c[i]
	}
	before := f.varying[len(a)]
	if f.varying[len(a)] = varies; f.withoutVarying(from) != f.withoutVarying(s.source) {
		f.varying[len(a)] = before
		return nil
	}
	delete(f.bySource, s.source)
	s.source = f.withoutVarying(s.source)
	f.bySource[s.source] = s
	s.release()
	s.add(f.second)
	return s
}

// withoutVarying blanks the words of a source that are known to differ on every line.
func (f *finder) withoutVarying(from logtext.Source) logtext.Source {
	if len(f.varying) == 0 {
		return from
	}
	varies := f.varying[strings.Count(string(from), " ")]
	if varies == nil {
		return from
	}
	words := from.Words()
	for i := range words {
		if varies[i] {
			words[i] = logtext.AnyWord
		}
	}
	return logtext.Source(strings.Join(words, " ") + " ")
}

// streamMidDump finds the stream of a row in the middle of a dump, from a source that has begun none.
// Either the source has gained or lost some words, or the log starts after its dump did.
func (f *finder) streamMidDump(from logtext.Source) *stream {
	if len(f.bySource) > f.table.limit.Processes/2 {
		return nil
	}
	if s := f.latest; s != nil && s.midDump() && (s.source.Within(from) || from.Within(s.source)) {
		f.bySource[from] = s
		return s
	}
	return f.newStream(from)
}

func (s *stream) midDump() bool { return s.traceback.phase == collecting || s.profile != nil }

func (f *finder) Process(from logtext.Source) (logtext.Source, bool) {
	s := f.bySource[f.withoutVarying(from)]
	if s == nil || s.held != nil {
		return "", false
	}
	return s.source, true
}

// Rename makes the streams of one source continue those of another.
func (f *finder) Rename(from, to logtext.Source) {
	for _, s := range slices.Clone(f.streams) {
		own, inside := strings.CutPrefix(string(s.source), string(from))
		if !inside {
			continue
		}
		delete(f.bySource, s.source)
		s.source = f.withoutVarying(to + logtext.Source(own))
		if earlier := f.bySource[s.source]; earlier != nil {
			earlier.release()
			earlier.flush()
			s.dumps, s.lone = append(earlier.dumps, s.dumps...), append(earlier.lone, s.lone...)
			f.streams = slices.DeleteFunc(f.streams, func(other *stream) bool { return other == s })
			f.streams[slices.Index(f.streams, earlier)] = s
			for alias, other := range f.bySource {
				if other == earlier {
					f.bySource[alias] = s
				}
			}
		}
		f.bySource[s.source] = s
	}
}
