package endpoint

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

// maxStatus is the most that is read of a watchdog's status.
const maxStatus = 32 << 20

// Options say how to reach an endpoint. The zero value is plain HTTP, or TLS with the system's roots.
type Options struct {
	// Header is sent with every request, but does not follow a redirect to another scheme, host or port.
	Header http.Header
	// TLS has the roots to trust and the client's certificate, which follows no such redirect either.
	TLS *tls.Config
	// UnixSocket is dialled in place of the address's host.
	UnixSocket string
}

// An Endpoint is a process that serves net/http/pprof. Its errors never show credentials.
// It is not safe for concurrent use, but any number of endpoints may be read at once.
type Endpoint struct {
	url    *url.URL
	layout layout
	guard  *guard
	// profilePath is the one of layout.profiles that has answered with a profile.
	profilePath   string
	nextLeakCheck time.Time
}

// A ResponseError is an answer that is not what was asked for.
type ResponseError struct {
	// Path is what was requested, and StatusCode how it was answered.
	Path       string
	StatusCode int
	// RedirectedTo is the other origin that answered, if one did. It was sent no credentials.
	RedirectedTo string
	// Err says what is wrong with the body, if the status was 200.
	Err error
}

func (e *ResponseError) Error() string {
	asked := "GET " + e.Path
	if e.RedirectedTo != "" {
		asked += ", redirected to " + e.RedirectedTo
	}
	if e.Err != nil {
		return fmt.Sprintf("%s: %v", asked, e.Err)
	}
	return strings.TrimSpace(fmt.Sprintf("%s: %d %s", asked, e.StatusCode, http.StatusText(e.StatusCode)))
}

func (e *ResponseError) Unwrap() error { return e.Err }

// New takes host:port, a base URL with any path prefix, the URL of the goroutine profile or of
// a dump, or unix:PATH. A user, password and query in the address go with every request.
func New(address string, opts Options) (*Endpoint, error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		address, opts.UnixSocket = "localhost", strings.TrimPrefix(path, "//")
		if opts.UnixSocket == "" {
			return nil, errors.New("no socket is named; write unix:/path/to/socket")
		}
	}
	u, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	l, err := layoutOf(u.EscapedPath())
	if err != nil {
		return nil, err
	}
	return &Endpoint{url: u, layout: l, guard: newGuard(u, opts)}, nil
}

// Close drops the endpoint's idle connections.
func (e *Endpoint) Close() { e.guard.CloseIdleConnections() }

// ServesProfile reports whether Fetch has found a goroutine profile. If it gave a dump without one,
// the address is that of a document, or of a handler whose pause cannot be foreseen.
func (e *Endpoint) ServesProfile() bool { return e.profilePath != "" }

// Fetch takes the goroutine profile, which all but does not stop the process, and then the full dump if its
// estimated pause fits the budget. Otherwise it returns the profile with HeldBack set. If only the full
// dump fails, it returns the profile with the error.
func (e *Endpoint) Fetch(ctx context.Context, budget time.Duration) (*stackdump.Dump, error) {
	profile, err := e.fetchProfile(ctx)
	if err != nil || !e.ServesProfile() {
		return profile, e.guard.conceal(err)
	}
	pause := estimateFetchPause(profile)
	if budget <= 0 || pause > budget {
		profile.HeldBack = fmt.Sprintf("a full dump would stop the process for about %v",
			(pause + time.Millisecond).Truncate(time.Millisecond))
		return profile, nil
	}
	full, size, err := e.fetchDump(ctx, e.urlOf(e.profilePath, "debug=2"))
	if err != nil {
		return profile, e.guard.conceal(err)
	}
	if size == pprofCut {
		full.Losses = append(full.Losses, fmt.Sprintf(
			"the cut dump has %d of the %d goroutines in the profile", full.Len(), profile.Len()))
	}
	full.Pause = pause
	dumpops.AdoptLabels(full, profile)
	return full, nil
}

// FetchStatus hands decode the JSON that the process's watchdog serves, if it has one.
// When ctx ends it does not wait for decode to return.
func (e *Endpoint) FetchStatus(ctx context.Context, decode func(io.Reader) error) error {
	return e.guard.conceal(tryEach(e.layout.statuses, func(path string) error {
		_, err := e.get(ctx, e.urlOf(path, ""), maxStatus, decode)
		return err
	}))
}

func (e *Endpoint) fetchProfile(ctx context.Context) (dump *stackdump.Dump, err error) {
	paths := e.layout.profiles
	if e.ServesProfile() {
		paths = []string{e.profilePath}
	}
	err = tryEach(paths, func(path string) (err error) {
		if path == asGiven {
			dump, _, err = e.fetchDump(ctx, e.url.String())
		} else if dump, _, err = e.fetchDump(ctx, e.urlOf(path, "")); err == nil && dump.Format != stackdump.Traceback {
			e.profilePath = path
		}
		return err
	})
	return dump, err
}

// tryEach moves on to the next path for as long as the server answers with something else.
// It returns the first such answer that says more than "not found".
func tryEach(paths []string, try func(path string) error) error {
	var best *ResponseError
	for _, path := range paths {
		err := try(path)
		wrong, ok := errors.AsType[*ResponseError](err)
		if !ok {
			return err
		}
		if best == nil || best.StatusCode == http.StatusNotFound && wrong.StatusCode != http.StatusNotFound {
			best = wrong
		}
	}
	return best
}

func (e *Endpoint) urlOf(path, param string) string {
	query := strings.Trim(withoutParams(e.url.RawQuery, isPprofParam)+"&"+param, "&")
	origin := url.URL{Scheme: e.url.Scheme, Host: e.url.Host}
	return strings.TrimSuffix(origin.String()+path+"?"+query, "?")
}

func (e *Endpoint) fetchDump(ctx context.Context, target string) (*stackdump.Dump, int64, error) {
	asked := time.Now()
	var dump *stackdump.Dump
	size, err := e.get(ctx, target, maxBody, func(r io.Reader) (err error) {
		dump, err = dumpops.ParseSample(r)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	// Samples are compared by this machine's clock, whatever the process's says.
	dump.Time = asked
	return dump, size, nil
}

func (e *Endpoint) get(ctx context.Context, target string, limit int64, decode func(io.Reader) error) (int64, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return 0, err
	}
	client := http.Client{Transport: e.guard, CheckRedirect: limitRedirects}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	wrong := &ResponseError{Path: req.URL.EscapedPath(), StatusCode: resp.StatusCode}
	if last := resp.Request.URL; !e.guard.isHome(last) {
		wrong.RedirectedTo = last.Scheme + "://" + last.Host
	}
	if resp.StatusCode != http.StatusOK {
		return 0, wrong
	}
	return decodeBody(ctx, resp.Body, limit, func(r io.Reader) error {
		if wrong.Err = decode(r); wrong.Err != nil {
			return wrong
		}
		return nil
	})
}
