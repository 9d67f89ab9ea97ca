package stackdump

import "bytes"

// Nearly all of a large dump is frames that have been seen before. The shortcuts here take many such
// lines at a time. Each stops at anything unusual, and gives the result that reading line by line would.

// A shortcut is a frame's two lines as they are in the text, but for what differs between goroutines.
type shortcut struct {
	call string // up to the arguments, or the parent's id
	// place ends with its newline, or else where the stack's addresses start.
	place   string
	id      uint32
	creator bool
	next    guesses
}

// guesses are the last two frames that came next, and so probably will again.
type guesses [2]*shortcut

// addKnownFrames takes known frames from the start of text, whose lines have that margin before them
// and none after, and returns the rest.
func (s *stream) addKnownFrames(margin pattern, text []byte) []byte {
	b := &s.traceback
	if b.phase != collecting || b.pending != noRow || b.current.ID == 1 {
		return text
	}
	frames, args, guess, pos := b.frames, b.args, b.guess, 0
	for b.creator == nil && len(frames) < b.table.limit.depth {
		call := pos
		if margin != nil {
			if call = margin.match(text, pos); call < 0 {
				break
			}
		}
		f, known := guess[0], call
		if f != nil && hasAt(text, call, f.call) {
			known += len(f.call)
		}
		newline := known + bytes.IndexByte(text[known:], '\n')
		place := newline + 1
		if margin != nil {
			place = margin.match(text, place)
		}
		if newline <= known || place < 0 {
			break
		}
		if known == call || !hasAt(text, place, f.place) {
			if f = guess.other(b.table, text[call:newline], text[place:]); f == nil {
				break
			}
		}
		rest, end := text[call+len(f.call):newline], place+len(f.place)
		if text[end-1] != '\n' {
			length := bytes.IndexByte(text[end:], '\n')
			if end += length + 1; length < 0 {
				break
			}
		}
		if rest[len(rest)-1] == '\r' {
			rest = rest[:len(rest)-1]
		}
		if f.creator {
			parent, digitsEnd := readDecimal(rest, 0)
			if digitsEnd != len(rest) {
				break
			}
			b.creator, b.current.Parent = b.table.frames[f.id], parent
		} else {
			if !hasAt(rest, max(0, len(rest)-1), ")") {
				break
			}
			frames, args = append(frames, f.id), append(args, firstArg(rest))
		}
		guess, pos = &f.next, end
	}
	if pos > 0 {
		b.frames, b.args, b.guess = frames, args, guess
		s.unread, s.lastKind, s.lastCertain = s.unread[:0], placeRow, true
		if b.creator != nil {
			b.end()
		}
	}
	return text[pos:]
}

// other returns the shortcut for a call's line and the text after it when the first guess has failed, or nil.
func (g *guesses) other(t *table, call, after []byte) *shortcut {
	fits := func(f *shortcut) bool {
		return f != nil && len(call) > len(f.call) && hasAt(after, 0, f.place) && hasAt(call, 0, f.call)
	}
	if fits(g[1]) {
		return g[1]
	}
	f := t.shortcut(call, after[:bytes.IndexByte(after, '\n')+1])
	if !fits(f) {
		return nil
	}
	*g = guesses{f, g[0]}
	return f
}

// shortcut returns the one for a place's line, and makes it if that place has been seen before.
func (t *table) shortcut(callLine, placeLine []byte) *shortcut {
	if s := t.shortcuts[string(placeLine)]; s != nil {
		return s
	}
	if addresses := bytes.Index(placeLine, []byte(" fp=")); addresses >= 0 {
		placeLine = placeLine[:addresses+len(" fp=")]
		if s := t.shortcuts[string(placeLine)]; s != nil {
			return s
		}
	}
	var call, place row
	if !place.read(placeLine, skipIndent(placeLine, 0)) || place.kind != placeRow || t.byPlace[string(place.place)] == nil {
		return nil
	}
	if rest := string(placeLine[place.end:]); rest != "\n" && rest != "\r\n" && rest != " fp=" {
		return nil
	}
	fixed := skipIndent(callLine, 0)
	switch {
	case len(t.shortcuts) > 4*len(t.frames) || !call.read(callLine, fixed):
		return nil
	case call.kind == callRow:
		fixed += len(call.name) + len("(")
	case call.kind == creatorRow && call.certain:
		fixed += len("created by ") + len(call.name) + len(" in goroutine ")
	default:
		return nil
	}
	s := &shortcut{
		call:    string(callLine[:fixed]),
		place:   string(placeLine),
		id:      t.frame(call.name, place.place).id,
		creator: call.kind == creatorRow,
	}
	t.shortcuts[s.place] = s
	return s
}

// readFieldRun unquotes the records at the start of text that each hold one line of the current goroutine,
// so that the inner layer gets them together. It returns the rest of the text.
func (l *layer) readFieldRun(m *margins, text []byte) []byte {
	run := l.buffer[:0]
	for len(text) > 0 && len(run) < batchSize {
		line, rest := cutLine(text)
		start := m.before.match(line, 0)
		if start < 0 || hasAt(line, start, "goroutine ") {
			break
		}
		end := closingQuote(line, start)
		if !m.ends(trimRight(line), min(end, len(trimRight(line)))) {
			break
		}
		longer := appendUnquoted(run, line[start:end])
		field := longer[len(run):]
		newline := bytes.IndexByte(field, '\n')
		if newline < 0 && !l.pieces.isPiece(field) {
			longer = append(longer, '\n')
		} else if newline != len(field)-1 || !l.pieces.terminated {
			break
		}
		run, text = longer, rest
	}
	l.buffer = run
	l.inner.readLines(m.source, run, false)
	return text
}
