package stackdump

// margins is what a log puts before and after the lines of one source. Once one row has shown them,
// they find the following rows without a search, and those that a search could not be sure of.
type margins struct {
	before, after pattern
	// quoted is set if what they enclose is a string with escapes, rather than a row.
	quoted bool

	outer  source // of the text that holds these lines
	source source
	stream *stream // nil until the router has settled on one
}

// A pattern matches a margin whatever its times and counters are.
type pattern []piece

// A piece is some fixed text, and then perhaps a number.
type piece struct {
	text   string
	number *charset
}

// clockChars make one number of 22:14:07, which is quicker to match than three.
var clockChars = newCharset(digitChars + ".-+/_TZ:")

func newPattern(margin []byte) (p pattern) {
	from := 0
	for w := range marginWords(margin) {
		if !w.number {
			continue
		}
		if text := string(margin[from:w.start]); text == ":" && from > 0 {
			p[len(p)-1].number = &clockChars
		} else {
			p = append(p, piece{text, &numberChars})
		}
		from = w.end
	}
	if from < len(margin) {
		p = append(p, piece{text: string(margin[from:])})
	}
	return p
}

// match returns the end of the margin that starts at index i of the line, or -1.
func (p pattern) match(line []byte, i int) int {
	for _, piece := range p {
		if !hasAt(line, i, piece.text) {
			return -1
		}
		if i += len(piece.text); piece.number != nil {
			if !digits.at(line, i) {
				return -1
			}
			i = piece.number.skip(line, i)
			i -= countOf(line[i-1] == ':')
		}
	}
	// "web-1" is not the margin of "web-10", though "+" is that of "+goroutine".
	if len(p) > 0 && nameStarts.at(line, i-1) && wordChars.at(line, i) {
		return -1
	}
	return i
}

// ends reports whether the line from index i on is the margin that follows a row.
func (m *margins) ends(line []byte, i int) bool { return m.after.match(line, i) == len(line) }
