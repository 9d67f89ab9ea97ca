package httpwatch_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/hangtest"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
	"github.com/stuckdump/stuckdump/watchdog/httpwatch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func record(h http.Handler, method, target string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequest(method, target, nil))
	return response
}

func start(t *testing.T, h http.Handler) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

func get(t *testing.T, server *httptest.Server) (status int, body string) {
	t.Helper()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func awaitCancel(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func callUpstream(ctx context.Context, url string) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
	}
}

func TestAHungRequestIsDiagnosedAndRunsOnce(t *testing.T) {
	wd, events := watchtest.New(t)
	upstream := hangtest.NewSilent()
	defer upstream.Close()
	var calls atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(_ http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		callUpstream(r.Context(), upstream.URL)
	})
	spec := watchdog.Spec{Deadline: time.Second, Cancel: true, Retries: 3, Grace: time.Millisecond}

	status, body := get(t, start(t, httpwatch.Mux(wd, mux, spec)))
	if status != http.StatusServiceUnavailable || body != "Service Unavailable\n" || calls.Load() != 1 {
		t.Errorf("got %d %q after %d calls, want a bare 503 after one", status, body, calls.Load())
	}
	watchtest.WantFinding(t, events.Await(report.Overrun, "GET /"), diagnose.NetRead, "callUpstream")
}

func TestWhatACancelledHandlersClientGets(t *testing.T) {
	for name, c := range map[string]struct {
		after http.HandlerFunc
		want  int
	}{
		"nothing":     {func(http.ResponseWriter, *http.Request) {}, http.StatusServiceUnavailable},
		"only a hint": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusEarlyHints) }, http.StatusServiceUnavailable},
		"a status":    {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }, http.StatusBadGateway},
		"a fallback":  {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "cached") }, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			wd, _ := watchtest.New(t)
			spec := watchdog.Spec{Deadline: 10 * time.Millisecond, Cancel: true}
			status, body := get(t, start(t, httpwatch.Route(wd, spec, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				awaitCancel(w, r)
				c.after(w, r)
			}))))
			if status != c.want || strings.Contains(body, "Unavailable") != (c.want == http.StatusServiceUnavailable) {
				t.Errorf("got %d %q, want %d", status, body, c.want)
			}
		})
	}
}

func TestClientsCannotMakeJobNames(t *testing.T) {
	wd, _ := watchtest.New(t)
	mux := http.NewServeMux()
	for _, pattern := range []string{"GET /invoices/{id}", "/files/{owner}/"} {
		mux.HandleFunc(pattern, func(http.ResponseWriter, *http.Request) {})
	}
	watched := httpwatch.Mux(wd, mux, watchdog.Spec{})
	for _, r := range [][2]string{
		{"GET", "/invoices/1"}, {"GET", "/invoices/2"}, {"GET", "/nowhere"}, {"BREW", "/invoices/1"}, {"OPTIONS", "*"},
		{"BREW", "/files/ann/x"}, {"GET", "/files/bob"}, {"GET", "/a/../invoices/3"}, {"CONNECT", "/files/eve"},
	} {
		if got, want := record(watched, r[0], r[1]).Code, record(mux, r[0], r[1]).Code; got != want {
			t.Errorf("%s: status %d, want the mux's %d", r, got, want)
		}
	}
	if got, want := watchtest.JobNames(wd), []string{"/files/{owner}/", "GET /invoices/{id}"}; !slices.Equal(got, want) {
		t.Errorf("jobs = %q, want %q", got, want)
	}
}

func TestNamesWithoutAMux(t *testing.T) {
	wd, _ := watchtest.New(t)
	record(httpwatch.Route(wd, watchdog.Spec{}, http.NotFoundHandler()), "GET", "/a")
	record(httpwatch.Named(wd, "search", watchdog.Spec{}, http.NotFoundHandler()), "GET", "/b")
	if got, want := watchtest.JobNames(wd), []string{"http", "search"}; !slices.Equal(got, want) {
		t.Errorf("jobs = %q, want %q", got, want)
	}
}

func TestThePatternIsSeenInsideAndOutside(t *testing.T) {
	wd, _ := watchtest.New(t)
	mux := http.NewServeMux()
	mux.HandleFunc("/a/{id}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Pattern, " ", r.PathValue("id")) })
	request, response := httptest.NewRequest("GET", "/a/7", nil), httptest.NewRecorder()
	httpwatch.Mux(wd, mux, watchdog.Spec{}).ServeHTTP(response, request)
	if response.Body.String() != "/a/{id} 7" || request.Pattern != "/a/{id}" {
		t.Errorf("the handler saw %q, and its caller %q", response.Body, request.Pattern)
	}
}

func TestShedAndClosedRequestsGet503(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, events := watchtest.New(t)
		release := make(chan struct{})
		mux := http.NewServeMux()
		mux.HandleFunc("/hang", func(http.ResponseWriter, *http.Request) { <-release })
		mux.HandleFunc("/fine", func(http.ResponseWriter, *http.Request) {})
		h := httpwatch.Mux(wd, mux, watchdog.Spec{Deadline: time.Minute, MaxOverdue: 1})
		want := func(path string, status int) {
			t.Helper()
			if got := record(h, "GET", path).Code; got != status {
				t.Errorf("%s: status %d, want %d", path, got, status)
			}
		}

		go record(h, "GET", "/hang")
		time.Sleep(61 * time.Second)
		want("/hang", http.StatusServiceUnavailable)
		want("/fine", http.StatusOK)
		events.Await(report.Shedding, "/hang")
		close(release)
		synctest.Wait()
		want("/hang", http.StatusOK)

		if err := wd.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		want("/fine", http.StatusServiceUnavailable)
	})
}

func TestARouteInsideMuxHasItsOwnSpec(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, events := watchtest.New(t)
		mux := http.NewServeMux()
		mux.Handle("/report", httpwatch.Route(wd, watchdog.Spec{Deadline: time.Hour, Cancel: true}, http.HandlerFunc(awaitCancel)))
		h := httpwatch.Mux(wd, mux, watchdog.Spec{Deadline: time.Second, Cancel: true})
		for range 2 {
			record(h, "GET", "/report")
		}
		synctest.Wait()
		overruns := events.Of(report.Overrun, "/report")
		if len(overruns) != 2 || overruns[0].Deadline != time.Hour || overruns[1].Deadline != time.Hour {
			t.Errorf("want one overrun for each request, at the route's deadline, got:\n%v", events)
		}
	})
}

func TestAHandlerThatTimeoutHandlerAbandonsStaysWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, events := watchtest.New(t)
		release := make(chan struct{})
		defer close(release)
		mux := http.NewServeMux()
		mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) { <-release })
		h := http.TimeoutHandler(httpwatch.Mux(wd, mux, watchdog.Spec{}), 5*time.Second, "too slow")
		if body := record(h, "GET", "/").Body.String(); body != "too slow" {
			t.Errorf("body = %q", body)
		}
		if f := events.Await(report.Overrun, "/").Finding; f.Kind != diagnose.ChanReceive {
			t.Errorf("kind = %s, want the handler's own wait", f.Kind)
		}
	})
}

func TestAPanicReachesTheServer(t *testing.T) {
	wd, _ := watchtest.New(t)
	defer func() {
		if p := recover(); p != "boom" {
			t.Errorf("recovered %v", p)
		}
	}()
	record(httpwatch.Route(wd, watchdog.Spec{}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("boom") })), "GET", "/")
}

func TestTheServerStillRemovesUploadedFiles(t *testing.T) {
	wd, _ := watchtest.New(t)
	spilled := make(chan string, 1)
	server := start(t, httpwatch.Route(wd, watchdog.Spec{}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		defer close(spilled)
		if r.ParseMultipartForm(1) == nil {
			file, _, _ := r.FormFile("upload")
			defer file.Close()
			spilled <- file.(*os.File).Name()
		}
	})))
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, _ := form.CreateFormFile("upload", "rows.csv")
	fmt.Fprint(part, "more than fits in memory")
	form.Close()
	response, err := server.Client().Post(server.URL, form.FormDataContentType(), &body)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()

	name := <-spilled
	if name == "" || !watchtest.Eventually(func() bool { _, err := os.Stat(name); return os.IsNotExist(err) }) {
		t.Errorf("the temporary file %q was not removed", name)
	}
}
