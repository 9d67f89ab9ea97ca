//nolint:errcheck // these calls are made to hang, and fail when the test ends
package diagnosis_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/smtp"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	brief = 50 * time.Millisecond
	// setUp is a timeout that should pass unused, on a step before the one that hangs.
	setUp = 400 * time.Millisecond
)

// settings are the timeouts that are set, by the names that fixes give them.
type settings map[string]time.Duration

func (on settings) context(ctx context.Context, name string) (context.Context, context.CancelFunc) {
	if d := on[name]; d > 0 {
		return context.WithTimeout(ctx, d)
	}
	return ctx, func() {}
}

func (on settings) deadline(name string, set func(time.Time) error) {
	if d := on[name]; d > 0 {
		set(time.Now().Add(d))
	}
}

func httpCall(url func(*scene) string, body io.Reader) func(context.Context, *scene, settings) {
	return func(ctx context.Context, s *scene, on settings) {
		client := s.client(&http.Transport{
			DialContext:           s.dialer(&net.Dialer{Timeout: on["dial"]}),
			ResponseHeaderTimeout: on["ResponseHeaderTimeout"], TLSHandshakeTimeout: on["TLSHandshakeTimeout"], IdleConnTimeout: on["idle"],
			ForceAttemptHTTP2: true,
		})
		client.Timeout = on["http.Client.Timeout"]
		fetch(ctx, client, url(s), body)
	}
}

func siteURL(w wire, path string) func(*scene) string {
	return func(s *scene) string { return s.site(w).url + path }
}

// serverCall waits for a handler whose client sends a request and then falls silent.
func serverCall(request string, handle http.HandlerFunc) func(context.Context, *scene, settings) {
	return func(_ context.Context, s *scene, on settings) {
		done := make(chan struct{})
		server := &http.Server{
			ReadTimeout: on["ReadTimeout"], WriteTimeout: on["WriteTimeout"], ReadHeaderTimeout: on["ReadHeaderTimeout"], IdleTimeout: on["IdleTimeout"],
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r); close(done) }),
		}
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		s.closing(server)
		c := s.dial(l.Addr().String())
		io.WriteString(c, request)
		go server.Serve(l)
		select {
		case <-done:
		case <-s.over:
		}
	}
}

// http2ServerCall is serverCall for HTTP/2, with a client that stops sending or reading.
func http2ServerCall(body bool, handle http.HandlerFunc) func(context.Context, *scene, settings) {
	return func(_ context.Context, s *scene, on settings) {
		done := make(chan struct{})
		site := s.site(overHTTP2, func(server *http.Server) {
			server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				on.deadline("SetReadDeadline", http.NewResponseController(w).SetReadDeadline)
				on.deadline("SetWriteDeadline", http.NewResponseController(w).SetWriteDeadline)
				handle(w, r)
				close(done)
			})
		})
		request := must(http.NewRequest(http.MethodPost, site.url, nil))
		if body {
			r, w := io.Pipe()
			s.closing(w)
			request.Body = r
		}
		if resp, err := site.client.Do(request); err == nil {
			defer resp.Body.Close()
		}
		select {
		case <-done:
		case <-s.over:
		}
	}
}

var whole = []string{"http.Client.Timeout"}

// Each hang is provoked with the timeouts that do not cover it, and must outlast them.
// Then each setting that the fix recommends must end it. They are named as a fix would name them.
var fixCases = []struct {
	what           string
	cover, useless []string
	call           func(context.Context, *scene, settings)
}{
	{"waiting for HTTP response headers", whole, []string{"dial", "TLSHandshakeTimeout", "idle"}, httpCall(siteURL(overTLS, "/"), nil)},
	{"waiting for HTTP/2 response headers", whole, nil, httpCall(siteURL(overHTTP2, "/"), nil)},
	{"rest of the HTTP response body", whole, []string{"ResponseHeaderTimeout"}, httpCall(siteURL(plain, "/short"), nil)},
	{"rest of the HTTP/2 response body", whole, []string{"ResponseHeaderTimeout"}, httpCall(siteURL(overHTTP2, "/short"), nil)},
	{"sending the HTTP request", whole, []string{"ResponseHeaderTimeout"}, httpCall(siteURL(plain, "/"), endless{})},
	{"HTTP server to accept", whole, []string{"ResponseHeaderTimeout"}, httpCall(func(s *scene) string { return "http://" + s.unanswering() }, nil)},
	{"TLS handshake of an HTTP", []string{"TLSHandshakeTimeout"}, []string{"dial", "ResponseHeaderTimeout"}, httpCall(func(s *scene) string { return "https://" + s.silent() }, nil)},
	{"client to send the request body", []string{"ReadTimeout"}, []string{"ReadHeaderTimeout", "IdleTimeout"},
		serverCall("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n", func(_ http.ResponseWriter, r *http.Request) { io.ReadAll(r.Body) })},
	{"sending the HTTP response", []string{"WriteTimeout"}, nil,
		serverCall("GET / HTTP/1.1\r\nHost: a\r\n\r\n", func(w http.ResponseWriter, _ *http.Request) { io.Copy(w, endless{}) })},
	{"client to send the request body", []string{"SetReadDeadline"}, nil, http2ServerCall(true, func(_ http.ResponseWriter, r *http.Request) { io.ReadAll(r.Body) })},
	{"sending the HTTP response", []string{"SetWriteDeadline"}, nil, http2ServerCall(false, func(w http.ResponseWriter, _ *http.Request) { io.Copy(w, endless{}) })},
	{"waiting for data from the peer", []string{"SetReadDeadline"}, []string{"dial"}, func(_ context.Context, s *scene, on settings) {
		c := must((&net.Dialer{Timeout: on["dial"]}).Dial("tcp", s.silent()))
		s.closing(c)
		on.deadline("SetReadDeadline", c.SetReadDeadline)
		c.Read(make([]byte, 1))
	}},
	{"waiting for the peer to read", []string{"SetWriteDeadline"}, nil, func(_ context.Context, s *scene, on settings) {
		c := s.dial(s.silent())
		on.deadline("SetWriteDeadline", c.SetWriteDeadline)
		io.Copy(c, endless{})
	}},
	{"waiting for the peer to accept", []string{"Dialer.Timeout"}, nil, func(ctx context.Context, s *scene, on settings) {
		(&net.Dialer{Timeout: on["Dialer.Timeout"]}).DialContext(ctx, "tcp", s.unanswering())
	}},
	{"name to resolve", []string{"Dialer.Timeout"}, nil, func(ctx context.Context, s *scene, on settings) {
		(&net.Dialer{Timeout: on["Dialer.Timeout"], Resolver: s.silentResolver()}).DialContext(ctx, "tcp", "d.test.:1")
	}},
	{"waiting for the TLS handshake", []string{"Dialer.Timeout"}, nil, func(_ context.Context, s *scene, on settings) {
		tls.DialWithDialer(&net.Dialer{Timeout: on["Dialer.Timeout"]}, "tcp", s.silent(), anyCertificate)
	}},
	{"handshake that the first Read or Write began", []string{"conn.SetDeadline"}, []string{"SetWriteDeadline"}, func(_ context.Context, s *scene, on settings) {
		c := tls.Client(s.dial(s.silent()), anyCertificate)
		on.deadline("conn.SetDeadline", c.SetDeadline)
		on.deadline("SetWriteDeadline", c.SetWriteDeadline)
		c.Write([]byte("x"))
	}},
	{"mail server", []string{"conn.SetDeadline"}, nil, func(_ context.Context, s *scene, on settings) {
		c := s.dial(s.silent())
		on.deadline("conn.SetDeadline", c.SetDeadline)
		smtp.NewClient(c, "a.test")
	}},
	{"free database/sql connection", []string{"end every Tx"}, nil, func(ctx context.Context, s *scene, on settings) {
		db := s.database(s.silent())
		tx := must(db.Begin())
		if on["end every Tx"] > 0 {
			tx.Rollback()
		}
		db.Conn(ctx)
	}},
	{"closing a sql.Conn", []string{"end its Tx"}, nil, func(ctx context.Context, s *scene, on settings) {
		conn := must(s.database(s.silent()).Conn(ctx))
		tx := must(conn.BeginTx(context.Background(), nil))
		s.after(func() { tx.Rollback() })
		if on["end its Tx"] > 0 {
			tx.Rollback()
		}
		conn.Close()
	}},
	{"which the server is not reading", whole, nil, func(ctx context.Context, s *scene, on settings) {
		client := s.client(&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe() // a tunnel, whose writer waits on a channel as a slow Body's reader would
			s.closing(far)
			go far.Read(make([]byte, 1<<16))
			return near, nil
		}})
		client.Timeout = on["http.Client.Timeout"]
		fetch(ctx, client, "http://far.test/", strings.NewReader(strings.Repeat("x", 1<<20)))
	}},
	{"still holds its output", []string{"Cmd.WaitDelay"}, []string{"CommandContext"}, func(ctx context.Context, s *scene, on settings) {
		ctx, cancel := on.context(ctx, "CommandContext")
		defer cancel()
		cmd := s.command(ctx, orphanKeepsOutput)
		cmd.WaitDelay = on["Cmd.WaitDelay"]
		cmd.Output()
	}},
	{"a pipe or a terminal", []string{"SetReadDeadline"}, nil, func(_ context.Context, s *scene, on settings) {
		r, w, _ := os.Pipe()
		s.closing(r)
		s.closing(w)
		on.deadline("SetReadDeadline", r.SetReadDeadline)
		r.Read(make([]byte, 1))
	}},
	{"a file or a pipe", []string{"another goroutine"}, []string{"SetDeadline"}, func(_ context.Context, s *scene, on settings) {
		var fds [2]int // blocking, as standard input is inherited
		syscall.Pipe2(fds[:], syscall.O_CLOEXEC)
		r := os.NewFile(uintptr(fds[0]), "stdin")
		s.closing(os.NewFile(uintptr(fds[1]), "feeder"))
		on.deadline("SetDeadline", r.SetDeadline)
		read := func() { r.Read(make([]byte, 1)); r.Close() }
		if on["another goroutine"] == 0 {
			read()
			return
		}
		go read()
		time.Sleep(on["another goroutine"])
	}},
}

func TestFixes(t *testing.T) {
	for _, c := range fixCases {
		t.Run(c.what, func(t *testing.T) {
			fix := fixThatOutlasts(t, c.what, c.useless, c.call)
			for _, name := range c.useless {
				if strings.Contains(fix, name) {
					t.Errorf("the fix names %s, which is no help: %s", name, fix)
				}
			}
			for _, name := range c.cover {
				if !strings.Contains(fix, name) {
					t.Errorf("the fix does not mention %s: %s", name, fix)
				}
				s := newScene(t)
				if !s.start("job", func(ctx context.Context) { c.call(ctx, s, settings{name: brief}) }).endsWithin(patience) {
					t.Errorf("%s did not end it", name)
				}
			}
		})
	}
}

// fixThatOutlasts provokes a hang under timeouts that do not cover it, and returns the fix that it gets.
func fixThatOutlasts(t *testing.T, what string, useless []string, call func(context.Context, *scene, settings)) (fix string) {
	// On a busy machine a timeout may fire in the step that it does cover, so there are longer tries.
	for limit := setUp; limit < patience; limit *= 3 {
		on, s := settings{}, newScene(t)
		for _, name := range useless {
			on[name] = limit
		}
		run := s.start("job", func(ctx context.Context) { call(ctx, s, on) })
		if len(useless) > 0 && run.endsWithin(limit+limit/2) {
			continue
		}
		eventually(t, func() string {
			findings := diagnosis.Process(diagnosis.Input{Samples: []*stackdump.Dump{dumpOf(t, stackdump.Traceback)}}).Findings
			for _, f := range findings {
				if strings.Contains(f.What, what) {
					fix = f.Fix
					return ""
				}
			}
			return "no such finding:" + list(findings)
		})
		return fix
	}
	t.Fatalf("one of %v ended it", useless)
	return ""
}
