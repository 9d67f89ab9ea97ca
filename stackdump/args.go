package stackdump

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// firstArg returns the first word of a call's arguments, or zero if the runtime marks it as unreliable.
func firstArg(args []byte) (word uint64) {
	i := 0
	for i < len(args) && args[i] == '{' {
		i++
	}
	if i+2 >= len(args) || args[i+1] != 'x' {
		return 0
	}
	args = args[i+2:]
	// Most words are pointers, and reading them is a tenth of all parsing.
	if len(args) > 8 && lex.HexDigits[args[8]] {
		if high, ok := eightHexDigits(binary.BigEndian.Uint64(args)); ok {
			word, args = high, args[8:]
		}
	}
	for _, c := range args {
		digit := hexValues[c]
		if digit > 0xf {
			return word * uint64(lex.CountOf(c != '?'))
		}
		word = word<<4 | uint64(digit)
	}
	return word
}

// eightHexDigits decodes eight characters at once, unless the word ends among them.
// A digit has bit 4 set and a letter bit 6; a comma, a brace or a parenthesis has both or neither.
func eightHexDigits(chars uint64) (value uint64, ok bool) {
	const lowBits = 0x0101010101010101
	isLetter := chars >> 6 & lowBits
	value = chars&(0xf*lowBits) + 9*isLetter
	value = (value | value>>4) & 0x00ff00ff00ff00ff
	value = (value | value>>8) & 0x0000ffff0000ffff
	return (value | value>>16) & 0xffffffff, isLetter^(chars>>4&lowBits) == lowBits
}

// hexValues is 0xff for a byte that is no digit.
var hexValues = func() (values [256]byte) {
	for c := range values {
		values[c] = byte(strings.IndexByte(lex.DigitChars+"abcdef", byte(c)))
	}
	return values
}()

// digestArgs adds a call's arguments, with their closing parenthesis, to a digest. Of each word it takes
// the low eleven bits, which stay the same when the collector moves a stack, since the smallest is 2 KiB.
// It goes backwards, eight characters at a time.
func digestArgs(digest uint64, args []byte) uint64 {
	const lowBits, fnvPrime = 0x0101010101010101, 1099511628211
	// ends has a one in each byte that follows a word, and later is that of the eight characters after these.
	later := uint64(1)
	for end := len(args) - len(")"); end > 0; end -= 8 {
		var chars uint64
		if end >= 8 {
			chars = binary.LittleEndian.Uint64(args[end-8:])
		} else {
			for _, c := range args[:end] {
				chars = chars>>8 | uint64(c)<<56
			}
		}
		ends := chars >> 2 & (chars >> 3) & lowBits // of all that a word has or is followed by, only , } and ? have both bits
		kept := (ends>>8|later<<56|ends>>16|later<<48)*0xf | (ends>>24|later<<40)*0x7
		values := chars&(0xf*lowBits) + 9*(chars>>6&lowBits)
		digest, later = bits.RotateLeft64((digest^values&kept)*fnvPrime, 29), ends
	}
	return digest
}
