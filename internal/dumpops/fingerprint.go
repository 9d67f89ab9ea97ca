package dumpops

import (
	"bytes"
	"io"

	"github.com/stuckdump/stuckdump/internal/lex"
	"github.com/stuckdump/stuckdump/stackdump"
)

// ParseSample is [stackdump.Parse] for what the runtime has just written, and fills in each goroutine's Fingerprint.
// Parse leaves that out because it takes every argument word, which would add a fifth to its time.
func ParseSample(r io.Reader) (*stackdump.Dump, error) {
	w := fingerprinter{byID: map[uint64]uint64{}}
	d, err := stackdump.Parse(io.TeeReader(r, &w))
	if err != nil {
		return nil, err
	}
	for i := range d.Goroutines {
		d.Goroutines[i].Fingerprint = w.byID[d.Goroutines[i].ID]
	}
	return d, nil
}

// StableBits returns the bits of an argument word that stay the same when the collector moves a
// stack, since stacks are aligned to their size.
func StableBits(word uint64) uint64 {
	const smallestStack = 2048
	return word & (smallestStack - 1)
}

// A fingerprinter makes a digest of each goroutine's argument words in the traceback that is written to it.
type fingerprinter struct {
	byID       map[uint64]uint64
	id, digest uint64
	unfinished []byte
}

func (w *fingerprinter) Write(p []byte) (int, error) {
	const longestLine = 64 << 10
	for line := range bytes.Lines(p) {
		if line[len(line)-1] != '\n' {
			w.unfinished = lex.FirstBytes(append(w.unfinished, line...), longestLine)
			break
		}
		if len(w.unfinished) > 0 {
			line, w.unfinished = append(w.unfinished, line...), w.unfinished[:0]
		}
		if lex.HasAt(line, 0, "goroutine ") {
			w.id, _ = lex.ReadDecimal(line, len("goroutine "))
			w.digest = 0
		} else if bytes.HasSuffix(line, []byte(")\n")) {
			w.addWords(line[bytes.LastIndexByte(line, '(')+1:])
		}
	}
	return len(p), nil
}

func (w *fingerprinter) addWords(args []byte) {
	const fnvPrime = 1099511628211
	var word uint64
	for _, c := range args {
		if digit := lex.HexValues[c]; digit <= 0xf {
			word = word<<4 | uint64(digit)
		} else if word != 0 {
			w.digest, word = (w.digest^StableBits(word))*fnvPrime, 0
		}
	}
	w.byID[w.id] = w.digest
}
