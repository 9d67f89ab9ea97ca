package stackdump

import "bytes"

// A frame is two rows: a call or a creator, and then its place.

func (r *row) readCreator(line []byte, i int) bool {
	end := skipSymbol(line, nameChars.skip(line, i))
	r.name = line[i:end]
	if hasAt(line, end, " in goroutine ") {
		r.number, end = readDecimal(line, end+len(" in goroutine "))
	}
	return bytes.IndexByte(r.name, '.') > 0 && r.is(creatorRow, end, r.number != 0)
}

// skipSymbol passes over the rest of a symbol whose first run of name characters ends at index i.
func skipSymbol(line []byte, i int) int {
	const maxBrackets = 6 // or a search would go over a long run of them again and again
	inReceiver := false
	for n := 0; n < maxBrackets && i < len(line); n++ {
		switch c := line[i]; {
		case c == '(' && line[i-1] == '.' && !inReceiver:
			i += 1 + countOf(hasAt(line, i, "(*"))
			inReceiver = true
		case c == ')' && inReceiver:
			i++
		case c == '[' && hasAt(line, i, "[...]"):
			i += len("[...]")
		default:
			return i
		}
		i = nameChars.skip(line, i)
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
	if !hasAt(line, open, "(") {
		return false
	}
	end := argChars.skip(line, open+1)
	if !hasAt(line, end, ")") {
		return false
	}
	r.number = firstArg(line[open+1:])
	return r.is(callRow, end+1, hasAt(line, open, "(0x") || hasAt(line, open, "({0x"))
}

func (r *row) readPlace(line []byte, i, nameEnd int) bool {
	end := skipPlace(line, i, nameEnd)
	if end < 0 {
		return false
	}
	r.place = line[i:end]
	if pcEnd := skipHex(line, end, " pc=0x"); pcEnd > end {
		return r.is(nativePlaceRow, pcEnd, true)
	}
	placeEnd := end
	if end = skipHex(line, end, " +0x"); hasAt(line, end, " fp=") {
		end = skipHex(line, skipHex(line, skipHex(line, end, " fp=0x"), " sp=0x"), " pc=0x")
	}
	return (end > placeEnd || contains(r.place, ".go:") || afterTab(line, i) && !digits[line[i]] || line[i] == '<' || contains(r.place, ".s:")) &&
		r.is(placeRow, end, end > placeEnd)
}

func afterTab(line []byte, i int) bool { return i > 0 && line[i-1] == '\t' }

// skipPlace returns the end of the file:line whose first run of name characters is line[i:nameEnd], or -1.
func skipPlace(line []byte, i, nameEnd int) int {
	colon := nameEnd
	if !hasAt(line, colon, ":") || !digits.at(line, colon+1) && !hasAt(line, colon, ":-") {
		// A path may have spaces and brackets if a tab or the root shows where it starts.
		const maxPath = 400
		drive := nameEnd == i+1 && letters[line[i]] && (hasAt(line, nameEnd, ":/") || hasAt(line, nameEnd, `:\`))
		if line[i] != '/' && !drive && !afterTab(line, i) {
			return -1
		}
		from := nameEnd + countOf(drive)
		length := bytes.IndexAny(firstBytes(line[from:], maxPath), ":\t\"|")
		if colon = from + length; length < 0 || line[colon] != ':' {
			return -1
		}
	}
	number := colon + 1 + countOf(hasAt(line, colon, ":-")) // the compiler has no line for some instructions
	if _, end := readDecimal(line, number); end > number {
		return end
	}
	return -1
}
