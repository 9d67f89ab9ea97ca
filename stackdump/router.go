package stackdump

import (
	"slices"
	"strings"
)

// A router sorts rows into streams by their source.
//
// The source alone is not enough. A logger that is handed a whole dump marks only its first line,
// some logs give every line an id of its own, and ordinary messages can look like rows.
type router struct {
	log       *logState
	streams   []*stream
	bySource  map[source]*stream
	latest    *stream
	lastRowAt int // log.otherLines when a row was last taken

	// fresh lists the streams whose first row is held, for a few rows after it.
	fresh []freshStream
	rows  int
	// varying says, for sources of each length, which words differ on every line.
	varying map[int][]bool
	// second is a row that may follow a fresh stream's first, in a log that has such words.
	second       *row
	secondSource source
}

type freshStream struct {
	*stream
	until int
}

// settled reports whether a row from a source that has a stream can go straight to it.
func (rt *router) settled() bool { return len(rt.fresh) == 0 }

// route delivers a row, and reports whether it took it for part of a dump.
// It returns the stream too, if later rows from this source belong there.
func (rt *router) route(from source, r *row) (own *stream, taken bool) {
	rt.rows++
	rt.fresh = slices.DeleteFunc(rt.fresh, func(f freshStream) bool { return f.held == nil || f.until < rt.rows })
	from = rt.steady(from)
	if s := rt.latest; s != nil && len(rt.varying) > 0 && rt.bySource[from] == nil && from.sameBut(s.source, anyWord) {
		from = s.source // one of the words that vary happened to be a number
	}
	s := rt.bySource[from]
	if s == nil && !r.opens() {
		s = rt.learnVarying(from, r)
	}
	if r.followsOpening() && (s == nil || s.held == nil) {
		s = rt.claimOpening(from, s)
	}
	switch {
	case s != nil:
		s.release()
	case r.opens():
		const patience = 64 // rows
		s = rt.newStream(from)
		s.held, rt.lastRowAt = r.clone(), rt.log.otherLines
		rt.fresh = append(rt.fresh, freshStream{s, rt.rows + patience})
		return nil, true
	case r.followsOpening() && !rt.settled() && rt.second == nil:
		rt.second, rt.secondSource = r.clone(), from
		return nil, true
	case !r.certain:
		return nil, false
	default:
		if s = rt.shelter(from); s == nil {
			return nil, false
		}
	}
	rt.second = nil
	rt.deliver(s, r)
	return s, true
}

func (rt *router) deliver(s *stream, r *row) {
	rt.latest, rt.lastRowAt = s, rt.log.otherLines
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

func (rt *router) newStream(from source) *stream {
	t := rt.log.table
	s := &stream{source: from, log: rt.log, traceback: tracebackBuilder{table: t}}
	rt.streams, rt.bySource[from] = append(rt.streams, s), s
	t.withinProcesses(len(rt.streams))
	return s
}

// claimOpening gives a source the first row that a logger printed with more words in front of it.
// s is the source's stream so far, and may be nil.
func (rt *router) claimOpening(from source, s *stream) *stream {
	for _, f := range slices.Backward(rt.fresh) {
		if !from.within(f.source) {
			continue
		}
		delete(rt.bySource, f.source)
		if s == nil {
			f.source, rt.bySource[from] = from, f.stream
			return f.stream
		}
		rt.log.otherLines++
		s.held, f.held = f.held, nil
		rt.streams = slices.DeleteFunc(rt.streams, func(other *stream) bool { return other == f.stream })
		break
	}
	return s
}

// learnVarying notices that the first three rows of a dump came from three sources of one length.
// It stops heeding the words in which they differ, and returns the dump's stream.
func (rt *router) learnVarying(from source, third *row) *stream {
	if rt.second == nil || rt.settled() || third.followsOpening() || from == rt.secondSource {
		return nil
	}
	s := rt.fresh[len(rt.fresh)-1].stream
	a, b, c := s.source.words(), rt.secondSource.words(), from.words()
	if len(a) != len(b) || len(a) != len(c) {
		return nil
	}
	varies := make([]bool, len(a))
	for i := range varies {
		varies[i] = a[i] == anyWord || a[i] != b[i] && b[i] != c[i] && a[i] != c[i]
	}
	before := rt.varying[len(a)]
	if rt.varying[len(a)] = varies; rt.steady(from) != rt.steady(s.source) {
		rt.varying[len(a)] = before
		return nil
	}
	delete(rt.bySource, s.source)
	s.source = rt.steady(s.source)
	rt.bySource[s.source] = s
	s.release()
	s.add(rt.second)
	return s
}

const anyWord = "*"

// steady blanks the words of a source that are known to differ on every line.
func (rt *router) steady(from source) source {
	varies := rt.varying[strings.Count(string(from), " ")]
	if varies == nil {
		return from
	}
	words := from.words()
	for i := range words {
		if varies[i] {
			words[i] = anyWord
		}
	}
	return source(strings.Join(words, " ") + " ")
}

// shelter finds a stream for a row in the middle of a dump, from a source that has begun none.
// Either the source has gained or lost some words, or the log starts after its dump did.
func (rt *router) shelter(from source) *stream {
	if len(rt.bySource) > rt.log.table.limit.processes/2 {
		return nil
	}
	if s := rt.latest; s != nil && s.midDump() && (s.source.within(from) || from.within(s.source)) {
		rt.bySource[from] = s
		return s
	}
	return rt.newStream(from)
}

func (s *stream) midDump() bool { return s.traceback.phase == collecting || s.profile != nil }
