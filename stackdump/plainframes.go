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
	place string
	// argsLengths has a bit for each length, modulo 64, at which its arguments have been checked.
	argsLengths uint64
	id          frameID
	creator     bool
	next        successors
}

// successors are the last two frames that came next, and so probably will again.
type successors [2]*frameText

// addPlainFrames takes frames from the start of text, and returns the rest.
func (s *stream) addPlainFrames(text []byte) []byte {
	b := &s.traceback
	if b.phase != collecting || b.pending != noRow || b.current.ID == 1 {
		return text
	}
	frames, args, guess, rest := b.frames, b.args, b.guess, text
	for b.creator == 0 && len(frames) < b.table.limit.depth.most {
		f := guess[0]
		number, n := f.match(rest)
		if n == 0 {
			f = guess[1]
			number, n = f.match(rest)
		}
		if n == 0 {
			f = b.table.frameText(rest)
			if number, n = f.match(rest); n == 0 {
				break
			}
			*guess = successors{f, guess[0]}
		}
		if f.creator {
			b.creator, b.current.Parent = f.id, number
		} else {
			frames, args = append(frames, f.id), append(args, number)
		}
		guess, rest = &f.next, rest[n:]
	}
	if len(rest) < len(text) {
		b.frames, b.args, b.guess = frames, args, guess
		s.unread, s.lastKind, s.lastCertain = s.unread[:0], placeRow, true
		if b.creator != 0 {
			b.end()
		}
	}
	return rest
}

// match returns the first argument or the parent's id, and the length of the frame, if text starts with this one.
// Otherwise, or if f is nil, the length is zero.
func (f *frameText) match(text []byte) (number uint64, n int) {
	if f == nil || !lex.HasAt(text, 0, f.call) {
		return 0, 0
	}
	n = len(f.call) + bytes.IndexByte(text[len(f.call):], '\n')
	if n < len(f.call) || !lex.HasAt(text, n+1, f.place) {
		return 0, 0
	}
	rest := lex.TrimRight(text[len(f.call):n])
	if f.creator {
		var end int
		if number, end = lex.ReadDecimal(rest, 0); end < len(rest) {
			return 0, 0
		}
	} else {
		// Other text in the line would nearly always give it a new length.
		if length := uint64(1) << (len(rest) % 64); f.argsLengths&length == 0 || !bytes.HasSuffix(rest, []byte(")")) {
			if string(rest[argChars.Skip(rest, 0):]) != ")" {
				return 0, 0
			}
			f.argsLengths |= length
		}
		number = firstArg(rest)
	}
	if n += 1 + len(f.place); text[n-1] == '\n' {
		return number, n
	}
	if addresses := bytes.IndexByte(text[n:], '\n'); addresses >= 0 {
		return number, n + addresses + 1
	}
	return 0, 0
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
