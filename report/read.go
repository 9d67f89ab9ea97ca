package report

import (
	"errors"
	"io"

	"github.com/stuckdump/stuckdump/stackdump"
)

// ErrNotReport is the error for input that holds no report, incident or alert.
var ErrNotReport = errors.New("no report, incident file or alert found")

// Read opens a JSON report, an incident file, a saved status, or a log with alerts among its lines,
// in any encoding that [stackdump.Parse] accepts. A report made from alerts has one source, with
// no name, and a finding for each incident: stuck, waiting if it was only slow, or [Over].
func Read(r io.Reader) (*Report, error) {
	text, err := stackdump.Decode(r)
	if err != nil {
		return nil, err
	}
	var c collector
	_, err = io.Copy(&c, text)
	return c.report(err)
}

// ReadWithDumps is [Read] and [stackdump.ParseAll] in one pass, for input that may be either. A log
// may be both. If it is neither, the error is that of ParseAll, which says what the input is.
func ReadWithDumps(r io.Reader) (*Report, []stackdump.Process, error) {
	text, err := stackdump.Decode(r)
	if err != nil {
		return nil, nil, err
	}
	var c collector
	tee := io.TeeReader(text, &c)
	processes, dumpErr := stackdump.ParseAll(tee)
	if dumpErr != nil && !errors.Is(dumpErr, stackdump.ErrNoDump) || errors.Is(dumpErr, stackdump.ErrReversed) {
		return nil, nil, dumpErr
	}
	if dumpErr != nil {
		// The parser may have refused the input by its start.
		_, err = io.Copy(io.Discard, tee)
	}
	rep, err := c.report(err)
	if errors.Is(err, ErrNotReport) {
		return nil, processes, dumpErr
	}
	return rep, processes, err
}
