package objects_test

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/stackdump"
	"github.com/stuckdump/stuckdump/watchdog"
)

// A peer takes calls and answers none of them in full, until the test ends.
type peer struct {
	t *testing.T
	// over is closed when the test ends.
	over chan bool
}

func (p peer) listen() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		p.t.Fatal(err)
	}
	go func() { <-p.over; l.Close() }()
	return l.Addr().String()
}

func (p peer) dial() net.Conn {
	conn, err := net.Dial("tcp", p.listen())
	if err != nil {
		p.t.Fatal(err)
	}
	go func() { <-p.over; conn.Close() }()
	return conn
}

// client reaches one server by any name. That starts a body for the path /body, and otherwise sends nothing.
func (p peer) client(protocol string, configure func(*http.Client, *http.Transport)) *http.Client {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			w.(http.Flusher).Flush()
		}
		<-p.over
	}))
	transport := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	transport.Protocols.SetHTTP1(protocol == "http1" || protocol == "https")
	transport.Protocols.SetHTTP2(protocol == "http2")
	transport.Protocols.SetUnencryptedHTTP2(protocol == "h2c")
	if server.Config.Protocols, server.EnableHTTP2 = transport.Protocols, protocol == "http2"; protocol == "http2" || protocol == "https" {
		server.StartTLS()
	} else {
		server.Start()
	}
	go func() { <-p.over; server.Close() }()
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		return wrappedConn{conn}, err
	}
	client := &http.Client{Transport: transport}
	if configure != nil {
		configure(client, transport)
	}
	return client
}

type wrappedConn struct{ net.Conn }

func get(ctx context.Context, client *http.Client, address string) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if response, err := client.Do(request); err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

type (
	tagged   struct{ context.Context }
	detached struct{ context.Context }
	tag      struct{}
)

func (tagged) Value(any) any           { return nil }
func (detached) Done() <-chan struct{} { return nil }

func withDeadline(ctx context.Context, call func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Hour)
	defer cancel()
	call(ctx)
}

//go:noinline
func (p peer) await(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-p.over:
	}
}

func (p peer) runChild(cmd *exec.Cmd) {
	input, _ := cmd.StdinPipe()
	go func() { <-p.over; input.Close() }()
	if err := cmd.Run(); err != nil {
		p.t.Error(err)
	}
}

// A silentDriver is a driver, its connection and its rows.
type silentDriver struct {
	driver.Conn
	socket net.Conn
}

func (d silentDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d silentDriver) Driver() driver.Driver                        { return nil }
func (d silentDriver) Close() error                                 { return nil }
func (d silentDriver) Columns() []string                            { return nil }

func (d silentDriver) Next([]driver.Value) error {
	_, err := d.socket.Read(make([]byte, 1))
	return err
}

func (d silentDriver) QueryContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Rows, error) {
	if query == "silent" {
		return nil, d.Next(nil)
	}
	return d, nil
}

// query hangs in the query itself if that is "silent", and else in its rows.
func (p peer) query(ctx context.Context, query string) {
	db := sql.OpenDB(silentDriver{socket: p.dial()})
	defer db.Close()
	if rows, err := db.QueryContext(ctx, query); err == nil {
		defer rows.Close()
		rows.Next()
	}
}

// A callTruth has the function that the call ends up in, and the facts that it then has.
type callTruth struct {
	in, want string
	call     func(context.Context, peer)
}

func plainCalls() map[string]callTruth {
	read := func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1)) }
	return map[string]callTruth{
		"select":               {".await", "none; awaits run", func(ctx context.Context, p peer) { p.await(ctx) }},
		"select, values":       {".await", "none; awaits run", func(ctx context.Context, p peer) { p.await(context.WithValue(ctx, tag{}, 1)) }},
		"select, timeout":      {".await", "context in 2h; awaits run in 2h", func(ctx context.Context, p peer) { withDeadline(ctx, p.await) }},
		"select, wrapped":      {".await", "context in 2h; awaits run in 2h", func(ctx context.Context, p peer) { withDeadline(tagged{ctx}, p.await) }},
		"select, dropped":      {".await", "none; has other", func(_ context.Context, p peer) { p.await(context.Background()) }},
		"select, own detached": {".await", "none; has other", func(ctx context.Context, p peer) { p.await(detached{ctx}) }},
		"select, detached timeout": {".await", "context in 2h; awaits other in 2h", func(ctx context.Context, p peer) {
			withDeadline(context.WithoutCancel(ctx), p.await)
		}},
		"select, cancelled by a timer": {".await", "context in 3h; awaits run", func(ctx context.Context, p peer) {
			ctx, cancel := context.WithCancel(ctx)
			defer time.AfterFunc(3*time.Hour, cancel).Stop()
			p.await(ctx)
		}},
		"socket": {".Read", "none; socket", func(ctx context.Context, p peer) { read(p.dial()); _ = ctx.Err() }},
		"socket, deadline": {".Read", "socket in 2h; socket", func(_ context.Context, p peer) {
			conn := p.dial()
			_ = conn.SetReadDeadline(time.Now().Add(2 * time.Hour))
			read(conn)
		}},
		"socket, deadline for writes": {".Read", "none; socket", func(_ context.Context, p peer) {
			conn := p.dial()
			_ = conn.SetWriteDeadline(time.Now().Add(2 * time.Hour))
			read(conn)
		}},
		"socket, closed by a timer": {".Read", "unknown; socket", func(_ context.Context, p peer) {
			conn := p.dial()
			defer time.AfterFunc(time.Hour, func() { conn.Close() }).Stop()
			read(conn)
		}},
		"TLS handshake": {".readHandshake", "none; has run in 2h; socket db.example", func(ctx context.Context, p peer) {
			withDeadline(ctx, func(ctx context.Context) {
				_ = tls.Client(p.dial(), &tls.Config{ServerName: "db.example"}).HandshakeContext(ctx)
			})
		}},
		"TLS, no name": {".readHandshake", "none; socket", func(_ context.Context, p peer) {
			_ = tls.Client(p.dial(), &tls.Config{ServerName: "user:secret@db/x"}).Handshake()
		}},
		"select, cancelled twice over": {".await", "context in 2h; awaits run in 2h", func(ctx context.Context, p peer) {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Hour)
			defer context.AfterFunc(ctx, cancel)()
			p.await(ctx)
		}},
		"subprocess": {"Cmd).Wait", "unknown; has run in 2h", func(ctx context.Context, p peer) {
			withDeadline(ctx, func(ctx context.Context) { p.runChild(exec.CommandContext(ctx, "cat")) })
		}},
		"subprocess, dropped": {"Cmd).Wait", "unknown; has other", func(_ context.Context, p peer) { p.runChild(exec.Command("cat")) }},
		"SQL": {".Read", "none; has run in 2h; socket", func(ctx context.Context, p peer) {
			withDeadline(ctx, func(ctx context.Context) { p.query(ctx, "silent") })
		}},
		"SQL, dropped": {".Read", "none; has other; socket", func(_ context.Context, p peer) { p.query(context.Background(), "silent") }},
		"SQL rows": {"Rows).Next", "none; has run in 2h; socket", func(ctx context.Context, p peer) {
			withDeadline(ctx, func(ctx context.Context) { p.query(ctx, "") })
		}},
		"SQL rows, dropped": {"Rows).Next", "none; has other; socket", func(_ context.Context, p peer) { p.query(context.Background(), "") }},
		"HTTP, dialling": {".getConn", "context in 2h; awaits run in 2h; api.example", func(ctx context.Context, p peer) {
			client := p.client("http1", func(c *http.Client, t *http.Transport) {
				c.Timeout = 2 * time.Hour
				t.DialContext = func(context.Context, string, string) (net.Conn, error) { <-p.over; return nil, io.EOF }
			})
			get(ctx, client, "http://api.example")
		}},
		"HTTP, proxy": {"persistConn).roundTrip", "none; awaits run; socket proxy.example", func(ctx context.Context, p peer) {
			proxy := &url.URL{Scheme: "http", User: url.UserPassword("user", "secret"), Host: "proxy.example:3128"}
			get(ctx, p.client("http1", func(_ *http.Client, t *http.Transport) { t.Proxy = http.ProxyURL(proxy) }), "http://api.example")
		}},
		"HTTP, proxy by address": {".getConn", "none; awaits run", func(ctx context.Context, p peer) {
			proxy := &url.URL{Scheme: "http", Host: p.listen()}
			get(ctx, &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}, "https://api.example")
		}},
		"HTTP, by address": {"persistConn).roundTrip", "none; awaits run; socket", func(ctx context.Context, p peer) {
			get(ctx, p.client("http1", nil), "http://127.0.0.1:81")
		}},
	}
}

// httpCalls has each way to give a request a timeout or a context, for each protocol, waiting for headers and for a body.
func httpCalls() map[string]callTruth {
	calls := map[string]callTruth{}
	for protocol, scheme := range map[string]string{"http1": "http", "https": "https", "http2": "https", "h2c": "http"} {
		for _, path := range []string{"/headers", "/body"} {
			multiplexed, body := strings.Contains(protocol, "2"), path == "/body"
			in, verb, timeout, conn := "Conn).roundTrip", "awaits", "context in 2h", "; socket api.example"
			if body {
				in, verb = "io.Copy", "has"
			}
			if multiplexed {
				conn += ", 1 streams"
			}
			if body && protocol == "h2c" {
				conn = "; socket, 1 streams"
			}
			add := func(name, want string, configure func(*http.Client, *http.Transport), call func(context.Context, func(context.Context))) {
				calls[protocol+path+", "+name] = callTruth{in, want + conn, func(ctx context.Context, p peer) {
					call(ctx, func(ctx context.Context) {
						get(ctx, p.client(protocol, configure), scheme+"://API.example:81"+path+"?secret")
					})
				}}
			}
			direct := func(ctx context.Context, get func(context.Context)) { get(ctx) }
			dropped := func(_ context.Context, get func(context.Context)) { get(context.Background()) }
			add("run", "none; "+verb+" run", nil, direct)
			add("timeout", timeout+"; "+verb+" run in 2h", nil, func(ctx context.Context, get func(context.Context)) { withDeadline(ctx, get) })
			add("client's timeout", timeout+"; "+verb+" other in 2h", func(c *http.Client, _ *http.Transport) { c.Timeout = 2 * time.Hour }, dropped)
			headerTimeout := "timer in 3h"
			if body {
				headerTimeout = "none"
			}
			add("header timeout", headerTimeout+"; "+verb+" run", func(_ *http.Client, t *http.Transport) { t.ResponseHeaderTimeout = 3 * time.Hour }, direct)
			if multiplexed {
				verb = "has"
			}
			add("dropped", "none; "+verb+" other", nil, dropped)
		}
	}
	return calls
}

func TestFactsOfACall(t *testing.T) {
	wd := watchdog.New(watchdog.Config{})
	defer func() { _ = wd.Shutdown(context.Background()) }()
	self, err := memory.Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer self.Close()
	wait := patience
	for _, calls := range []map[string]callTruth{plainCalls(), httpCalls()} {
		for name, c := range calls {
			t.Run(name, func(t *testing.T) {
				p, ended := peer{t, make(chan bool)}, make(chan error)
				go func() {
					ended <- wd.Job(name, watchdog.Spec{Deadline: 100 * time.Hour, Cancel: true}).Run(context.Background(), func(ctx context.Context) error {
						c.call(ctx, p)
						return nil
					})
				}()
				// A call takes a moment to settle, as when a request is written before its header timeout starts.
				var got string
				for limit := time.Now().Add(wait); got != c.want && time.Now().Before(limit); time.Sleep(time.Millisecond) {
					dump, err := self.Read(t.Context())
					if err != nil {
						t.Fatal(err)
					}
					got = describeCall(dump, c.in)
				}
				if got != c.want {
					t.Errorf("\n got %q\nwant %q", got, c.want)
					wait = time.Second // the rest may fail for the same reason
				}
				close(p.over)
				if err := <-ended; err != nil {
					t.Error(err)
				}
			})
		}
	}
}

const patience = 20 * time.Second

// describeCall describes the one run's goroutine, if it is in a function whose name ends so.
func describeCall(dump *stackdump.Dump, in string) string {
	for _, g := range dump.Goroutines {
		find := func(suffix string) int {
			return slices.IndexFunc(g.Stack.Frames, func(f stackdump.Frame) bool { return strings.HasSuffix(f.Func, suffix) })
		}
		run := g.Arg(find("watchdog.invoke"))
		if run == 0 || find(in) < 0 {
			continue
		}
		text := describeTimeout(g.Facts.Timeout)
		if c := g.Facts.Context; c != nil {
			text += map[bool]string{true: "; awaits", false: "; has"}[c.Awaited]
			text += map[bool]string{true: " run", false: " other"}[slices.Equal(c.Runs, []uint64{run})]
			if c.Deadline != nil {
				text += " in " + hours(c.Deadline.FiresIn)
			}
		}
		if c := g.Facts.Connection; c != nil {
			if text += ";"; slices.ContainsFunc(dump.Sockets, func(s stackdump.Socket) bool { return s.Poll == c.Poll && !s.Inbound && !s.Listening }) {
				text += " socket"
			}
			if c.PeerName != "" {
				text += " " + c.PeerName
			}
			if c.Streams > 0 {
				text += fmt.Sprintf(", %d streams", c.Streams)
			}
		}
		return text
	}
	return "not there"
}
