package httpwatch

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/watchdog"
)

// Routes watches requests under one spec, as jobs that its caller names. A router's middleware is
// built on it. The spec applies to these requests alone, even if another handler uses the same names.
type Routes struct {
	wd     *watchdog.Watchdog
	spec   watchdog.Spec
	routes sync.Map // name → *route
}

type route struct {
	job *watchdog.Job
	// takenOver is set once a handler further in is known to watch the same job.
	takenOver atomic.Bool
}

// NewRoutes returns Routes with no jobs yet.
func NewRoutes(wd *watchdog.Watchdog, spec watchdog.Spec) *Routes {
	spec.Retries = 0
	return &Routes{wd: wd, spec: spec}
}

// Serve calls next as a run of the named job, or unwatched if the name is empty.
// The name is a route's pattern, and never text that a client chose.
func (rs *Routes) Serve(name string, w http.ResponseWriter, r *http.Request, next http.Handler) {
	route := rs.route(name)
	if route == nil || route.takenOver.Load() {
		next.ServeHTTP(w, r)
		return
	}
	resp := &response{ResponseWriter: w, run: run{route: route}, beats: rs.spec.MaxSilence > 0 && rs.spec.Deadline <= 0}
	outer, nested := r.Context().Value(runKey{}).(*run)
	var aborted, cancelled bool
	err := route.job.RunAs(r.Context(), rs.spec, func(ctx context.Context) error {
		if nested {
			outer.yieldTo(route)
		}
		resp.run.Context = ctx
		aborted = serve(resp, r, next)
		cancelled = resp.run.cancelled()
		return nil
	})
	switch {
	case aborted:
		panic(http.ErrAbortHandler)
	case err != nil:
		unavailable(w)
	case !cancelled:
	case resp.stage.Load() == unbegun:
		unavailable(w)
	case resp.mayBeTruncated() && (resp.run.consulted.Load() || rs.spec.Abort):
		breakOff(w, r)
	}
}

func (rs *Routes) route(name string) *route {
	if name == "" {
		return nil
	}
	known, ok := rs.routes.Load(name)
	if !ok {
		known, _ = rs.routes.LoadOrStore(name, &route{job: rs.wd.Job(name, rs.spec)})
	}
	return known.(*route)
}

// serve reports whether the handler ended with [http.ErrAbortHandler], which is no failure of its job.
func serve(resp *response, r *http.Request, next http.Handler) (aborted bool) {
	resp.request = *r.WithContext(&resp.run)
	inner := &resp.request
	defer func() {
		// Logging middleware reads the pattern afterwards, and the server removes the form's temporary
		// files, both from the request that they passed in.
		r.Pattern, r.MultipartForm = inner.Pattern, inner.MultipartForm
		p := recover()
		if aborted = p == http.ErrAbortHandler; p != nil && !aborted { //nolint:errorlint // as net/http compares it
			panic(p)
		}
	}()
	next.ServeHTTP(resp.writer(), inner)
	return false
}

// unavailable keeps the diagnosis from the client: it names the server's code and peers.
func unavailable(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
}

// breakOff makes the client see an error in place of the answer's end.
func breakOff(w http.ResponseWriter, r *http.Request) {
	// Recovery middleware may swallow the panic and finish the answer. Not every writer has a deadline.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0))
	if r.Context().Value(http.ServerContextKey) != nil { // Only a server recovers from it.
		panic(http.ErrAbortHandler)
	}
}

// A run is the context of a watched request, by which handlers further in find it.
type run struct {
	context.Context
	route *route
	// consulted is set once the handler could have learnt of a cancel.
	consulted atomic.Bool
}

type runKey struct{}

func (r *run) Value(key any) any {
	if key == (runKey{}) {
		return r
	}
	return r.Context.Value(key)
}

func (r *run) Done() <-chan struct{} {
	r.consulted.Store(true)
	return r.Context.Done()
}

func (r *run) Err() error {
	r.consulted.Store(true)
	return r.Context.Err()
}

// cancelled reports whether the watchdog has ended the context.
func (r *run) cancelled() bool {
	return r.Context.Err() != nil && errors.Is(context.Cause(r.Context), watchdog.ErrStuck)
}

// yieldTo leaves the request to a handler further in, so that one hang is one alarm.
func (r *run) yieldTo(inner *route) {
	watchdog.Exempt(r)
	if inner != r.route && inner.job == r.route.job {
		r.route.takenOver.Store(true)
	}
}
