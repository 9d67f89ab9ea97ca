//nolint:errcheck // these calls are made to hang, and fail when the test ends
package diagnosis_test

import (
	"bufio"
	"context"
	"database/sql"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

type order struct {
	place func()
	done  chan bool
}

// A desk has standing workers, which were there before any run.
type desk struct{ orders chan order }

func (s *scene) desk(workers, room int) *desk {
	d := &desk{make(chan order, room)}
	for range workers {
		s.runs.Go(func() { d.work(s.over) })
	}
	return d
}

func (d *desk) work(over chan struct{}) {
	for {
		select {
		case o := <-d.orders:
			o.place()
			o.done <- true
		case <-over:
			return
		}
	}
}

func (d *desk) submit(place func(), over chan struct{}) {
	o := order{place, make(chan bool, 1)}
	select {
	case d.orders <- o:
	case <-over:
	}
	select {
	case <-o.done:
	case <-over:
	}
}

// occupy gives a worker an order that hangs.
func (s *scene) occupy(d *desk, hang func()) {
	s.inside(func(place func()) { d.submit(place, s.over) }, hang)
}

func (s *scene) decoy() func() {
	c := s.dial(s.silent())
	return func() { readReply(c) }
}

var channelReadings = []reading{
	{
		name: "the worker that took the order", chain: "channel askSupplier",
		set: func(s *scene) (call, string) {
			d := s.desk(4, 0)
			s.occupy(d, s.decoy())
			ask, peer := s.asking()
			return func(context.Context) { d.submit(ask, s.over) }, peer
		},
	},
	{
		name: "a worker with the run's context", chain: "channel fetch", context: "yes", owned: true,
		set: func(s *scene) (call, string) {
			d, site := s.desk(4, 0), s.site(plain)
			s.occupy(d, s.decoy())
			return func(ctx context.Context) { d.submit(func() { fetch(ctx, site.client, site.url, nil) }, s.over) }, site.addr
		},
	},
	{
		name: "an order in the queue", chain: "channel askSupplier",
		set: func(s *scene) (call, string) {
			d := s.desk(1, 4)
			ask, peer := s.asking()
			s.occupy(s.desk(1, 4), s.decoy())
			s.occupy(d, ask)
			return func(context.Context) { d.submit(func() {}, s.over) }, peer
		},
	},
	{
		name: "the consumer of a full queue", chain: "channel askSupplier", cause: "full, with 1 of 1",
		set: func(s *scene) (call, string) {
			queue, decoy := make(chan int, 1), s.decoy()
			ask, peer := s.asking()
			queue <- 0
			s.runs.Go(func() { decoy(); queue <- 1 })
			s.runs.Go(func() { ask(); <-queue; <-queue })
			return func(context.Context) { produce(queue) }, peer
		},
	},
	{
		name: "the child that owes a Done", chain: "waitgroup askSupplier", cause: "counter is 1", owned: true,
		set: func(s *scene) (call, string) {
			site, decoy := s.site(plain), s.decoy()
			ask, peer := s.asking()
			return func(ctx context.Context) {
				var group, other sync.WaitGroup
				defer other.Wait()
				other.Go(func() { fetch(ctx, site.client, site.url, nil) })
				group.Add(1)
				go func() { group.Done(); decoy() }()
				group.Go(ask)
				group.Wait()
			}, peer
		},
	},
	{
		name: "a service from before the run", chain: "waitgroup askSupplier",
		set: func(s *scene) (call, string) {
			services := new(sync.WaitGroup)
			ask, peer := s.asking()
			services.Go(ask)
			return func(context.Context) { services.Wait() }, peer
		},
	},
	{
		name: "the holder of a channel's place", chain: "channel askSupplier", cause: "full, with 1 of 1",
		set: func(s *scene) (call, string) {
			places, others := make(chan int, 1), make(chan int, 1)
			ask, peer := s.asking()
			s.inside(func(held func()) { limited(others, held) }, s.decoy())
			s.inside(func(held func()) { limited(places, held) }, ask)
			return func(context.Context) { limited(places, func() {}) }, peer
		},
	},
	{
		name: "a group, a worker and a lock", chain: "waitgroup submit, channel restock, lock askSupplier",
		set: func(s *scene) (call, string) {
			b, d := s.shelves(), s.desk(2, 0)
			ask, peer := s.asking()
			s.inside(b.restock, ask)
			return func(context.Context) { gather(func() { d.submit(func() { b.restock(func() {}) }, s.over) }) }, peer
		},
	},
	{
		name: "the holder of a pool's connection", chain: "pool askSupplier", cause: "1 of 1 connections",
		set: func(s *scene) (call, string) {
			ask, peer := s.asking()
			holding := func(db *sql.DB) func(func()) {
				db.SetMaxOpenConns(1)
				return func(held func()) {
					conn := must(db.Conn(context.Background()))
					defer conn.Close()
					held()
				}
			}
			db := s.database(s.silent())
			s.inside(holding(s.database(s.silent())), s.decoy())
			s.inside(holding(db), ask)
			return func(ctx context.Context) { db.Conn(ctx) }, peer
		},
	},
	{
		name: "a stalled write on the same HTTP/2 connection", chain: "connection upload",
		set: func(s *scene) (call, string) {
			peer := s.serve(func(c net.Conn) {
				const widest = "\x7f\x00\x00\x00"
				io.WriteString(c, "\x00\x00\x06\x04\x00\x00\x00\x00\x00"+"\x00\x04"+widest) // SETTINGS
				io.WriteString(c, "\x00\x00\x04\x08\x00\x00\x00\x00\x00"+widest)            // WINDOW_UPDATE
			})
			transport := &http.Transport{Protocols: new(http.Protocols)}
			transport.Protocols.SetUnencryptedHTTP2(true)
			client := s.client(transport)
			s.runs.Go(func() { upload(client, "http://"+peer) })
			eventually(s.T, func() string {
				if !strings.Contains(list(process(dumpOf(s.T, "traceback")).Findings), "has closed its window") {
					return "the upload has not stalled"
				}
				return ""
			})
			return func(ctx context.Context) { fetch(ctx, client, "http://"+peer, nil) }, peer
		},
	},
}

func upload(client *http.Client, url string) {
	if resp, err := client.Post(url, "", endless{}); err == nil {
		resp.Body.Close()
	}
}

func request(w wire, path string, do func(ctx context.Context, client *http.Client, url string)) func(*scene) (call, string) {
	return func(s *scene) (call, string) {
		site := s.site(w)
		site.transport.TLSClientConfig = anyCertificate.Clone()
		url := strings.Replace(site.url, "127.0.0.1", "localhost", 1) + path
		return func(ctx context.Context) { do(ctx, site.client, url) }, site.addr
	}
}

func withContext(ctx context.Context, client *http.Client, url string) { fetch(ctx, client, url, nil) }

func dropContext(_ context.Context, client *http.Client, url string) {
	fetch(context.Background(), client, url, nil)
}

func withClientTimeout(ctx context.Context, client *http.Client, url string) {
	fetch(ctx, &http.Client{Transport: client.Transport, Timeout: time.Hour}, url, nil)
}

var callReadings = []reading{
	{name: "a request with the context", set: request(plain, "", withContext), context: "yes", timeout: "no", peerName: "localhost", owned: true},
	{name: "a request without it", set: request(overTLS, "", dropContext), context: "no", timeout: "no", peerName: "localhost", owned: true},
	{name: "a body without it", set: request(plain, "/short", dropContext), context: "no", timeout: "no", peerName: "localhost", owned: true},
	{name: "an HTTP/2 body with it", set: request(overHTTP2, "/short", withContext), context: "yes", timeout: "no", peerName: "localhost"},
	{name: "a client's timeout", set: request(plain, "", withClientTimeout), context: "yes", timeout: "yes", owned: true},
	{name: "a client's timeout, in the body", set: request(plain, "/short", withClientTimeout), context: "yes", timeout: "yes", owned: true},
	{
		name: "a header timeout, in the body", timeout: "no", owned: true,
		set: request(plain, "/short", func(ctx context.Context, client *http.Client, url string) {
			client.Transport.(*http.Transport).ResponseHeaderTimeout = time.Hour
			fetch(ctx, client, url, nil)
		}),
	},
	{
		name: "a connection that has been idle", context: "yes", timeout: "no", owned: true,
		set: func(s *scene) (call, string) {
			peer := s.serve(func(c net.Conn) {
				must(http.ReadRequest(bufio.NewReader(c)))
				c.Write([]byte("HTTP/1.1 204 No Content\r\n\r\n"))
			})
			client := s.client(&http.Transport{IdleConnTimeout: time.Hour})
			fetch(s.Context(), client, "http://"+peer, nil)
			return func(ctx context.Context) { fetch(ctx, client, "http://"+peer, nil) }, peer
		},
	},
	{
		name: "a context that an AfterFunc cancels", context: "unknown", timeout: "unknown", owned: true,
		set: request(plain, "", func(ctx context.Context, client *http.Client, url string) {
			own, cancel := context.WithCancel(context.Background())
			defer context.AfterFunc(ctx, cancel)()
			fetch(own, client, url, nil)
		}),
	},
	{
		name: "a context that nothing cancels", context: "no", timeout: "no", owned: true,
		set: request(plain, "", func(_ context.Context, client *http.Client, url string) {
			own, cancel := context.WithCancel(context.Background())
			defer cancel()
			fetch(own, client, url, nil)
		}),
	},
	{
		name: "a read whose connection a child closes on time", timeout: "unknown", owned: true,
		set: func(s *scene) (call, string) {
			peer := s.silent()
			c := s.dial(peer)
			return func(context.Context) {
				go func() {
					select {
					case <-time.After(time.Hour):
						c.Close()
					case <-s.over:
					}
				}()
				askSupplier(c)
			}, peer
		},
	},
	{
		name: "a group of which one call has no limit", chain: "waitgroup fetch", context: "no", timeout: "no", owned: true, several: true,
		set: func(s *scene) (call, string) {
			peer, client := s.silent(), s.client(&http.Transport{})
			return func(ctx context.Context) {
				ctx, cancel := context.WithTimeout(ctx, time.Hour)
				defer cancel()
				var group sync.WaitGroup
				for _, ctx := range []context.Context{ctx, ctx, context.Background(), ctx, ctx} {
					group.Go(func() { fetch(ctx, client, "http://"+peer, nil) })
				}
				group.Wait()
			}, peer
		},
	},
	{
		name: "a group with a limited request and a bare read", chain: "waitgroup fetch", context: "unknown", timeout: "unknown", owned: true, several: true,
		set: func(s *scene) (call, string) {
			ask, peer := s.asking()
			client := s.client(&http.Transport{ResponseHeaderTimeout: time.Hour})
			return func(ctx context.Context) {
				var group sync.WaitGroup
				group.Go(func() { fetch(ctx, client, "http://"+peer, nil) })
				group.Go(ask)
				group.Wait()
			}, peer
		},
	},
	{
		name: "a handshake's timeout", timeout: "yes", fix: "shorten Transport.TLSHandshakeTimeout", owned: true,
		set: func(s *scene) (call, string) {
			peer := s.silent()
			client := s.client(&http.Transport{TLSHandshakeTimeout: time.Hour})
			return func(ctx context.Context) { fetch(ctx, client, "https://"+peer, nil) }, peer
		},
	},
	{
		name: "a read with a deadline", timeout: "yes", owned: true,
		set: func(s *scene) (call, string) {
			peer := s.silent()
			c := s.dial(peer)
			c.SetReadDeadline(time.Now().Add(time.Hour))
			return func(context.Context) { askSupplier(c) }, peer
		},
	},
	{
		name: "a read with a deadline for writes", timeout: "no", owned: true,
		set: func(s *scene) (call, string) {
			peer := s.silent()
			c := s.dial(peer)
			c.SetWriteDeadline(time.Now().Add(time.Hour))
			return func(context.Context) { askSupplier(c) }, peer
		},
	},
	{
		name: "a select with a timer and no context", context: "no", timeout: "yes",
		set: func(s *scene) (call, string) {
			return func(context.Context) {
				select {
				case <-s.over:
				case <-time.After(time.Hour):
				}
			}, ""
		},
	},
}
