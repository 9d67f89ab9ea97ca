package httpwatch

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/stuckdump/stuckdump/watchdog"
)

// Mux watches every route of mux, those added later too, under spec. Each is a job named by its
// pattern, such as "GET /invoices/{id}". Requests that match no route are served unwatched.
func Mux(wd *watchdog.Watchdog, mux *http.ServeMux, spec watchdog.Spec) http.Handler {
	return &handler{wd: wd, spec: spec, next: mux, name: func(r *http.Request) string {
		h, pattern := mux.Handler(r)
		// For a CONNECT that it redirects, the mux gives the client's own path as the pattern.
		if r.Method == http.MethodConnect && isRedirect(h) {
			return ""
		}
		return pattern
	}}
}

// Route watches one route under spec, as a job named by the request's Pattern, which
// [http.ServeMux] sets; without one, the job is "http". Inside [Mux], it takes over its route.
//
// [http.TimeoutHandler] abandons its handler on another goroutine, so put Route inside it.
func Route(wd *watchdog.Watchdog, spec watchdog.Spec, next http.Handler) http.Handler {
	return &handler{wd: wd, spec: spec, next: next, name: func(r *http.Request) string {
		return cmp.Or(r.Pattern, "http")
	}}
}

// Named is [Route] with a fixed job name, for a router that does not set the request's Pattern.
func Named(wd *watchdog.Watchdog, name string, spec watchdog.Spec, next http.Handler) http.Handler {
	name = cmp.Or(name, "http")
	return &handler{wd: wd, spec: spec, next: next, name: func(*http.Request) string { return name }}
}

var redirectType = reflect.TypeOf(http.RedirectHandler("/", http.StatusTemporaryRedirect))

func isRedirect(h http.Handler) bool { return reflect.TypeOf(h) == redirectType }

type handler struct {
	wd   *watchdog.Watchdog
	spec watchdog.Spec
	next http.Handler
	// name returns the request's job, or "" for none.
	name func(*http.Request) string

	routes sync.Map // job name → *route
}

type route struct {
	name string
	job  func() *watchdog.Job
	// takenOver is set once a handler further in is known to watch the same job.
	takenOver atomic.Bool
}

func (h *handler) route(name string) *route {
	known, ok := h.routes.Load(name)
	if !ok {
		// Declared once, so that a late first request cannot undo the spec of a handler further in.
		known, _ = h.routes.LoadOrStore(name, &route{name: name, job: sync.OnceValue(func() *watchdog.Job {
			spec := h.spec
			spec.Retries = 0
			return h.wd.Job(name, spec)
		})})
	}
	return known.(*route)
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := h.name(r)
	if name == "" {
		h.next.ServeHTTP(w, r)
		return
	}
	route := h.route(name)
	if route.takenOver.Load() {
		h.next.ServeHTTP(w, r)
		return
	}
	if outer, ok := r.Context().Value(runKey{}).(*run); ok {
		outer.yieldTo(route)
	}
	err := route.job().Run(r.Context(), func(ctx context.Context) error {
		h.serve(ctx, route, w, r)
		return nil
	})
	if err != nil {
		unavailable(w)
	}
}

func (h *handler) serve(ctx context.Context, route *route, w http.ResponseWriter, r *http.Request) {
	resp := &response{
		ResponseWriter: w,
		run:            run{Context: ctx, route: route},
		beats:          h.spec.MaxSilence > 0 && h.spec.Deadline <= 0,
	}
	inner := r.WithContext(&resp.run)
	// Logging middleware reads the pattern afterwards, and the server removes the form's temporary
	// files, both from the request that they passed in.
	defer func() { r.Pattern, r.MultipartForm = inner.Pattern, inner.MultipartForm }()

	h.next.ServeHTTP(resp.writer(), inner)
	if ctx.Err() != nil && !resp.begun.Load() && errors.Is(context.Cause(ctx), watchdog.ErrStuck) {
		unavailable(w)
	}
}

// unavailable keeps the diagnosis from the client: it names the server's code and peers.
func unavailable(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
}

// A run is the context of a watched request, by which handlers further in find it.
type run struct {
	context.Context
	route *route
}

type runKey struct{}

func (r *run) Value(key any) any {
	if key == (runKey{}) {
		return r
	}
	return r.Context.Value(key)
}

// yieldTo leaves the request to a handler further in, so that one hang is one alarm.
func (r *run) yieldTo(inner *route) {
	watchdog.Exempt(r)
	if inner.name == r.route.name {
		r.route.takenOver.Store(true)
	}
}
