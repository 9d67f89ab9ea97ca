package lex

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

// A Charset is a set of bytes.
type Charset [256]bool

// The characters that sets are made of.
const (
	DigitChars  = "0123456789"
	LetterChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// The sets that more than one reader needs.
var (
	Digits    = NewCharset(DigitChars)
	Letters   = NewCharset(LetterChars)
	HexDigits = NewCharset(DigitChars + "abcdef")
	// NameChars make up symbols and file paths.
	NameChars = withUnicode(NewCharset(DigitChars + LetterChars + `_./\-~%+@!$`))
	// NameStarts leaves out what a diff or a list puts in front of a line.
	NameStarts = NewCharset(DigitChars + LetterChars + `_./\$`)
	// WordChars make up the words of a log's prefixes.
	WordChars = withUnicode(NewCharset(DigitChars + LetterChars + "_./-+@~"))
)

// HexValues has the value of each of HexDigits, and 0xff for any other byte.
var HexValues = func() (values [256]byte) {
	for c := range values {
		values[c] = byte(strings.IndexByte(DigitChars+"abcdef", byte(c)))
	}
	return values
}()

// NewCharset returns the set of chars.
func NewCharset(chars string) Charset {
	var set Charset
	for i := range len(chars) {
		set[chars[i]] = true
	}
	return set
}

// withUnicode adds the bytes of all characters beyond ASCII.
func withUnicode(set Charset) Charset {
	for c := 0x80; c < len(set); c++ {
		set[c] = true
	}
	return set
}

// Skip returns the first index from i on whose byte is not in the set.
func (set *Charset) Skip(text []byte, i int) int {
	for ; i+4 <= len(text); i += 4 { // one branch for four bytes
		next := text[i : i+4]
		if CountOf(set[next[0]])&CountOf(set[next[1]])&CountOf(set[next[2]])&CountOf(set[next[3]]) == 0 {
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

// At reports whether text has a byte of the set at index i.
func (set *Charset) At(text []byte, i int) bool {
	return uint(i) < uint(len(text)) && set[text[i]]
}

// HasAt reports whether text has s at index i.
func HasAt(text []byte, i int, s string) bool {
	return len(text)-i >= len(s) && string(text[i:i+len(s)]) == s
}

// Contains reports whether text has s.
func Contains(text []byte, s string) bool { return bytes.Contains(text, []byte(s)) }

// ReadDecimal reads the digits at index i. If there are none, or too many, end is i.
func ReadDecimal(text []byte, i int) (n uint64, end int) {
	const maxDigits = 19
	for end = i; Digits.At(text, end); end++ {
		if end-i == maxDigits {
			return 0, i
		}
		n = n*10 + uint64(text[end]-'0')
	}
	return n, end
}

// SkipHex passes over a marker such as " +0x" and the digits after it, if both are at index i.
func SkipHex(text []byte, i int, marker string) int {
	if HasAt(text, i, marker) && HexDigits.At(text, i+len(marker)) {
		return HexDigits.Skip(text, i+len(marker))
	}
	return i
}

// indents are what a tab turns into on its way through syslog, a browser, a pager or a string.
// A byte order mark is left in the middle of files that were joined.
var indents = []string{"#011", "\u00a0", "^I", `\t`, "\ufeff"}

var indentStarts = NewCharset("#\xc2^\\\xef")

// SkipIndent passes over white space, in any of its spellings.
func SkipIndent(text []byte, i int) int {
	for i < len(text) {
		if c := text[i]; c == ' ' || c == '\t' {
			i++
			continue
		} else if !indentStarts[c] {
			break
		}
		before := i
		for _, indent := range indents {
			if HasAt(text, i, indent) {
				i += len(indent)
			}
		}
		if i == before {
			break
		}
	}
	return i
}

// TrimRight takes white space off the end of a line.
func TrimRight(text []byte) []byte {
	n := len(text)
	for n > 0 && (text[n-1] == ' ' || text[n-1] == '\t' || text[n-1] == '\r') {
		n--
	}
	return text[:n]
}

// CutLine splits text after its first line, and drops the newline.
func CutLine(text []byte) (line, rest []byte) {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		return text[:end], text[end+1:]
	}
	return text, nil
}

// FirstBytes returns at most the first n bytes of text.
func FirstBytes(text []byte, n int) []byte { return text[:min(len(text), n)] }

// LastBytes returns at most the last n bytes of text.
func LastBytes(text []byte, n int) []byte { return text[max(0, len(text)-n):] }

// Regexp compiles an expression when it is first used, so that a program that never parses does not pay for it.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// CountOf is 1 for true and 0 for false.
func CountOf(b bool) int {
	if b {
		return 1
	}
	return 0
}
