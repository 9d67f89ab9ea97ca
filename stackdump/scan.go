package stackdump

import "bytes"

// A charset is a set of bytes.
type charset [256]bool

const (
	digitChars  = "0123456789"
	letterChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	digits    = newCharset(digitChars)
	letters   = newCharset(letterChars)
	hexDigits = newCharset(digitChars + "abcdef")
	// nameChars make up symbols and file paths.
	nameChars = withUnicode(newCharset(digitChars + letterChars + `_./\-~%+@!$`))
	// nameStarts leaves out what a diff or a list puts in front of a line.
	nameStarts = newCharset(digitChars + letterChars + `_./\$`)
	argChars   = newCharset(digitChars + "abcdefx?{}, ._")
)

func newCharset(chars string) charset {
	var set charset
	for i := range len(chars) {
		set[chars[i]] = true
	}
	return set
}

func withUnicode(set charset) charset {
	for c := 0x80; c < len(set); c++ {
		set[c] = true
	}
	return set
}

// skip returns the first index from i on whose byte is not in the set.
func (set *charset) skip(text []byte, i int) int {
	for ; i+4 <= len(text); i += 4 { // one branch for four bytes
		next := text[i : i+4]
		if countOf(set[next[0]])&countOf(set[next[1]])&countOf(set[next[2]])&countOf(set[next[3]]) == 0 {
			break
		}
	}
	for n, c := range text[i:] {
		if !set[c] {
			return i + n
		}
	}
	return len(text)
}

// at reports whether text has a byte of the set at index i.
func (set *charset) at(text []byte, i int) bool {
	return uint(i) < uint(len(text)) && set[text[i]]
}

// hasAt reports whether text has s at index i.
func hasAt(text []byte, i int, s string) bool {
	return len(text)-i >= len(s) && string(text[i:i+len(s)]) == s
}

func contains(text []byte, s string) bool { return bytes.Contains(text, []byte(s)) }

// readDecimal reads the digits at index i. If there are none, or too many, end is i.
func readDecimal(text []byte, i int) (n uint64, end int) {
	const maxDigits = 19
	for end = i; digits.at(text, end); end++ {
		if end-i == maxDigits {
			return 0, i
		}
		n = n*10 + uint64(text[end]-'0')
	}
	return n, end
}

// skipHex passes over a marker such as " +0x" and the digits after it, if both are at index i.
func skipHex(text []byte, i int, marker string) int {
	if hasAt(text, i, marker) && hexDigits.at(text, i+len(marker)) {
		return hexDigits.skip(text, i+len(marker))
	}
	return i
}

// indents are what a tab turns into on its way through syslog, a browser, a pager or a string.
// A byte order mark is left in the middle of files that were joined.
var indents = []string{"#011", "\u00a0", "^I", `\t`, "\ufeff"}

var indentStarts = newCharset("#\xc2^\\\xef")

func skipIndent(text []byte, i int) int {
	for i < len(text) {
		if c := text[i]; c == ' ' || c == '\t' {
			i++
			continue
		} else if !indentStarts[c] {
			break
		}
		before := i
		for _, indent := range indents {
			if hasAt(text, i, indent) {
				i += len(indent)
			}
		}
		if i == before {
			break
		}
	}
	return i
}

func trimRight(text []byte) []byte {
	n := len(text)
	for n > 0 && (text[n-1] == ' ' || text[n-1] == '\t' || text[n-1] == '\r') {
		n--
	}
	return text[:n]
}

// cutLine splits text after its first line, and drops the newline.
func cutLine(text []byte) (line, rest []byte) {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		return text[:end], text[end+1:]
	}
	return text, nil
}

// firstBytes returns at most the first n bytes of text, and lastBytes the last.
func firstBytes(text []byte, n int) []byte { return text[:min(len(text), n)] }
func lastBytes(text []byte, n int) []byte  { return text[max(0, len(text)-n):] }

// countOf is 1 for true and 0 for false.
func countOf(b bool) int {
	if b {
		return 1
	}
	return 0
}
