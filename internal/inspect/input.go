package inspect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/logtext"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

// pipeGrace is how long a pipe is still read after Ctrl-C, for what its writer had already sent.
const pipeGrace = 100 * time.Millisecond

// parseFile takes the end of ctx for the end of the input, so that what was read is not lost.
func (r *reader) parseFile(ctx context.Context, path string) (*report.Report, []stackdump.Process, error) {
	open := func() (*os.File, error) { return os.Open(path) }
	info, err := os.Stat(path)
	if path == "-" {
		open = func() (*os.File, error) { return os.Stdin, nil }
		info, err = os.Stdin.Stat()
	}
	switch {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return nil, nil, fmt.Errorf("it is a directory; name the files in it, as in %s", filepath.Join(path, "*"))
	case !info.Mode().IsRegular():
		// A pipe may never end, so it takes no turn among the open files.
		pipe := relay(ctx, open)
		defer pipe.Close()
		return readBoth(pipe)
	}
	r.openFiles <- struct{}{}
	defer func() { <-r.openFiles }()
	f, err := open()
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	saved, processes, err := readBoth(untilDone{ctx, f})
	if errors.Is(err, logtext.ErrReversed) {
		if text, ok := oldestFirst(f); ok {
			return readBoth(text)
		}
	}
	return saved, processes, err
}

// relay opens and reads on a goroutine of its own, since neither can be interrupted on a FIFO or a terminal.
func relay(ctx context.Context, open func() (*os.File, error)) *io.PipeReader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { time.AfterFunc(pipeGrace, func() { w.Close() }) })
	go func() {
		f, err := open()
		if err == nil {
			defer f.Close()
			_, err = io.Copy(w, f)
		}
		w.CloseWithError(err)
	}()
	return r
}

// untilDone is a reader that ends with its context.
type untilDone struct {
	ctx context.Context
	r   io.Reader
}

func (u untilDone) Read(p []byte) (int, error) {
	if u.ctx.Err() != nil {
		return 0, io.EOF
	}
	return u.r.Read(p)
}

// oldestFirst reads a file again with its lines in reverse, since log stores export the newest first.
// That takes all of it in memory, and a pipe cannot be read again.
func oldestFirst(f *os.File) (io.Reader, bool) {
	const largest = 256 << 20
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return nil, false
	}
	text, err := io.ReadAll(io.LimitReader(logtext.Decode(f, logtext.DefaultLimits), largest))
	if err != nil || len(text) == largest {
		return nil, false
	}
	// Reversing each line and then the whole puts the lines, and only them, in reverse.
	for line := range bytes.SplitSeq(text, []byte("\n")) {
		slices.Reverse(line)
	}
	slices.Reverse(text)
	return bytes.NewReader(text), true
}

// readBoth is report.Read and stackdump.ParseAll in one pass, since a log may have both alerts and
// dumps. If it has neither, the error is that of ParseAll, which says what the input is.
func readBoth(r io.Reader) (saved *report.Report, processes []stackdump.Process, err error) {
	alerts := newFeed(func(r io.Reader) error {
		saved, err = report.Read(r)
		return err
	})
	tee := io.TeeReader(logtext.Decode(r, logtext.DefaultLimits), alerts)
	processes, dumpErr := stackdump.ParseAll(tee)
	failed := dumpErr != nil && !errors.Is(dumpErr, stackdump.ErrNoDump) || errors.Is(dumpErr, logtext.ErrReversed)
	var restErr error
	if !failed {
		// The parser may have refused the input by its start.
		_, restErr = io.Copy(io.Discard, tee)
	}
	alerts.end(cmp.Or(restErr, io.EOF))
	switch {
	case failed:
		return nil, nil, dumpErr
	case errors.Is(err, report.ErrNotReport):
		return nil, processes, dumpErr
	}
	return saved, processes, err
}

// A feed is a pipe whose reader is a coroutine of its writer. An io.Pipe wakes another thread for
// each block, which makes a large dump take half as long again.
type feed struct {
	pending []byte
	// err is the reader's, or that with which the input has ended.
	err    error
	yield  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()
}

func newFeed(read func(io.Reader) error) *feed {
	f := new(feed)
	f.resume, f.stop = iter.Pull(func(yield func(struct{}) bool) {
		f.yield = yield
		f.err = read(f)
	})
	f.resume()
	return f
}

func (f *feed) Write(p []byte) (int, error) {
	f.pending = p
	f.resume()
	return len(p) - len(f.pending), f.err
}

func (f *feed) Read(p []byte) (int, error) {
	for len(f.pending) == 0 {
		if !f.yield(struct{}{}) {
			return 0, f.err
		}
	}
	n := copy(p, f.pending)
	f.pending = f.pending[n:]
	return n, nil
}

// end gives the reader err, and returns when that has.
func (f *feed) end(err error) {
	f.err = err
	f.stop()
}
