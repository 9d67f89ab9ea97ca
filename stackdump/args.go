package stackdump

import (
	"encoding/binary"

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
		digit := lex.HexValues[c]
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
