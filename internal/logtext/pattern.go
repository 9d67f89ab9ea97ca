package logtext

import (
	"encoding/binary"
	"slices"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// A pattern matches the prefix or the suffix of a log's lines, whatever its times, counters and ids are.
type pattern struct {
	parts []patternPart
	// templates are earlier matches, which most lines have the shape of.
	templates []template
	misses    int // matches that fitted no template
}

// A patternPart is some fixed text, and then perhaps a word that changes.
type patternPart struct {
	text string
	// The word starts with one of first, and goes on with rest.
	first, rest *lex.Charset
}

// A template matches text of one length, sixteen bytes at a time. That has digits where its example has those of
// a number, and otherwise the same bytes, except that an id may be any ASCII from "-" up, so no space or quote.
type template struct {
	length int
	chunks []chunk
	// inWord is set if the text ends in a word, which must not go on after it.
	inWord bool
}

// A chunk tests each byte by its exclusive or with the byte of want. Adding the byte of slack to that sets
// the high bit if it is too large: over zero for fixed text, over nine for a digit, or below "-" for an id.
type chunk struct{ want, slack [2]uint64 }

// newPattern makes the pattern of a prefix or a suffix, in which the words listed are known to vary too.
func newPattern(example []byte, varying []string) pattern {
	var parts []patternPart
	from := 0
	for w := range splitWords(example) {
		text, spelling := example[from:w.start], example[w.start:w.end]
		switch {
		case slices.Contains(varying, string(spelling)):
			parts = append(parts, patternPart{string(text), &lex.WordChars, &lex.WordChars})
		case isEventID(spelling):
			parts = append(parts, patternPart{string(text), &idChars, &idChars})
		case !w.number:
			continue
		default:
			parts = append(parts, patternPart{string(text), &lex.Digits, &numberChars})
		}
		from = w.end
	}
	if from < len(example) {
		parts = append(parts, patternPart{text: string(example[from:])})
	}
	return pattern{parts: parts}
}

func (p *pattern) empty() bool { return len(p.parts) == 0 }

// match returns the length of the match at the start of text, or -1.
func (p *pattern) match(text []byte) int {
	if n := p.matchTemplates(text); n >= 0 {
		return n
	}
	return p.matchAndLearn(text)
}

// matchTemplates is a quicker match for text of a usual shape, and returns -1 for any other.
func (p *pattern) matchTemplates(text []byte) int {
	for i := range p.templates {
		t := &p.templates[i]
		if len(text) <= 16*len(t.chunks) {
			continue
		}
		var differ uint64
		for k := range t.chunks {
			c, chars := &t.chunks[k], text[16*k:16*k+16]
			low, high := binary.LittleEndian.Uint64(chars)^c.want[0], binary.LittleEndian.Uint64(chars[8:])^c.want[1]
			differ |= low | high | (low + c.slack[0]) | (high + c.slack[1])
		}
		if differ&0x8080808080808080 == 0 && (!t.inWord || !lex.WordChars[text[t.length]]) {
			return t.length
		}
	}
	return -1
}

// matchAndLearn makes a template of every few matches, and ever fewer as it has more.
func (p *pattern) matchAndLearn(text []byte) int {
	const maxTemplates, missesToLearn = 4, 4
	n := p.matchParts(text, nil)
	if n > 0 && len(text) > n+16 {
		if p.misses++; p.misses >= missesToLearn<<(2*len(p.templates)) {
			if len(p.templates) == maxTemplates {
				p.templates = p.templates[:0]
			}
			p.templates, p.misses = append(p.templates, p.newTemplate(text[:n])), 0
		}
	}
	return n
}

// newTemplate makes a template of a match.
func (p *pattern) newTemplate(example []byte) template {
	t := template{length: len(example), inWord: lex.WordChars[example[len(example)-1]]}
	padding := make([]byte, -t.length&15)
	want, slack := slices.Concat(example, padding), append(slices.Repeat([]byte{0x7f}, t.length), padding...)
	p.matchParts(example, func(start, end int, first *lex.Charset) {
		for i := start; i < end; i++ {
			if first != &lex.Digits {
				want[i], slack[i] = 0x7f, '-'
			} else if lex.Digits[example[i]] {
				want[i], slack[i] = '0', 0x7f-9
			}
		}
	})
	words := func(b []byte) [2]uint64 {
		return [2]uint64{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])}
	}
	for i := 0; i < len(want); i += 16 {
		t.chunks = append(t.chunks, chunk{words(want[i:]), words(slack[i:])})
	}
	return t
}

// matchParts is match without the templates. It tells changing, if that is not nil, of each word that changes.
func (p *pattern) matchParts(text []byte, changing func(start, end int, first *lex.Charset)) int {
	i := 0
	for n := range p.parts {
		part := &p.parts[n]
		if !lex.HasAt(text, i, part.text) {
			return -1
		}
		if i += len(part.text); part.first == nil {
			continue
		}
		if !part.first.At(text, i) {
			return -1
		}
		start := i
		if i = part.rest.Skip(text, i); changing != nil {
			changing(start, i, part.first)
		}
	}
	// "web-1" is not the prefix of "web-10", though "+" is that of "+goroutine".
	if lex.NameStarts.At(text, i-1) && lex.WordChars.At(text, i) {
		return -1
	}
	return i
}
