//nolint:errcheck,bodyclose // these calls are made to hang, and what they hold is closed when the test ends
package diagnosis_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
)

type call = func(context.Context)

type countingConn struct{ net.Conn }

//go:noinline
func (c *countingConn) Read(p []byte) (int, error) { return c.Conn.Read(p) }

type signingTransport struct{ next http.RoundTripper }

func (t *signingTransport) RoundTrip(r *http.Request) (*http.Response, error) { return t.send(r) }
func (t *signingTransport) send(r *http.Request) (*http.Response, error)      { return t.next.RoundTrip(r) }

type feed struct{ reads atomic.Int64 }

//go:noinline
func (f *feed) await(c net.Conn) {
	c.Read(make([]byte, 1))
	f.reads.Add(1)
}

type trickle struct{}

func (trickle) Read([]byte) (int, error) {
	time.Sleep(50 * time.Millisecond)
	return 1, nil
}

type computed struct{ done atomic.Bool }

func (c *computed) Read([]byte) (int, error) {
	for !c.done.Load() {
		runtime.Gosched()
	}
	return 0, io.EOF
}

func decodeReply(r io.Reader) { json.NewDecoder(r).Decode(new(int)) }

var socketHangs = []hang{
	{
		name: "splice into a file", kind: diagnose.NetRead, honours: diagnose.No, owned: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := s.dial(addr)
			f, _ := os.Create(filepath.Join(s.TempDir(), "copy"))
			s.closing(f)
			return func(context.Context) { io.Copy(f, c) }, addr
		},
	},
	{
		name: "read", kind: diagnose.NetRead, honours: diagnose.No, owned: true, peerState: "has acknowledged all we sent; nothing received for",
		set: func(s *scene) (call, string) {
			addr := s.silent()
			s.dial(s.silent())
			c := s.dial(addr)
			return func(context.Context) { c.Read(make([]byte, 1)) }, addr
		},
	},
	{
		name: "blocking socket, beside a silent connection", kind: diagnose.NetRead, what: "blocking socket", honours: diagnose.No,
		set: func(s *scene) (call, string) {
			s.dial(s.silent())
			pair := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
			s.after(func() { syscall.Close(pair[1]) })
			return func(context.Context) {
				defer syscall.Close(pair[0])
				for err := error(syscall.EINTR); errors.Is(err, syscall.EINTR); {
					_, _, err = syscall.Recvfrom(pair[0], make([]byte, 1), 0)
				}
			}, ""
		},
	},
	{
		name: "read through a wrapper", kind: diagnose.NetRead, site: "decodeReply", owned: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := &countingConn{s.dial(addr)}
			return func(context.Context) { decodeReply(c) }, addr
		},
	},
	{
		name: "read in a method that another goroutine is in too", site: "await", kind: diagnose.NetRead, owned: true,
		set: func(s *scene) (call, string) {
			addr, feed := s.silent(), &feed{}
			c, other := s.dial(addr), s.dial(s.silent())
			go feed.await(other)
			return func(context.Context) { feed.await(c) }, addr
		},
	},
	{
		name: "write", kind: diagnose.NetWrite, honours: diagnose.No, owned: true, peerState: "not reading",
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := s.dial(addr)
			return func(context.Context) { io.Copy(c, endless{}) }, addr
		},
	},
	{
		name: "write beside another goroutine's read", kind: diagnose.NetWrite,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := s.dial(addr)
			go c.Read(make([]byte, 1))
			return func(context.Context) { io.Copy(c, endless{}) }, addr
		},
	},
	{
		name: "splice", kind: diagnose.NetRead, owned: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			from, to := s.dial(addr), s.dial(s.silent())
			return func(context.Context) { io.Copy(to, from) }, addr
		},
	},
	{
		name: "unix socket", kind: diagnose.NetRead,
		set: func(s *scene) (call, string) {
			path := filepath.Join(s.TempDir(), "s")
			s.closing(must(net.Listen("unix", path)))
			c := must(net.Dial("unix", path))
			s.closing(c)
			return func(context.Context) { c.Read(make([]byte, 1)) }, path
		},
	},
	{
		name: "accept", kind: diagnose.NetRead, what: "accept", honours: diagnose.No,
		set: func(s *scene) (call, string) {
			l := must(net.Listen("tcp", "127.0.0.1:0"))
			s.closing(l)
			return func(context.Context) { l.Accept() }, ""
		},
	},
	{
		name: "dial", kind: diagnose.NetDial, honours: diagnose.Yes, peerState: "has not answered the connect",
		set: func(s *scene) (call, string) {
			addr := s.unanswering()
			return func(ctx context.Context) { new(net.Dialer).DialContext(ctx, "tcp", addr) }, addr
		},
	},
	{
		name: "lookup", kind: diagnose.DNS, honours: diagnose.Yes,
		set: func(s *scene) (call, string) {
			r := s.silentResolver()
			return func(ctx context.Context) { r.LookupIPAddr(ctx, "a.test.") }, ""
		},
	},
	{
		name: "tls dial", kind: diagnose.NetRead, protocol: diagnose.TLS, honours: diagnose.Yes, owned: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			return func(ctx context.Context) { (&tls.Dialer{Config: anyCertificate}).DialContext(ctx, "tcp", addr) }, addr
		},
	},
	{
		name: "tls write that reads a handshake", kind: diagnose.NetRead, protocol: diagnose.TLS, honours: diagnose.No, owned: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := tls.Client(s.dial(addr), anyCertificate)
			return func(context.Context) { c.Write([]byte("x")) }, addr
		},
	},
	{
		name: "tls read", kind: diagnose.NetRead, honours: diagnose.No, owned: true,
		set: func(s *scene) (call, string) {
			site := s.site(overTLS)
			c := must(tls.Dial("tcp", site.addr, anyCertificate))
			s.closing(c)
			return func(context.Context) { c.Read(make([]byte, 1)) }, site.addr
		},
	},
}

// fetching hangs in fetch, beside an idle connection to another server.
func fetching(w wire, path string, body io.Reader, reused bool) func(*scene) (call, string) {
	return func(s *scene) (call, string) {
		other, site := s.site(min(w, overTLS)), s.site(w)
		fetch(context.Background(), other.client, other.url+"/ok", nil)
		if reused {
			fetch(context.Background(), site.client, site.url+"/ok", nil)
		}
		return func(ctx context.Context) { fetch(ctx, site.client, site.url+path, body) }, site.addr
	}
}

func followStream(ctx context.Context, site *site) {
	resp := must(site.client.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, site.url+"/stream", nil))))
	defer resp.Body.Close()
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		io.Discard.Write(lines.Bytes())
	}
}

func holdConnection(s *scene, site *site) {
	resp := must(site.client.Get(site.url + "/short"))
	s.after(func() { resp.Body.Close() })
}

func awaitSlowAnswer(s *scene, site *site) {
	resp := must(site.client.Get(site.url + "/short"))
	s.runs.Go(func() { drain(resp) })
}

func drain(resp *http.Response) {
	io.ReadAll(resp.Body)
	resp.Body.Close()
}

var httpHangs = []hang{
	{
		name: "SOCKS proxy", site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP, what: "a proxy", honours: diagnose.Yes,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			client := s.client(&http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "socks5", Host: addr})})
			return func(ctx context.Context) { fetch(ctx, client, "http://"+addr, nil) }, addr
		},
	},
	{name: "http headers", set: fetching(plain, "/", nil, false), site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP, what: "headers", honours: diagnose.Yes, owned: true, peerState: "acknowledged all we sent"},
	{name: "http headers, reused", set: fetching(plain, "/", nil, true), site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP, owned: true},
	{name: "https headers, reused", set: fetching(overTLS, "/", nil, true), site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP, owned: true},
	{name: "http body", set: fetching(plain, "/short", nil, false), site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP, what: "rest of", honours: diagnose.Yes, owned: true},
	{name: "https chunked body", set: fetching(overTLS, "/stream", nil, true), site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP, what: "rest of", owned: true},
	{name: "http upload", set: fetching(plain, "/", endless{}, false), site: "fetch", kind: diagnose.NetWrite, protocol: diagnose.HTTP, honours: diagnose.Yes, owned: true, peerState: "not reading"},
	{name: "https upload, reused", set: fetching(overTLS, "/", endless{}, true), site: "fetch", kind: diagnose.NetWrite, protocol: diagnose.HTTP, owned: true},
	{name: "http2 headers", set: fetching(overHTTP2, "/", nil, true), site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP2, what: "headers", honours: diagnose.Yes},
	{name: "http2 body", set: fetching(overHTTP2, "/short", nil, false), site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP2, what: "rest of", honours: diagnose.Yes},
	{name: "http2 upload", set: fetching(overHTTP2, "/", endless{}, false), site: "fetch", kind: diagnose.NetWrite, protocol: diagnose.HTTP2, honours: diagnose.Yes},
	{
		name: "http2 headers among two servers", site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP2,
		set: func(s *scene) (call, string) {
			other := s.site(overHTTP2)
			fetch(context.Background(), other.client, other.url+"/ok", nil)
			return fetching(overHTTP2, "/", nil, false)(s)
		},
	},
	{
		name: "http2 stream among two servers", site: "followStream", kind: diagnose.NetRead, protocol: diagnose.HTTP2, what: "more of", likely: true,
		set: func(s *scene) (call, string) {
			other, site := s.site(overHTTP2), s.site(overHTTP2)
			fetch(context.Background(), other.client, other.url+"/ok", nil)
			time.Sleep(600 * time.Millisecond) // so that this connection is plainly older than the run
			return func(ctx context.Context) { followStream(ctx, site) }, site.addr
		},
	},
	{
		name: "http stream", site: "followStream", kind: diagnose.NetRead, protocol: diagnose.HTTP, what: "streamed", honours: diagnose.Yes, owned: true,
		set: func(s *scene) (call, string) {
			site := s.site(plain)
			return func(ctx context.Context) { followStream(ctx, site) }, site.addr
		},
	},
	{
		name: "http through wrappers", site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP, owned: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			client := s.client(&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
				return &countingConn{s.dial(addr)}, nil
			}})
			client.Transport = &signingTransport{client.Transport}
			return func(ctx context.Context) { fetch(ctx, client, "http://"+addr, nil) }, addr
		},
	},
	{
		name: "http request body that yields nothing", site: "fetch", kind: diagnose.ChanReceive, protocol: diagnose.HTTP, what: "own Body",
		set: func(s *scene) (call, string) {
			site := s.site(plain)
			r, w := io.Pipe()
			s.closing(w)
			return func(ctx context.Context) { fetch(ctx, site.client, site.url, r) }, ""
		},
	},
	{
		name: "http2 request body that comes slowly", site: "fetch", kind: diagnose.Sleep, protocol: diagnose.HTTP2, what: "own Body",
		set: func(s *scene) (call, string) {
			site := s.site(overHTTP2)
			return func(ctx context.Context) { fetch(ctx, site.client, site.url, trickle{}) }, ""
		},
	},
	{
		name: "http2 request body from a pipe", site: "fetch", kind: diagnose.FileIO, protocol: diagnose.HTTP2, what: "own Body",
		set: func(s *scene) (call, string) {
			site := s.site(overHTTP2)
			r, w, _ := os.Pipe()
			s.closing(w)
			return func(ctx context.Context) { fetch(ctx, site.client, site.url, r) }, ""
		},
	},
	{
		name: "http request body that is being computed", site: "fetch", kind: diagnose.Busy, protocol: diagnose.HTTP, what: "own Body",
		set: func(s *scene) (call, string) {
			site, body := s.site(plain), &computed{}
			s.after(func() { body.done.Store(true) })
			return func(ctx context.Context) { fetch(ctx, site.client, site.url, body) }, ""
		},
	},
	{
		name: "http dial", site: "fetch", kind: diagnose.NetDial, protocol: diagnose.HTTP, honours: diagnose.Yes,
		set: func(s *scene) (call, string) {
			addr, client := s.unanswering(), s.client(&http.Transport{})
			return func(ctx context.Context) { fetch(ctx, client, "http://"+addr, nil) }, addr
		},
	},
	{
		name: "http lookup", site: "fetch", kind: diagnose.DNS, protocol: diagnose.HTTP, honours: diagnose.Yes,
		set: func(s *scene) (call, string) {
			client := s.client(&http.Transport{DialContext: s.dialer(&net.Dialer{Resolver: s.silentResolver()})})
			return func(ctx context.Context) { fetch(ctx, client, "http://b.test.", nil) }, ""
		},
	},
	{
		name: "https handshake", site: "fetch", kind: diagnose.NetRead, protocol: diagnose.TLS, honours: diagnose.Yes, owned: true,
		set: func(s *scene) (call, string) {
			addr, client := s.silent(), s.client(&http.Transport{})
			return func(ctx context.Context) { fetch(ctx, client, "https://"+addr, nil) }, addr
		},
	},
	{
		name: "https handshake after an abandoned dial to another server", site: "fetch", kind: diagnose.NetRead, protocol: diagnose.TLS, profileSaysLess: true,
		set: func(s *scene) (call, string) {
			first, second, client := s.unanswering(), s.silent(), s.client(&http.Transport{})
			return func(ctx context.Context) {
				brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
				defer cancel()
				fetch(brief, client, "http://"+first, nil)
				fetch(ctx, client, "https://"+second, nil)
			}, ""
		},
	},
	{
		name: "proxy", site: "fetch", kind: diagnose.NetRead, protocol: diagnose.HTTP, what: "proxy", honours: diagnose.Yes, owned: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			client := s.client(&http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: addr})})
			return func(ctx context.Context) { fetch(ctx, client, "https://c.test", nil) }, addr
		},
	},
	{
		name: "http limit, leaked", site: "fetch", kind: diagnose.PoolWait, protocol: diagnose.HTTP, honours: diagnose.Yes, evidence: "looks like a leak",
		set: func(s *scene) (call, string) {
			site := s.site(plain)
			site.transport.MaxConnsPerHost = 1
			holdConnection(s, site)
			return func(ctx context.Context) { fetch(ctx, site.client, site.url+"/ok", nil) }, ""
		},
	},
	{
		name: "http limit behind a dial", site: "fetch", kind: diagnose.PoolWait, protocol: diagnose.HTTP, root: diagnose.NetDial, rootSite: "fetch",
		set: func(s *scene) (call, string) {
			addr, dial, dialling := s.unanswering(), s.dialer(&net.Dialer{}), make(chan struct{}, 2)
			client := s.client(&http.Transport{MaxConnsPerHost: 1, DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
				dialling <- struct{}{}
				return dial(ctx, network, addr)
			}})
			s.start("first", func(ctx context.Context) { fetch(ctx, client, "http://"+addr, nil) })
			<-dialling
			return func(ctx context.Context) { fetch(ctx, client, "http://"+addr, nil) }, addr
		},
	},
	{
		name: "http2 stream limit", site: "fetch", kind: diagnose.PoolWait, protocol: diagnose.HTTP2, root: diagnose.NetRead, rootSite: "drain", honours: diagnose.Yes, likely: true,
		set: func(s *scene) (call, string) {
			site := s.site(overHTTP2, func(server *http.Server) { server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 1} })
			site.transport.HTTP2 = &http.HTTP2Config{StrictMaxConcurrentRequests: true}
			awaitSlowAnswer(s, site)
			return func(ctx context.Context) { fetch(ctx, site.client, site.url+"/ok", nil) }, site.addr
		},
	},
	{
		name: "http limit, held", site: "fetch", kind: diagnose.PoolWait, protocol: diagnose.HTTP, root: diagnose.NetRead, rootSite: "drain", likely: true,
		set: func(s *scene) (call, string) {
			site := s.site(plain)
			site.transport.MaxConnsPerHost = 1
			awaitSlowAnswer(s, site)
			return func(ctx context.Context) { fetch(ctx, site.client, site.url+"/ok", nil) }, site.addr
		},
	},
}
