package stackdump

import (
	"bytes"
	"maps"
	"slices"
)

// pieces holds the start of each source's line, where a log system has split a long line into records.
type pieces struct {
	held map[source]*heldLine
	size int
	// terminated is set once the carrier field has ended a line with a newline.
	// From then on, a record that lacks one is a piece.
	terminated bool
}

type heldLine struct {
	text []byte
	// tag is the margin of a line that is held for its tag, and nil for a field's text.
	tag   []byte
	outer source
}

func (l *layer) hold(from source, text []byte) *heldLine {
	p, t := &l.pieces, l.log.table
	if p.held[from] == nil {
		if p.held == nil {
			p.held = map[source]*heldLine{}
		}
		p.held[from] = &heldLine{}
		t.withinProcesses(len(p.held))
	}
	h := p.held[from]
	if p.size += len(text); t.withinLine(p.size) {
		h.text = append(h.text, text...)
	}
	return h
}

// complete returns the line that text is the last piece of.
func (p *pieces) complete(from source, text []byte) []byte {
	h := p.held[from]
	if h == nil {
		return text
	}
	delete(p.held, from)
	p.size -= len(h.text)
	return append(h.text, text...)
}

// isPiece reports whether a field's text, which has no newline, is only the start of a line.
func (p *pieces) isPiece(text []byte) bool {
	return len(text) > 0 && (p.terminated || len(text)%1024 == 0)
}

// joinField joins the fields of Docker's and go test's JSON logs, which split lines at a multiple
// of 1 KiB and keep the newline in the last piece. It returns nil while the line is incomplete.
func (l *layer) joinField(from source, text []byte, hasNewline bool) []byte {
	p := &l.pieces
	if hasNewline {
		p.terminated = l.carrier != ""
	} else if p.isPiece(text) {
		l.hold(from, text)
		return nil
	}
	return p.complete(from, text)
}

// joinTagged joins the lines of a Kubernetes node's log, where "stderr P" tags a piece and "stderr F"
// the last one. It returns nil while the line is incomplete, and any other line as it is.
func (l *layer) joinTagged(outer source, line []byte) []byte {
	const maxTagOffset = 200
	tag := bytes.Index(firstBytes(line, maxTagOffset), []byte(" std")) + len(" stderr ")
	if tag < len(" stderr ") || !hasAt(line, tag-len("err "), "err ") && !hasAt(line, tag-len("out "), "out ") {
		return line
	}
	start := min(tag+len("P "), len(line))
	switch {
	case hasAt(line, tag, "P "):
		h := l.hold(outer.with(line[:tag], nil), bytes.TrimSuffix(line[start:], []byte("\r")))
		h.tag, h.outer = append(append(h.tag[:0], line[:tag]...), "F "...), outer
		return nil
	case hasAt(line, tag, "F") && len(l.pieces.held) > 0:
		return slices.Concat(line[:tag], []byte("F "), l.pieces.complete(outer.with(line[:tag], nil), line[start:]))
	}
	return line
}

// flushPieces reads the lines whose last piece never came.
func (l *layer) flushPieces() {
	held := l.pieces.held
	l.pieces = pieces{}
	for _, from := range slices.Sorted(maps.Keys(held)) {
		if h := held[from]; h.tag != nil {
			l.readLine(h.outer, append(h.tag, h.text...))
		} else {
			l.inner.readLines(from, h.text, false)
		}
	}
	if len(held) > 0 && len(l.pieces.held) > 0 {
		l.flushPieces()
	} else if l.inner != nil {
		l.inner.flushPieces()
	}
}
