package stackdump

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	// ErrNoDump is matched by the error for input that holds no goroutine dump.
	// The error's text says what the input is instead.
	ErrNoDump = errors.New("not a goroutine dump")
	// ErrReversed is the error for a log that is sorted newest first. It matches ErrNoDump.
	ErrReversed = fmt.Errorf("%w: its lines are in reverse order; export the log oldest first, or pipe it through tac", ErrNoDump)
	// ErrTooLarge is matched by the error for input that is past one of the parser's limits.
	ErrTooLarge = errors.New("too large to read")
)

// Parse reads a goroutine dump: a traceback, debug=1 text or a proto profile, gzipped or not,
// alone or anywhere in a log. Of several dumps, it returns the last sample of the first process.
// A cut or damaged dump is no error: it has what could be read, and its Losses say what could not.
func Parse(r io.Reader) (*Dump, error) {
	processes, err := ParseAll(r)
	if err != nil {
		return nil, err
	}
	samples := processes[0].Samples
	return samples[len(samples)-1], nil
}

// ParseAll is like Parse, but returns every dump in the input. Dumps whose lines a log marks
// in the same way are samples of one process. There is at least one process, and each has a sample.
func ParseAll(r io.Reader) ([]Process, error) {
	return parseWithin(r, defaultLimits)
}

// sniffSize is enough to tell what kind of input it is.
const sniffSize = 4 << 10

func parseWithin(r io.Reader, limit limits) ([]Process, error) {
	decoded, err := decodeWithin(r, limit)
	if err != nil {
		return nil, err
	}
	input := bufio.NewReaderSize(decoded, sniffSize)
	if head, _ := input.Peek(sniffSize); !looksLikeProto(head) {
		return readText(input, limit)
	}
	dump, err := readProfile(input, limit)
	if err != nil {
		return nil, err
	}
	return []Process{{Samples: []*Dump{dump}}}, nil
}

// Decode is the first step of Parse, for callers that look at the same input themselves.
// It unzips within the parser's limits, and makes UTF-8 of text that has a byte order mark.
// All other bytes pass unchanged, so Parse accepts the result.
func Decode(r io.Reader) (io.Reader, error) {
	return decodeWithin(r, defaultLimits)
}

func decodeWithin(r io.Reader, limit limits) (io.Reader, error) {
	const gzipMagic = "\x1f\x8b"
	source := &meter{r: r, limit: limit}
	input := bufio.NewReader(source)
	for layers := 0; ; layers++ {
		// Peek's error is not lost: a meter repeats it to whoever reads on.
		switch magic, _ := input.Peek(len(gzipMagic)); {
		case string(magic) == gzipMagic:
		case nameStarts.at(magic, 0):
			return input, nil // the decoder would only copy it twice
		default:
			return transform.NewReader(input, unicode.BOMOverride(transform.Nop)), nil
		}
		if layers == limit.gzipLayers {
			return nil, tooLarge("it is gzipped more than %d times over", limit.gzipLayers)
		}
		unzipped, err := gzip.NewReader(input)
		if err != nil {
			return nil, readError(err)
		}
		input = bufio.NewReader(&meter{r: unzipped, limit: limit, zipped: source})
	}
}

// endedEarly reports whether err means that the input is cut or corrupt from here on,
// so that what came before is still worth reading.
func endedEarly(err error) bool {
	var corrupt flate.CorruptInputError
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) ||
		errors.Is(err, gzip.ErrHeader) || errors.As(err, &corrupt)
}

func readError(err error) error {
	switch {
	case errors.Is(err, ErrTooLarge):
		return err
	case endedEarly(err):
		return fmt.Errorf("%w: it is cut or corrupt before any goroutine can be read (%w); copy or download it again, as binary", ErrNoDump, err)
	}
	return fmt.Errorf("reading the dump: %w", err)
}
