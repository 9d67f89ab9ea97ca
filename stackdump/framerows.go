package stackdump

import (
	"bytes"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// A frame is two rows: a call or a creator, and then its place.

var argChars = lex.NewCharset(lex.DigitChars + "abcdefx?{}, ._")

func (r *row) readCreator(line []byte, i int) bool {
	end := skipSymbol(line, lex.NameChars.Skip(line, i))
	r.name = line[i:end]
	if lex.HasAt(line, end, " in goroutine ") {
		r.number, end = lex.ReadDecimal(line, end+len(" in goroutine "))
	}
	// Until Go 1.4, assembly started the main goroutine.
	return (bytes.IndexByte(r.name, '.') > 0 || lex.HasAt(r.name, 0, "_rt0_")) && r.is(creatorRow, end, r.number != 0)
}

// skipSymbol passes over the rest of a symbol whose first run of name characters ends at index i.
func skipSymbol(line []byte, i int) int {
	const maxBrackets = 24 // or a search would go over a long run of them again and again
	inReceiver := false
	for n := 0; n < maxBrackets && i < len(line); n++ {
		switch c := line[i]; {
		case c == '(' && line[i-1] == '.' && !inReceiver:
			i += 1 + lex.CountOf(lex.HasAt(line, i, "(*")) + 2*lex.CountOf(lex.HasAt(line, i, `(\*`))
			inReceiver = true
		case c == ')' && inReceiver:
			i, inReceiver = i+1, false
		case c == '[' && lex.HasAt(line, i, "[...]"):
			i += len("[...]")
		default:
			return i
		}
		i = lex.NameChars.Skip(line, i)
	}
	return i
}

func (r *row) readCall(line []byte, i, nameEnd int) bool {
	open := skipSymbol(line, nameEnd)
	r.name = line[i:open]
	return r.readArgs(line, open) && (bytes.IndexByte(r.name, '.') > 0 || string(r.name) == "panic")
}

// readArgs reads a call from its opening parenthesis on.
func (r *row) readArgs(line []byte, open int) bool {
	if !lex.HasAt(line, open, "(") {
		return false
	}
	end := argChars.Skip(line, open+1)
	if !lex.HasAt(line, end, ")") {
		return false
	}
	r.number = firstArg(line[open+1 : end+1])
	return r.is(callRow, end+1, lex.HasAt(line, open, "(0x") || lex.HasAt(line, open, "({0x"))
}

func (r *row) readPlace(line []byte, i, nameEnd int) bool {
	end := skipPlace(line, i, nameEnd)
	if end < 0 {
		return false
	}
	r.place = line[i:end]
	if pcEnd := lex.SkipHex(line, end, " pc=0x"); pcEnd > end {
		return r.is(nativePlaceRow, pcEnd, true)
	}
	placeEnd := end
	if end = lex.SkipHex(line, end, " +0x"); lex.HasAt(line, end, " fp=") {
		end = lex.SkipHex(line, lex.SkipHex(line, lex.SkipHex(line, end, " fp=0x"), " sp=0x"), " pc=0x")
	}
	return (end > placeEnd || lex.Contains(r.place, ".go:") || afterTab(line, i) && !lex.Digits[line[i]] || line[i] == '<' || lex.Contains(r.place, ".s:")) &&
		r.is(placeRow, end, end > placeEnd)
}

func afterTab(line []byte, i int) bool { return i > 0 && line[i-1] == '\t' }

// skipPlace returns the end of the file:line whose first run of name characters is line[i:nameEnd], or -1.
func skipPlace(line []byte, i, nameEnd int) int {
	colon := nameEnd
	if !lex.HasAt(line, colon, ":") || !lex.Digits.At(line, colon+1) && !lex.HasAt(line, colon, ":-") {
		// A path may have spaces and brackets if a tab or the root shows where it starts.
		const maxPath = 400
		drive := nameEnd == i+1 && lex.Letters[line[i]] && (lex.HasAt(line, nameEnd, ":/") || lex.HasAt(line, nameEnd, `:\`))
		if line[i] != '/' && !drive && !afterTab(line, i) {
			return -1
		}
		from := nameEnd + lex.CountOf(drive)
		length := bytes.IndexAny(lex.FirstBytes(line[from:], maxPath), ":\t\"|")
		if colon = from + length; length < 0 || line[colon] != ':' {
			return -1
		}
	}
	number := colon + 1 + lex.CountOf(lex.HasAt(line, colon, ":-")) // the compiler has no line for some instructions
	if _, end := lex.ReadDecimal(line, number); end > number {
		return end
	}
	return -1
}
