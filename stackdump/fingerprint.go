package stackdump

import "bytes"

// stableBits are those of an argument word that stay the same when the collector moves a stack,
// since stacks are aligned to their size.
const stableBits = smallStack - 1

// SameWord reports whether two argument words can be one value, before and after a stack has moved.
func SameWord(a, b uint64) bool { return (a^b)&stableBits == 0 }

// A fingerprinter digests all the argument words of each goroutine in the clean debug=2 text that is
// written to it. It is apart from the parser, since only samples of a live process need it.
type fingerprinter struct {
	byID    map[uint64]uint64
	id      uint64
	partial []byte // the end of a line that the last write cut
}

func (f *fingerprinter) Write(p []byte) (int, error) {
	const longestArgs = 512
	for line := range bytes.Lines(p) {
		if len(f.partial) > 0 {
			line = append(f.partial, line...)
		}
		if f.partial = nil; line[len(line)-1] == '\n' {
			f.add(line)
		} else {
			f.partial = lastBytes(bytes.Clone(line), longestArgs)
		}
	}
	return len(p), nil
}

func (f *fingerprinter) add(line []byte) {
	const fnvPrime = 1099511628211
	if hasAt(line, 0, "goroutine ") {
		f.id, _ = readDecimal(line, len("goroutine "))
		return
	}
	if f.id == 0 || !bytes.HasSuffix(line, []byte(")\n")) {
		return
	}
	sum, word := f.byID[f.id], uint64(0)
	for _, c := range line[bytes.LastIndexByte(line, '(')+1:] {
		if digit := hexValues[c]; digit <= 0xf {
			word = word<<4 | uint64(digit)
		} else if word != 0 {
			sum, word = (sum^word&stableBits)*fnvPrime, 0
		}
	}
	f.byID[f.id] = sum
}
