package logtext

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// batchSize is about how much text the next layer is given at a time.
const batchSize = 32 << 10

// A batch is lines of one process, with their format taken off. A Finder reads many lines much faster
// than one at a time, however the log has interleaved them with others.
type batch struct {
	source Source
	text   []byte
}

// readBatches takes the lines at the start of text that have known formats, and returns the rest.
// If there is a rest, all lines before it have been read.
func (l *layer) readBatches(outer Source, text []byte) []byte {
	for len(text) > 0 {
		previous, n := l.recent, 0
		if f, start := l.matchTemplates(outer, text); f != nil {
			n = l.addToBatch(f, text, start, l.recent == previous)
		}
		if n == 0 {
			l.recent = previous
			line, _ := lex.CutLine(text)
			if f, start, _ := l.match(outer, line); f != nil {
				n = l.addToBatch(f, text, start, l.recent == previous)
			}
		}
		if n == 0 {
			l.readWaiting()
			return text
		}
		text = text[n:]
	}
	l.passBatches()
	return nil
}

// addToBatch adds the first line of text, whose prefix ends at start, and those after it if the format repeats.
// It returns their length. It stops at a line in another format, or that must be read by itself.
func (l *layer) addToBatch(f *format, text []byte, start int, repeats bool) (length int) {
	b := f.batch
	if b == nil || l.unsortedFormat != nil {
		b = l.batchOf(f)
	}
	lines := b.text
	for start >= 0 {
		longer, n := f.appendContent(lines, text[length:], start, &l.split)
		if n == 0 || l.isTimed(longer[len(lines):]) {
			break
		}
		if lines, length = longer, length+n; !repeats || len(lines) >= batchSize {
			break
		}
		start = f.prefix.match(text[length:])
	}
	if len(b.text) == 0 && length > 0 {
		l.waiting = append(l.waiting, b)
	}
	if b.text = lines; len(lines) >= batchSize {
		l.passBatches()
	}
	return length
}

// isTimed reports whether the Finder will ask for the time of a line, which ends with its newline.
func (s *Scanner) isTimed(line []byte) bool {
	i := 0
	for line[i] == ' ' || line[i] == '\t' {
		i++
	}
	return s.timedStarts[line[i]] && s.hasTimedStart(line[i:])
}

func (s *Scanner) hasTimedStart(line []byte) bool {
	return slices.ContainsFunc(s.timed, func(start string) bool { return lex.HasAt(line, 0, start) })
}

// batchOf returns the batch of the format's process, which others may share.
func (l *layer) batchOf(f *format) *batch {
	if f == l.unsortedFormat {
		return &l.unsorted
	}
	if l.readWaiting(); f.batch != nil {
		return f.batch
	}
	process, known := l.router.Process(f.source)
	if !known {
		// The lines may turn out to be any process's, so they keep their place among all others.
		l.unsortedFormat, l.unsorted.source = f, f.source
		return &l.unsorted
	}
	if l.batches[process] == nil {
		if l.batches == nil {
			l.batches = map[Source]*batch{}
		}
		l.batches[process] = &batch{source: process}
	}
	f.batch = l.batches[process]
	return f.batch
}

// passBatches gives the batches to the next layer. After the outermost, that may read them later on another
// goroutine, which until readWaiting has the Finder and the Scanner to itself.
func (l *layer) passBatches() {
	for _, b := range l.waiting {
		if l.depth == 0 {
			l.queue.add(b.source, b.text)
		} else {
			l.inner().readLines(b.source, b.text)
		}
		b.text = b.text[:0]
	}
	l.waiting = l.waiting[:0]
}

// readWaiting returns once every line that was put in a batch has been read.
func (l *layer) readWaiting() {
	if l.passBatches(); l.depth == 0 {
		l.queue.wait()
	}
	l.unsortedFormat = nil
}
