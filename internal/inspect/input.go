package inspect

import (
	"context"
	"io"
	"io/fs"
	"os"
	"time"
)

// pipeGrace is how long a pipe is still read after Ctrl-C, for what its writer had already sent.
const pipeGrace = 100 * time.Millisecond

// An input is a file or a pipe that Ctrl-C brings to an early end, so that what was read is not lost.
type input struct {
	ctx  context.Context
	file *os.File
	info fs.FileInfo
	// relay has the text of anything but a regular file, since a read of that cannot be interrupted.
	relay       *io.PipeReader
	interrupted bool
}

func openInput(ctx context.Context, open func() (*os.File, error)) (*input, error) {
	in := &input{ctx: ctx}
	// Opening a FIFO waits for its writer.
	opened := make(chan error, 1)
	go func() {
		var err error
		if in.file, err = open(); err == nil {
			in.info, err = in.file.Stat()
		}
		opened <- err
	}()
	select {
	case err := <-opened:
		if err != nil {
			return nil, err
		}
	case <-ctx.Done():
		return nil, errInterrupted
	}
	if !in.info.Mode().IsRegular() {
		var w *io.PipeWriter
		in.relay, w = io.Pipe()
		context.AfterFunc(ctx, func() { time.AfterFunc(pipeGrace, func() { w.CloseWithError(errInterrupted) }) })
		go func() {
			_, err := io.Copy(w, in.file)
			w.CloseWithError(err)
		}()
	}
	return in, nil
}

func (in *input) Read(p []byte) (n int, err error) {
	switch {
	case in.relay != nil:
		n, err = in.relay.Read(p)
	case in.ctx.Err() == nil:
		return in.file.Read(p)
	default:
		err = errInterrupted
	}
	// The same Ctrl-C may have ended the pipe's writer first.
	if err != nil && in.ctx.Err() != nil {
		in.interrupted, err = true, io.EOF
	}
	return n, err
}

func (in *input) Close() {
	if in.relay != nil {
		in.relay.Close()
	}
	in.file.Close()
}
