package logtext

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	// ErrTooLarge is matched by the error for input that is past a limit.
	ErrTooLarge = errors.New("too large to read")
	// ErrReversed is matched by the error for a log that is sorted newest first.
	ErrReversed = errors.New("its lines are in reverse order; export the log oldest first, or pipe it through tac")
)

// Limits bound the time and memory that one input can cost. docs/inputs.md states them.
type Limits struct {
	Bytes      int64 // of input, before and after unzipping
	GzipLayers int
	GzipRatio  int64 // unzipped bytes to zipped ones
	GzipGrace  int64 // unzipped bytes that are allowed at any ratio
	Line       int   // bytes
	Processes  int
}

// DefaultLimits are the limits outside tests.
var DefaultLimits = Limits{Bytes: 4 << 30, GzipLayers: 3, GzipRatio: 500, GzipGrace: 64 << 20, Line: 256 << 20, Processes: 10_000}

// TooManyProcesses is the format of the error for Limits.Processes.
const TooManyProcesses = "it has the output of over %d processes"

// TooLarge returns the error for a limit, which the format has one verb for.
func TooLarge(format string, limit int) error {
	return fmt.Errorf("%w: %s; cut the input down to the dump that you need", ErrTooLarge, fmt.Sprintf(format, limit))
}

// A Text is decoded input.
type Text struct {
	*bufio.Reader
	zipped bool
}

// Decode unzips its input, and makes UTF-8 of text that has a byte order mark. All other bytes pass unchanged.
// What goes wrong is the error of a read.
func Decode(r io.Reader, limit Limits) Text {
	const gzipMagic = "\x1f\x8b"
	source := &limitedReader{r: r, limit: limit}
	text := Text{Reader: bufio.NewReader(source)}
	// Peek's error is not lost: a limitedReader repeats it to whoever reads on.
	start, _ := text.Peek(len(gzipMagic))
	for layers := 1; string(start) == gzipMagic; layers++ {
		unzipped := &limitedReader{limit: limit, zipped: source}
		if unzipped.r, unzipped.err = gzip.NewReader(text.Reader); layers > limit.GzipLayers {
			unzipped.err = TooLarge("it is gzipped more than %d times over", limit.GzipLayers)
		}
		text = Text{bufio.NewReader(unzipped), true}
		start, _ = text.Peek(len(gzipMagic))
	}
	// The decoder would change nothing in other text, and its copies would add a quarter to the time of parsing.
	if len(start) > 0 && start[0] >= utf8.RuneSelf {
		text.Reader = bufio.NewReader(transform.NewReader(text.Reader, unicode.BOMOverride(transform.Nop)))
	}
	return text
}

// EndedEarly reports whether err means that the input is cut or corrupt from here on,
// so that what came before is still worth reading.
func EndedEarly(err error) bool {
	var corrupt flate.CorruptInputError
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) ||
		errors.Is(err, gzip.ErrHeader) || errors.As(err, &corrupt)
}

// A limitedReader fails once more has been read through it than the limits allow. Its first error is final.
type limitedReader struct {
	r      io.Reader
	limit  Limits
	zipped *limitedReader // the input that r unzips, if it does
	n      int64
	err    error
}

func (m *limitedReader) Read(p []byte) (n int, err error) {
	if m.err != nil {
		return 0, m.err
	}
	n, m.err = m.r.Read(p)
	m.n += int64(n)
	switch {
	case m.n > m.limit.Bytes:
		m.err = TooLarge("it is over %d MiB", int(m.limit.Bytes>>20))
	case m.zipped != nil && m.n > m.limit.GzipGrace && m.n > m.zipped.n*m.limit.GzipRatio:
		m.err = TooLarge("it unzips to over %d times its size", int(m.limit.GzipRatio))
	}
	return n, m.err
}
