package alertlog

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/stuckdump/stuckdump/internal/logtext"
)

const (
	// BlockBytes is how much is read at a time. It is more than an alert takes, however that is indented.
	BlockBytes = 64 << 10
	// MaxBytes bounds a line with alerts in it.
	MaxBytes = 256 << 20
	// maxIdleBytes is how much is kept of a line in which no alert has appeared.
	maxIdleBytes = 4 * BlockBytes
)

// ErrTooLarge is the error for text past MaxBytes that would have to be held whole.
var ErrTooLarge = fmt.Errorf("the report, or a line of alerts, is over %d MiB; export fewer, one to a line", MaxBytes>>20)

// Scan passes found each entry whose "event" field satisfies isEvent. It ends at found's first
// error, or at one of reading, in which case found has had all that came before.
//
// It holds two blocks of the log, and parses only those near an event key: a large dump costs it one search.
func Scan(r io.Reader, isEvent func(string) bool, found func(Entry) error) error {
	f := newFinder(isEvent, found)
	in := bufio.NewReaderSize(r, BlockBytes)
	var block, skipped []byte
	var err error
	// An alert may be spread over the edge of a block, so the blocks on both sides of one with an event key are parsed too.
	for afterKey := false; err == nil && f.err == nil; {
		block, err = readBlock(in, block[:0])
		hasKey := hasEventKey(block)
		if hasKey {
			f.scanner.Lines(skipped)
		}
		if hasKey || afterKey {
			f.scanner.Lines(block)
			block = block[:0]
		} else {
			f.spread.Close()
		}
		block, skipped, afterKey = skipped, block, hasKey
	}
	scanErr := f.scanner.Close()
	f.spread.Close()
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return cmp.Or(f.err, scanErr, err)
}

// readBlock appends BlockBytes to block, and the rest of their last line.
func readBlock(in *bufio.Reader, block []byte) ([]byte, error) {
	head, err := in.Peek(BlockBytes)
	block = append(block, head...)
	if _, _ = in.Discard(len(head)); err != nil {
		return block, err
	}
	lineStart := bytes.LastIndexByte(block, '\n') + 1
	for hasKey := false; len(block) <= MaxBytes; {
		piece, err := in.ReadSlice('\n')
		if block = append(block, piece...); !errors.Is(err, bufio.ErrBufferFull) {
			return block, err
		}
		if line := block[lineStart:]; !hasKey && len(line) > maxIdleBytes {
			if hasKey = hasEventKey(line); !hasKey {
				block = append(block[:lineStart], logtext.Tail(line, BlockBytes)...)
			}
		}
	}
	return nil, ErrTooLarge
}

// hasEventKey reports whether text has the key "event", in any quoting. The search starts from the
// key's rarest letter, which makes it several times faster on a dump.
func hasEventKey(text []byte) bool {
	for {
		_, rest, found := bytes.Cut(text, []byte("vent"))
		if !found || len(rest) == 0 {
			return false
		}
		if rest[0] == '"' || rest[0] == '\\' || rest[0] == '=' || rest[0] == '&' || rest[0] == '\x1b' {
			return true
		}
		text = rest
	}
}
