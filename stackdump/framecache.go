package stackdump

import (
	"bytes"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// Nearly all of a large dump is frames that have been seen before. The code here takes many such
// lines at a time. It stops at anything unusual, and gives the result that reading line by line would.

// worthCaching is how many goroutines it takes for frames to recur often enough.
const worthCaching = 32

// A frameText is a frame's two lines as they are in the text, but for what differs between goroutines.
type frameText struct {
	call string // up to the arguments, or the parent's id
	// place ends with its newline, or else where the stack's addresses start.
	place   string
	id      uint32
	creator bool
	next    successors
}

// successors are the last two frames that came next, and so probably will again.
type successors [2]*frameText

// addKnownFrames takes known frames from the start of text, and returns the rest.
func (s *stream) addKnownFrames(text []byte) []byte {
	b := &s.traceback
	if b.phase != collecting || b.pending != noRow || b.current.ID == 1 {
		return text
	}
	frames, args, guess, pos := b.frames, b.args, b.guess, 0
	for b.creator == nil && len(frames) < b.table.limit.depth {
		call := pos
		f, known := guess[0], call
		if f != nil && lex.HasAt(text, call, f.call) {
			known += len(f.call)
		}
		newline := known + bytes.IndexByte(text[known:], '\n')
		place := newline + 1
		if newline <= known {
			break
		}
		if known == call || !lex.HasAt(text, place, f.place) {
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
			parent, digitsEnd := lex.ReadDecimal(rest, 0)
			if digitsEnd != len(rest) {
				break
			}
			b.creator, b.current.Parent = b.table.frames[f.id], parent
		} else {
			if !lex.HasAt(rest, max(0, len(rest)-1), ")") {
				break
			}
			frames, args = append(frames, f.id), append(args, firstArg(rest))
			b.current.Fingerprint = digestArgs(b.current.Fingerprint, rest)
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

// other returns the frameText for a call's line and the text after it when the first guess has failed, or nil.
func (g *successors) other(t *table, call, after []byte) *frameText {
	fits := func(f *frameText) bool {
		return f != nil && len(call) > len(f.call) && lex.HasAt(after, 0, f.place) && lex.HasAt(call, 0, f.call)
	}
	if fits(g[1]) {
		return g[1]
	}
	f := t.frameText(call, after[:bytes.IndexByte(after, '\n')+1])
	if !fits(f) {
		return nil
	}
	*g = successors{f, g[0]}
	return f
}

// frameText returns the one for a place's line, and makes it if that place has been seen before.
func (t *table) frameText(callLine, placeLine []byte) *frameText {
	if s := t.frameTexts[string(placeLine)]; s != nil {
		return s
	}
	if addresses := bytes.Index(placeLine, []byte(" fp=")); addresses >= 0 {
		placeLine = placeLine[:addresses+len(" fp=")]
		if s := t.frameTexts[string(placeLine)]; s != nil {
			return s
		}
	}
	var call, place row
	if !place.read(placeLine, lex.SkipIndent(placeLine, 0)) || place.kind != placeRow || t.byPlace[string(place.place)] == nil {
		return nil
	}
	if rest := string(placeLine[place.end:]); rest != "\n" && rest != "\r\n" && rest != " fp=" {
		return nil
	}
	fixed := lex.SkipIndent(callLine, 0)
	switch {
	case len(t.frameTexts) > 4*len(t.frames) || !call.read(callLine, fixed):
		return nil
	case call.kind == callRow:
		fixed += len(call.name) + len("(")
	case call.kind == creatorRow && call.certain:
		fixed += len("created by ") + len(call.name) + len(" in goroutine ")
	default:
		return nil
	}
	s := &frameText{
		call:    string(callLine[:fixed]),
		place:   string(placeLine),
		id:      t.frame(call.name, place.place).id,
		creator: call.kind == creatorRow,
	}
	t.frameTexts[s.place] = s
	return s
}
