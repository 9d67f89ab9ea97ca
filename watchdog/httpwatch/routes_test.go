package httpwatch_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
	"github.com/stuckdump/stuckdump/watchdog/httpwatch"
)

func TestHandlersOfOneNameKeepTheirOwnSpecs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, _ := watchtest.New(t)
		export := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute) })
		admin := httpwatch.Named(wd, "/", watchdog.Spec{Deadline: time.Hour}, export)
		public := httpwatch.Named(wd, "/", watchdog.Spec{Deadline: time.Second, Cancel: true}, export)
		for range 2 {
			if a, p := record(admin, "GET", "/").Code, record(public, "GET", "/").Code; a != http.StatusOK || p != http.StatusServiceUnavailable {
				t.Errorf("the patient handler gave %d, and the hasty one %d", a, p)
			}
		}
	})
}

func swallowPanics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { _ = recover() }()
		next.ServeHTTP(w, r)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAnAnswerThatTheCancelMayHaveCutIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		handle func(w http.ResponseWriter, r *http.Request, outlastDeadline func())
		whole  bool
	}{
		"some rows": {handle: func(w http.ResponseWriter, r *http.Request, _ func()) { fmt.Fprint(w, "row"); awaitCancel(w, r) }},
		"a copy": {handle: func(w http.ResponseWriter, r *http.Request, _ func()) {
			stalled := readerFunc(func([]byte) (int, error) { awaitCancel(w, r); return 0, io.ErrUnexpectedEOF })
			_, _ = w.(io.ReaderFrom).ReadFrom(io.MultiReader(strings.NewReader(strings.Repeat("row", 10_000)), stalled))
		}},
		"all of a declared length": {whole: true, handle: func(w http.ResponseWriter, r *http.Request, _ func()) {
			w.Header().Set("Content-Length", "3")
			fmt.Fprint(w, "row")
			awaitCancel(w, r)
		}},
		"no content": {whole: true, handle: func(w http.ResponseWriter, r *http.Request, _ func()) {
			w.WriteHeader(http.StatusNoContent)
			awaitCancel(w, r)
		}},
		"deaf to the cancel": {whole: true, handle: func(w http.ResponseWriter, _ *http.Request, outlast func()) { fmt.Fprint(w, "row"); outlast() }},
	} {
		for _, http2 := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", HTTP/2 ", http2), func(t *testing.T) {
				t.Parallel()
				wd, events := watchtest.New(t)
				outlast := func() { watchtest.Eventually(func() bool { return events.Count(report.Overrun) > 0 }) }
				handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.handle(w, r, outlast) })
				server := httptest.NewUnstartedServer(swallowPanics(httpwatch.Route(wd, watchdog.Spec{Deadline: 300 * time.Millisecond, Cancel: true}, handler)))
				server.EnableHTTP2 = http2
				server.StartTLS()
				defer server.Close()
				response, err := server.Client().Get(server.URL)
				if err == nil {
					defer response.Body.Close()
					_, err = io.ReadAll(response.Body)
				}
				if (err == nil) != c.whole {
					t.Errorf("the client's error is %v", err)
				}
			})
		}
	}
}

func TestAStreamDoesNotHoldUpShutdown(t *testing.T) {
	for _, spec := range []watchdog.Spec{{Deadline: time.Minute, Cancel: true}, {MaxSilence: time.Hour}} {
		synctest.Test(t, func(t *testing.T) {
			wd, events := watchtest.New(t)
			closed := make(chan struct{})
			go record(httpwatch.Route(wd, spec, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(time.Second)
				w.(http.Flusher).Flush()
				<-closed
				if err := wd.Job("message", spec).Run(r.Context(), func(context.Context) error { return nil }); err == nil {
					t.Error("a stream started a run after Shutdown had returned")
				}
			})), "GET", "/")
			synctest.Wait()
			began := time.Now()
			if err := wd.Shutdown(t.Context()); err != nil || time.Since(began).Round(10*time.Millisecond) != time.Second {
				t.Errorf("Shutdown returned %v after %v", err, time.Since(began))
			}
			close(closed)
			synctest.Wait()
			events.WantNone()
		})
	}
}
