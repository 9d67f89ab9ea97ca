package stackdump

import (
	"bytes"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// Nearly all of a dump is plain frames, and most of those have been seen before. The code here takes many
// such lines at a time. It stops at anything unusual, and gives the result that reading line by line would.

// A frameText is a frame's two lines as they are in the text, but for what differs between goroutines.
type frameText struct {
	call string // up to the arguments, or the parent's id
	// place ends with its newline, or else where the stack's addresses start.
	place      string
	argsLength int // when it was last seen
	id         frameID
	creator    bool
	next       successors
}

// successors are the last two frames that came next, and so probably will again.
type successors [2]*frameText

// addPlainFrames takes frames from the start of text, and returns the rest.
func (s *stream) addPlainFrames(text []byte) []byte {
	b := &s.traceback
	if b.phase != collecting || b.pending != noRow || b.current.ID == 1 {
		return text
	}
	rest := text
	for b.creator == 0 && len(b.frames) < b.table.limit.depth.most {
		n := b.addFrameAs(b.guess[0], rest)
		if n == 0 {
			n = b.addFrameAs(b.guess[1], rest)
		}
		if n == 0 {
			f := b.table.frameText(rest)
			*b.guess = successors{f, b.guess[0]}
			if n = b.addFrameAs(f, rest); n == 0 {
				break
			}
		}
		rest = rest[n:]
	}
	if len(rest) < len(text) {
		s.unread, s.lastKind, s.lastCertain = s.unread[:0], placeRow, true
		if b.creator != 0 {
			b.end()
		}
	}
	return rest
}

// addFrameAs takes the frame at the start of text if it is f, which may be nil, and returns its length or zero.
func (b *tracebackBuilder) addFrameAs(f *frameText, text []byte) (n int) {
	if f == nil || !lex.HasAt(text, 0, f.call) {
		return 0
	}
	var number uint64
	if n = len(f.call); f.creator {
		number, n = lex.ReadDecimal(text, n)
	} else {
		// Pointers have one width, so the arguments mostly end where they last did.
		if !lex.HasAt(text, n+f.argsLength, ")\n") {
			if f.argsLength = argChars.Skip(text, n) - n; !lex.HasAt(text, n+f.argsLength, ")") {
				return 0
			}
		}
		number, n = firstArg(text[n:n+f.argsLength+1]), n+f.argsLength+1
	}
	for lex.HasAt(text, n, "\r") || lex.HasAt(text, n, " ") {
		n++
	}
	if !lex.HasAt(text, n, "\n") || !lex.HasAt(text, n+1, f.place) {
		return 0
	}
	if n += 1 + len(f.place); text[n-1] != '\n' {
		length := bytes.IndexByte(text[n:], '\n')
		if length < 0 {
			return 0
		}
		n += length + 1
	}
	if f.creator {
		b.creator, b.current.Parent = f.id, number
	} else {
		b.frames, b.args = append(b.frames, f.id), append(b.args, number)
	}
	b.guess = &f.next
	return n
}

// frameText returns the frameText of the two lines that text starts with, or nil if they are no plain frame.
func (t *table) frameText(text []byte) *frameText {
	callLine, after := lex.CutLine(text)
	placeLine := after[:bytes.IndexByte(after, '\n')+1]
	fixedPlace := placeLine
	f := t.frameTexts[string(fixedPlace)]
	if f == nil {
		if addresses := bytes.Index(placeLine, []byte(" fp=")); addresses >= 0 {
			fixedPlace = placeLine[:addresses+len(" fp=")]
			f = t.frameTexts[string(fixedPlace)]
		}
	}
	if f != nil && lex.HasAt(callLine, 0, f.call) {
		return f
	}
	var call, place row
	// Functions that share a place replace each other, which must not go on for ever.
	if t.textSlab.taken > 4*len(t.frames) || !place.readWhole(bytes.TrimSuffix(placeLine, []byte("\n"))) || place.kind != placeRow || !call.readWhole(callLine) {
		return nil
	}
	fixed := bytes.Index(callLine, call.name) + len(call.name)
	switch {
	case call.kind == callRow:
		fixed += len("(")
	case call.kind == creatorRow && call.certain:
		fixed += len(" in goroutine ")
	default:
		return nil
	}
	f = &t.textSlab.take(1)[0]
	*f = frameText{call: t.keep(callLine[:fixed]), place: t.keep(fixedPlace), id: t.frame(call.name, place.place), creator: call.kind == creatorRow}
	t.frameTexts[f.place] = f
	return f
}
