package stackdump

import (
	"errors"
	"fmt"
	"io"

	"github.com/stuckdump/stuckdump/internal/logtext"
)

var (
	// ErrNoDump is matched by the error for input that holds no goroutine dump.
	// The error's text says what the input is instead.
	ErrNoDump = errors.New("not a goroutine dump")
	// ErrTooLarge is matched by the error for input that is past one of the parser's limits.
	ErrTooLarge = logtext.ErrTooLarge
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
	return parse(r, newTable(defaultLimits))
}

// sniffSize is enough to tell what kind of input it is.
const sniffSize = 4 << 10

func parse(r io.Reader, t *table) ([]Process, error) {
	input := logtext.Decode(r, t.limit.Limits)
	if head, _ := input.Peek(sniffSize); !looksLikeProto(head) {
		return readText(input, t)
	}
	dump, err := readProfile(input, t)
	if err != nil {
		return nil, err
	}
	return []Process{{Samples: []*Dump{dump}}}, nil
}

func readError(err error) error {
	switch {
	case errors.Is(err, ErrTooLarge):
		return err
	case logtext.EndedEarly(err):
		return fmt.Errorf("%w: it is cut or corrupt before any goroutine can be read (%w); copy or download it again, as binary", ErrNoDump, err)
	}
	return fmt.Errorf("reading the dump: %w", err)
}
