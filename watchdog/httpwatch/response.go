package httpwatch

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/stuckdump/stuckdump/watchdog"
)

// A response passes everything on to the server's writer, and notes what the handler does with it.
type response struct {
	http.ResponseWriter
	// The request that the handler gets, and its context, share this allocation.
	request http.Request
	run     run
	// beats is set when output is the run's heartbeat, so that a stream stays watched.
	beats bool
	stage atomic.Uint32
}

// The stages of a response.
const (
	unbegun = iota
	// begun is when the status can no longer be changed.
	begun
	// promised is for a successful answer with a body that was begun before any cancel. One that is
	// begun after it is the handler's own fallback.
	promised
)

// writer returns the response as a Flusher or Hijacker only if the server's writer is one:
// handlers test for these to choose how to answer.
func (r *response) writer() http.ResponseWriter {
	_, flushes := find[http.Flusher](r.ResponseWriter)
	_, hijacks := find[http.Hijacker](r.ResponseWriter)
	switch {
	case flushes && hijacks:
		return flushHijacker{flusher{r}}
	case flushes:
		return flusher{r}
	case hijacks:
		return hijacker{r}
	}
	return r
}

// find looks for an optional interface as [http.ResponseController] does.
func find[T any](w http.ResponseWriter) (T, bool) {
	for {
		found, ok := w.(T)
		wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
		if ok || !wraps {
			return found, ok
		}
		w = wrapper.Unwrap()
	}
}

// mayBeTruncated reports whether the client could take a part of the answer for the whole.
// It can tell by itself if the length was declared.
func (r *response) mayBeTruncated() bool {
	return r.stage.Load() == promised && r.Header().Get("Content-Length") == ""
}

func (r *response) begin(status int) {
	if r.stage.Load() == unbegun {
		hasBody := status >= http.StatusOK && status < http.StatusMultipleChoices && status != http.StatusNoContent
		r.leaveUnbegun(hasBody && !r.run.cancelled())
	}
}

func (r *response) leaveUnbegun(promises bool) {
	if promises {
		r.stage.CompareAndSwap(unbegun, promised)
	} else {
		r.stage.CompareAndSwap(unbegun, begun)
	}
}

func (r *response) advance() {
	r.begin(http.StatusOK)
	if r.beats {
		watchdog.Heartbeat(&r.run)
	}
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		r.begin(status)
		r.advance()
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *response) Write(p []byte) (int, error) {
	r.advance()
	return r.ResponseWriter.Write(p)
}

func (r *response) WriteString(s string) (int, error) {
	r.advance()
	return io.WriteString(r.ResponseWriter, s)
}

// ReadFrom keeps the server's sendfile path, unless the writes are needed as heartbeats.
func (r *response) ReadFrom(src io.Reader) (int64, error) {
	dst, ok := r.ResponseWriter.(io.ReaderFrom)
	if !ok || r.beats {
		return io.Copy(struct{ io.Writer }{r}, src)
	}
	cancelled := r.run.cancelled()
	n, err := dst.ReadFrom(src)
	if n > 0 {
		r.leaveUnbegun(!cancelled)
	}
	return n, err
}

func (r *response) Push(target string, opts *http.PushOptions) error {
	if pusher, ok := find[http.Pusher](r.ResponseWriter); ok {
		return pusher.Push(target, opts)
	}
	return http.ErrNotSupported
}

// CloseNotify is deprecated in net/http, but routers still assert it without a check.
func (r *response) CloseNotify() <-chan bool {
	if notifier, ok := find[interface{ CloseNotify() <-chan bool }](r.ResponseWriter); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// FlushError is what [http.ResponseController] calls.
func (r *response) FlushError() error {
	err := http.NewResponseController(r.ResponseWriter).Flush()
	if errors.Is(err, http.ErrNotSupported) {
		return err
	}
	r.advance()
	if r.beats {
		watchdog.Detach(&r.run)
	} else {
		watchdog.Exempt(&r.run)
	}
	return err
}

func (r *response) hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(r.ResponseWriter).Hijack()
	if err == nil {
		r.stage.Store(begun)
		watchdog.Exempt(&r.run)
	}
	return conn, buffered, err
}

type (
	flusher       struct{ *response }
	hijacker      struct{ *response }
	flushHijacker struct{ flusher }
)

func (f flusher) Flush() { _ = f.FlushError() }

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error)      { return h.hijack() }
func (h flushHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) { return h.hijack() }
