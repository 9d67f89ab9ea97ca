package httpwatch_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
	"github.com/stuckdump/stuckdump/watchdog/httpwatch"
)

func listAbilities(w http.ResponseWriter, _ *http.Request) {
	_, flusher := w.(http.Flusher)
	_, hijacker := w.(http.Hijacker)
	c, later := http.NewResponseController(w), time.Now().Add(time.Hour)
	text := fmt.Sprint(flusher, hijacker, c.SetReadDeadline(later), c.SetWriteDeadline(later), c.EnableFullDuplex(), c.Flush())
	_, _ = io.Copy(w, iotest.OneByteReader(strings.NewReader(text)))
}

func TestTheWriterCanDoWhatTheServersCan(t *testing.T) {
	for _, protocol := range []string{"HTTP/1", "HTTP/2", "TimeoutHandler"} {
		t.Run(protocol, func(t *testing.T) {
			abilities := func(h http.Handler) string {
				if protocol == "TimeoutHandler" {
					h = http.TimeoutHandler(h, time.Hour, "")
				}
				server := httptest.NewUnstartedServer(h)
				server.EnableHTTP2 = protocol == "HTTP/2"
				server.StartTLS()
				defer server.Close()
				_, body := get(t, server)
				return body
			}
			wd, _ := watchtest.New(t)
			bare := http.HandlerFunc(listAbilities)
			if got, want := abilities(httpwatch.Route(wd, watchdog.Spec{}, bare)), abilities(bare); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

type readerFrom struct {
	http.ResponseWriter
	used bool
}

func (r *readerFrom) ReadFrom(src io.Reader) (int64, error) {
	r.used = true
	return io.Copy(r.ResponseWriter, src)
}

func TestCopyingReachesTheServersReadFrom(t *testing.T) {
	wd, _ := watchtest.New(t)
	w := &readerFrom{ResponseWriter: httptest.NewRecorder()}
	httpwatch.Route(wd, watchdog.Spec{}, http.HandlerFunc(listAbilities)).ServeHTTP(w, httptest.NewRequest("GET", "/", nil))
	if !w.used {
		t.Error("the copy went through Write, so a file would not be sent with sendfile")
	}
}

// unwrapper is middleware's writer, which hides all but Unwrap.
type unwrapper struct{ http.ResponseWriter }

func (u unwrapper) Unwrap() http.ResponseWriter { return u.ResponseWriter }

func TestAStreamIsNoAlarm(t *testing.T) {
	for name, flush := range map[string]func(http.ResponseWriter){
		"Flusher":            func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
		"ResponseController": func(w http.ResponseWriter) { _ = http.NewResponseController(unwrapper{w}).Flush() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				wd, events := watchtest.New(t)
				h := httpwatch.Route(wd, watchdog.Spec{Deadline: time.Second, Cancel: true}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					flush(w)
					time.Sleep(24 * time.Hour)
					fmt.Fprint(w, r.Context().Err())
				}))
				response := httptest.NewRecorder()
				h.ServeHTTP(unwrapper{response}, httptest.NewRequest("GET", "/", nil))
				if !response.Flushed || response.Body.String() != "<nil>" {
					t.Errorf("flushed: %v; context: %s", response.Flushed, response.Body)
				}
				events.WantNone()
			})
		})
	}
}

func TestAFlushThatIsNotSupportedMakesNoStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, events := watchtest.New(t)
		h := httpwatch.Route(wd, watchdog.Spec{Deadline: time.Second}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if err := http.NewResponseController(w).Flush(); !errors.Is(err, http.ErrNotSupported) {
				t.Errorf("Flush returned %v", err)
			}
			time.Sleep(time.Minute)
		}))
		h.ServeHTTP(struct{ http.ResponseWriter }{httptest.NewRecorder()}, httptest.NewRequest("GET", "/", nil))
		events.Await(report.Overrun, "http")
	})
}

func TestUnderMaxSilenceAStreamIsWatchedUntilItStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, events := watchtest.New(t)
		record(httpwatch.Route(wd, watchdog.Spec{MaxSilence: time.Minute, Cancel: true}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for range 100 {
				fmt.Fprintln(w, "tick")
				w.(http.Flusher).Flush()
				time.Sleep(50 * time.Second)
			}
			events.WantNone()
			awaitCancel(w, r)
		})), "GET", "/")
		events.Await(report.Overrun, "http")
	})
}

func TestAHijackedConnectionIsNoAlarm(t *testing.T) {
	wd, events := watchtest.New(t)
	const deadline = 500 * time.Millisecond
	server := start(t, httpwatch.Route(wd, watchdog.Spec{Deadline: deadline, Cancel: true}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		time.Sleep(3 * deadline)
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", r.Context().Err())
	})))
	if _, body := get(t, server); body != "<nil>" {
		t.Errorf("the context ended: %s", body)
	}
	events.WantNone()
}
