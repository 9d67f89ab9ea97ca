package logtext

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"html"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// ClosingQuote returns the index of the quote that ends the string whose text starts at index i,
// or the length of the line if none does.
func ClosingQuote(line []byte, i int) int {
	csv := false // which doubles a quote to escape it, and gives a backslash no meaning
	for start := i; ; i++ {
		n := bytes.IndexByte(line[i:], '"')
		if n < 0 {
			return len(line)
		}
		i += n
		backslashes := 0
		for i-backslashes > start && line[i-backslashes-1] == '\\' {
			backslashes++
		}
		if backslashes%2 == 1 && !csv {
			continue
		}
		if !lex.HasAt(line, i, `""`) {
			return i
		}
		i, csv = i+1, true
	}
}

var simpleEscapes = [256]byte{'n': '\n', 't': '\t', 'r': '\r', 'a': '\a', 'b': '\b', 'f': '\f', 'v': '\v', '"': '"', '\'': '\'', '\\': '\\', '/': '/'}

// appendUnescaped undoes the escapes of JSON, Go and Python strings. Unlike their decoders it keeps
// what it does not understand, since the string may be cut anywhere and may be none of the three.
func appendUnescaped(dst, text []byte) []byte {
	dst = slices.Grow(dst, len(text))
	for len(text) > 1 {
		if text[0] != '\\' {
			i := bytes.IndexByte(text[:len(text)-1], '\\')
			if i < 0 {
				break
			}
			dst, text = append(dst, text[:i]...), text[i:]
		}
		if c := simpleEscapes[text[1]]; c != 0 {
			dst, text = append(dst, c), text[2:]
		} else if b, ok := hexEscape(text, `\x`, 2); ok {
			dst, text = append(dst, byte(b)), text[len(`\x00`):]
		} else if r, ok := hexEscape(text, `\u`, 4); ok {
			text = text[len(`\u0000`):]
			if low, ok := hexEscape(text, `\u`, 4); ok && utf16.IsSurrogate(r) {
				r, text = utf16.DecodeRune(r, low), text[len(`\u0000`):]
			}
			dst = utf8.AppendRune(dst, r)
		} else if r, ok := hexEscape(text, `\U`, 8); ok {
			dst, text = utf8.AppendRune(dst, r), text[len(`\U00000000`):]
		} else {
			dst, text = append(dst, '\\'), text[1:]
		}
	}
	return append(dst, text...)
}

// appendSimpleString is appendUnescaped for the start of a string whose end has not been looked for. It stops at
// a quote, a control character or an unusual escape, or after an escaped newline, and returns how much it has read.
func appendSimpleString(dst, text []byte) (longer []byte, n int) {
	end := len(dst)
	dst = slices.Grow(dst, len(text))[:end+len(text)]
	for n+16 <= len(text) {
		if text[n] == '\\' {
			c := simpleEscapes[text[n+1]]
			if c == 0 {
				break
			}
			dst[end] = c
			if n, end = n+2, end+1; c == '\n' {
				break
			}
			continue
		}
		chars := (*[16]byte)(text[n : n+16])
		*(*[16]byte)(dst[end : end+16]) = *chars
		low, high := specialBytes(binary.LittleEndian.Uint64(chars[:8])), specialBytes(binary.LittleEndian.Uint64(chars[8:]))
		if low|high == 0 {
			n, end = n+16, end+16
			continue
		}
		zeros := bits.TrailingZeros64(low)
		plain := (zeros + zeros>>6*bits.TrailingZeros64(high)) >> 3
		if n, end = n+plain, end+plain; text[n] != '\\' {
			break
		}
	}
	return dst[:end], n
}

// specialBytes returns a word whose lowest one is in the first backslash, quote or control character of eight bytes, or zero.
// A subtraction sets the high bit of a byte that is too small, and a quote is the space's neighbour but for one bit.
func specialBytes(chars uint64) uint64 {
	const ones = 0x0101010101010101
	return ((chars ^ '\\'*ones - ones) | (chars ^ ('"'^' ')*ones - (' '+1)*ones)) &^ chars & (0x80 * ones)
}

func hexEscape(text []byte, marker string, width int) (rune, bool) {
	if !lex.HasAt(text, 0, marker) || len(text) < len(marker)+width {
		return 0, false
	}
	var n [4]byte
	_, err := hex.Decode(n[4-width/2:], text[len(marker):len(marker)+width])
	return rune(binary.BigEndian.Uint32(n[:])), err == nil
}

// appendUnquoted undoes the quoting of a string field. A CSV field has doubled quotes and no other escapes.
func appendUnquoted(dst, text []byte) []byte {
	if isCSV(text) {
		return append(dst, bytes.ReplaceAll(text, []byte(`""`), []byte(`"`))...)
	}
	return appendUnescaped(dst, text)
}

func isCSV(quoted []byte) bool {
	if bytes.IndexByte(quoted, '"') < 0 { // which is much the quicker search
		return false
	}
	i := bytes.Index(quoted, []byte(`""`))
	return i == 0 || i > 0 && quoted[i-1] != '\\'
}

const colourIntro = "\x1b["

// withoutColours removes a terminal's escape sequences, which start with one of the intros.
func withoutColours(dst, line []byte, intros ...string) (plain []byte, changed bool) {
	for _, intro := range intros {
		from := 0
		for i := 0; ; {
			n := bytes.IndexByte(line[i:], intro[0])
			if n < 0 {
				break
			}
			if i += n; !lex.HasAt(line, i, intro) {
				i++
				continue
			}
			dst, changed = append(dst, line[from:i]...), true
			for i += len(intro); colourParameters.At(line, i); {
				i++
			}
			i += lex.CountOf(lex.Letters.At(line, i))
			from = i
		}
		if changed {
			return append(dst, line[from:]...), true
		}
	}
	return line, false
}

var (
	colourParameters = lex.NewCharset(lex.DigitChars + ";:?")
	entity           = lex.Regexp(`&(#\d+|#x[\da-fA-F]+|lt|gt|quot|nbsp);`)
)

// withoutEntities undoes the escapes of a line that was saved from a web page or an XML test report.
func withoutEntities(line []byte) (plain []byte, changed bool) {
	first := bytes.IndexByte(line, '&')
	if first < 0 || !entity().Match(lex.FirstBytes(line[first:], len("&#x10ffff;"))) {
		return line, false
	}
	return []byte(html.UnescapeString(string(line))), true
}

// Unescape undoes the escapes of text that was copied out of a string.
func Unescape(text []byte) []byte { return appendUnescaped(nil, text) }
