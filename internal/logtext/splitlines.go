package logtext

import (
	"bytes"
	"maps"
	"slices"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// splitLines holds the start of each source's line, where a log system has split a long line into records.
type splitLines struct {
	held map[Source]*partialLine
	size int
	// terminated is set once the layer's field has ended a line with a newline.
	// From then on, a record that lacks one is a piece.
	terminated bool
}

func (l *layer) hold(from Source, text []byte, reader *layer, outer Source) {
	p := &l.split
	if p.held[from] == nil {
		if p.held == nil {
			p.held = map[Source]*partialLine{}
		}
		p.held[from] = &partialLine{reader: reader, outer: outer}
		if len(p.held) > l.limit.Processes && l.err == nil {
			l.err = TooLarge(TooManyProcesses, l.limit.Processes)
		}
	}
	if h := p.held[from]; l.withinLine(p.size + len(text)) {
		p.size -= len(h.text)
		h.add(text)
		p.size += len(h.text)
	}
}

// complete returns the line that text is the last piece of.
func (p *splitLines) complete(from Source, text []byte) []byte {
	h := p.held[from]
	if h == nil {
		return text
	}
	delete(p.held, from)
	p.size -= len(h.text)
	return append(h.text, text...)
}

// isPiece reports whether a field's text, which has no newline, is only the start of a line.
func (p *splitLines) isPiece(text []byte) bool {
	return len(text) > 0 && (p.terminated || len(text)%1024 == 0)
}

// endLine gives a newline to the field at text[start:] if it lacks one, and reports whether it is a whole line.
// The first field to have its own newline does not count as one, since joinField must see it.
func (p *splitLines) endLine(text []byte, start int) (ended []byte, whole bool) {
	if len(text) > start && text[len(text)-1] == '\n' {
		return text, p.terminated
	}
	return append(text, '\n'), !p.isPiece(text[start:])
}

// joinField joins the fields of Docker's and go test's JSON logs, which split lines at a multiple
// of 1 KiB and keep the newline in the last piece. It returns nil while the line is incomplete.
func (l *layer) joinField(from Source, text []byte, hasNewline bool) []byte {
	p := &l.split
	if hasNewline {
		p.terminated = l.field != ""
	} else if p.isPiece(text) {
		l.hold(from, text, l.inner(), from)
		return nil
	}
	return p.complete(from, text)
}

// joinTagged joins the lines of a Kubernetes node's log, where "stderr P" tags a piece and "stderr F"
// the last one. It returns nil while the line is incomplete, and any other line as it is.
func (l *layer) joinTagged(outer Source, line []byte) []byte {
	const maxTagOffset = 200
	tag := bytes.Index(lex.FirstBytes(line, maxTagOffset), []byte(" std")) + len(" stderr ")
	if tag < len(" stderr ") || !lex.HasAt(line, tag-len("err "), "err ") && !lex.HasAt(line, tag-len("out "), "out ") {
		return line
	}
	if bytes.IndexByte(line[:tag-len(" stderr ")], '"') >= 0 {
		return line // the tag is inside another log's string
	}
	start := min(tag+len("P "), len(line))
	switch {
	case lex.HasAt(line, tag, "P "):
		from := outer.With(line[:tag], nil)
		if l.split.held[from] == nil {
			l.hold(from, slices.Concat(line[:tag], []byte("F ")), l, outer)
		}
		l.hold(from, bytes.TrimSuffix(line[start:], []byte("\r")), l, outer)
		return nil
	case lex.HasAt(line, tag, "F") && len(l.split.held) > 0:
		if from := outer.With(line[:tag], nil); l.split.held[from] != nil {
			return l.split.complete(from, line[start:])
		}
	}
	return line
}

// flushSplitLines reads the lines whose last piece never came.
func (l *layer) flushSplitLines() {
	for l.readWaiting(); len(l.split.held) > 0; l.readWaiting() {
		held := l.split.held
		l.split = splitLines{}
		for _, from := range slices.Sorted(maps.Keys(held)) {
			held[from].reader.readLines(held[from].outer, held[from].text)
		}
	}
	if l.next != nil {
		l.next.flushSplitLines()
	}
}
