//nolint:errcheck // these calls are made to hang, and fail when the test ends
package diagnosis_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/stackdump"
)

const patience = 20 * time.Second

// invoke stands in for diagnosis.RunFunc, whose name captures give it.
//
//go:noinline
func invoke(id uint64, fn func()) {
	fn()
	runtime.KeepAlive(&id)
}

var lastRun atomic.Uint64

// A liveRun is a function that runs as a watchdog would run it.
type liveRun struct {
	diagnosis.Run
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{}
}

// A scene is what a test sets up. It is taken down in order, and then its runs must end.
type scene struct {
	*testing.T
	mu    sync.Mutex
	undo  []func()
	over  chan struct{}
	ended bool
	runs  sync.WaitGroup
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t, over: make(chan struct{})}
	t.Cleanup(func() {
		close(s.over)
		s.mu.Lock()
		s.ended = true
		s.mu.Unlock()
		for _, undo := range s.undo {
			undo()
		}
		s.runs.Wait()
	})
	return s
}

func (s *scene) after(undo func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		undo()
		return
	}
	s.undo = append(s.undo, undo)
}

func (s *scene) closing(c io.Closer) { s.after(func() { c.Close() }) }

func (s *scene) start(job string, fn func(context.Context)) *liveRun {
	id := lastRun.Add(1)
	r := &liveRun{
		Run:   diagnosis.Run{ID: id, Job: job, Slot: strconv.FormatUint(id, 10), Overdue: true},
		began: time.Now(), done: make(chan struct{}),
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	s.after(r.cancel)
	s.runs.Go(func() {
		defer close(r.done)
		pprof.Do(ctx, pprof.Labels(diagnosis.JobLabel, job, diagnosis.SlotLabel, r.Slot), func(ctx context.Context) {
			invoke(id, func() { fn(ctx) })
		})
	})
	return r
}

func (r *liveRun) now() diagnosis.Run {
	run := r.Run
	run.Elapsed = time.Since(r.began)
	return run
}

func (r *liveRun) endsWithin(d time.Duration) bool {
	select {
	case <-r.done:
		return true
	case <-time.After(d):
		return false
	}
}

func dumpOf(t *testing.T, format stackdump.Format) *stackdump.Dump {
	t.Helper()
	dump, err := kernel.Observe(func() (*stackdump.Dump, error) {
		profile, err := capture.Profile()
		if err != nil || format == stackdump.Profile {
			return profile, err
		}
		return capture.Traceback(profile, time.Hour)
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, g := range dump.Goroutines {
		for i, f := range g.Stack.Frames {
			if strings.HasSuffix(f.Func, "diagnosis_test.invoke") {
				g.Stack.Frames[i] = dumpops.NewFrame(diagnosis.RunFunc, "watchdog/run.go", 1)
			}
		}
	}
	return dump
}

// eventually calls check until it has no complaint, since a call takes a moment to reach its wait.
func eventually(t *testing.T, check func() string) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		time.Sleep(pause)
		complaint := check()
		if complaint == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(complaint)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// serve accepts connections, hands each to greet if there is one, and then leaves it open.
func (s *scene) serve(greet func(net.Conn)) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	s.closing(l)
	go func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			s.closing(c)
			if greet != nil {
				go greet(c)
			}
		}
	}()
	return l.Addr().String()
}

func (s *scene) silent() string { return s.serve(nil) }

// unanswering is an address whose accept queue is full, so that a connect gets no answer.
func (s *scene) unanswering() string {
	fd := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	s.after(func() { syscall.Close(fd) })
	if syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}) != nil || syscall.Listen(fd, 0) != nil {
		s.Fatal("cannot listen")
	}
	addr := fmt.Sprintf("127.0.0.1:%d", must(syscall.Getsockname(fd)).(*syscall.SockaddrInet4).Port)
	s.dial(addr)
	return addr
}

func (s *scene) dial(addr string) net.Conn {
	c := must(net.Dial("tcp", addr))
	s.closing(c)
	return c
}

// dialer dials until the scene is over, which net/http's own dials would outlast.
func (s *scene) dialer(d *net.Dialer) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		s.after(cancel)
		return d.DialContext(ctx, network, addr)
	}
}

func (s *scene) silentResolver() *net.Resolver {
	server := must(net.ListenPacket("udp", "127.0.0.1:0"))
	s.closing(server)
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		c, err := net.Dial("udp", server.LocalAddr().String())
		if err == nil {
			s.closing(c)
		}
		return c, err
	}}
}

type wire int

const (
	plain wire = iota
	overTLS
	overHTTP2
)

// A site is a web server with a client of its own. /ok answers; the other paths stall.
type site struct {
	url, addr string
	transport *http.Transport
	client    *http.Client
}

func (s *scene) site(w wire, configure ...func(*http.Server)) *site {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/ok":
			return
		case "/short":
			w.Header().Set("Content-Length", "100")
			fallthrough
		case "/stream":
			io.WriteString(w, "a line\n")
			w.(http.Flusher).Flush()
		}
		<-s.over
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	for _, f := range configure {
		f(server.Config)
	}
	if server.EnableHTTP2 = w == overHTTP2; w == plain {
		server.Start()
	} else {
		server.StartTLS()
	}
	s.after(server.CloseClientConnections)
	s.Cleanup(func() { go server.Close() })
	client := server.Client()
	s.after(client.CloseIdleConnections)
	return &site{server.URL, server.Listener.Addr().String(), client.Transport.(*http.Transport), client}
}

func (s *scene) client(t *http.Transport) *http.Client {
	t.TLSClientConfig = anyCertificate
	if t.DialContext == nil {
		t.DialContext = s.dialer(&net.Dialer{})
	}
	return &http.Client{Transport: t}
}

var anyCertificate = &tls.Config{InsecureSkipVerify: true}

// fetch makes a request and reads its answer to the end.
func fetch(ctx context.Context, client *http.Client, url string, body io.Reader) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	if resp, err := client.Do(must(http.NewRequestWithContext(ctx, method, url, body))); err == nil {
		io.ReadAll(resp.Body)
		resp.Body.Close()
	}
}

// endless is more than any socket buffer holds.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }
