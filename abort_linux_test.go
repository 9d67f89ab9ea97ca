package stuckdump_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

var (
	aborting = watchdog.Spec{Deadline: deadline, Abort: true, Grace: 50 * time.Millisecond}
	// roomy allows the full dump that an abort needs, however slow the test's build is.
	roomy = watchdog.Config{PauseBudget: 10 * time.Second}
)

// many is n, or a tenth of it in a short test.
func many(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

func getWithoutContext(client *http.Client, url string) work {
	return func(context.Context) error { return syncInvoices(context.Background(), client, url) }
}

// warmUp leaves the client with n idle connections to a server that then goes silent.
func warmUp(t *testing.T, client *http.Client, n int) *httptest.Server {
	var arrived sync.WaitGroup
	arrived.Add(n)
	var served atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if int(served.Add(1)) > n {
			<-r.Context().Done()
			return
		}
		arrived.Done()
		arrived.Wait()
	}))
	t.Cleanup(server.Close)
	var requests sync.WaitGroup
	for range n {
		requests.Go(func() { _ = syncInvoices(t.Context(), client, server.URL) })
	}
	requests.Wait()
	return server
}

// A muteDatabase is a driver's connector and its connection. Only what Ping needs is there.
type muteDatabase struct {
	driver.Connector
	driver.Conn
	addr   string
	socket net.Conn
}

func (d muteDatabase) Connect(context.Context) (driver.Conn, error) {
	socket, err := net.Dial("tcp", d.addr)
	return muteDatabase{socket: socket}, err
}

func (d muteDatabase) Ping(context.Context) error {
	_, err := d.socket.Read(make([]byte, 1))
	return err
}

func (d muteDatabase) Close() error {
	if d.socket == nil {
		return nil
	}
	return d.socket.Close()
}

func TestAbortFreesWhatCancelCannot(t *testing.T) {
	for name, setUp := range map[string]func(*testing.T) (peer string, hang work){
		"read": func(t *testing.T) (string, work) {
			addr := listen(t)
			return addr, func(context.Context) error { return withConn(addr, readReply) }
		},
		"write": func(t *testing.T) (string, work) {
			addr, payload := listen(t), make([]byte, 64<<20)
			return addr, func(context.Context) error {
				return withConn(addr, func(conn net.Conn) error { _, err := conn.Write(payload); return err })
			}
		},
		"database driver with value receivers": func(t *testing.T) (string, work) {
			addr := listen(t)
			db := sql.OpenDB(muteDatabase{addr: addr})
			t.Cleanup(func() { db.Close() })
			return addr, func(context.Context) error { return db.Ping() }
		},
		"child": func(t *testing.T) (string, work) {
			addr := listen(t)
			return addr, func(context.Context) (err error) {
				var children sync.WaitGroup
				children.Go(func() { err = withConn(addr, readReply) })
				children.Wait()
				return err
			}
		},
		"http": func(t *testing.T) (string, work) {
			upstream := newUpstream(t)
			return upstream.Addr, getWithoutContext(newClient(t), upstream.URL)
		},
		"http resent on many idle connections": func(t *testing.T) (string, work) {
			client := newClient(t)
			server := warmUp(t, client, many(50))
			return server.Listener.Addr().String(), getWithoutContext(client, server.URL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			wd, events := watchtest.NewWith(t, roomy)
			peer, hang := setUp(t)
			if err := wd.Job("sync", aborting).Run(t.Context(), hang); !errors.Is(err, watchdog.ErrStuck) || errors.Is(err, io.EOF) {
				t.Errorf("error = %v", err)
			}
			events.AwaitCount(report.Ended, 1)
			if aborted := events.AwaitCount(report.Aborted, 1); aborted.Action != "reset" || aborted.Finding.Peer != peer || events.Count(report.GaveUp) > 0 {
				t.Errorf("want a reset of %s, got:\n%v", peer, events.All())
			}
		})
	}
}

func TestAbortSaysWhyItCannotAct(t *testing.T) {
	shared := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	shared.EnableHTTP2 = true
	shared.StartTLS()
	defer shared.Close()
	for why, config := range map[string]watchdog.Config{"other calls": roomy, "PauseBudget": {PauseBudget: -1}} {
		wd, events := watchtest.NewWith(t, config)
		var run sync.WaitGroup
		run.Go(func() { _ = wd.Job("sync", aborting).Run(t.Context(), getWithoutContext(shared.Client(), shared.URL)) })
		events.AwaitCount(report.GaveUp, 1)
		if aborted := events.AwaitCount(report.Aborted, 1); aborted.Action != "" || !strings.Contains(aborted.Summary, why) {
			t.Errorf("want no reset and the word %q, got:\n%v", why, aborted)
		}
		shared.CloseClientConnections()
		run.Wait()
	}
}

// A lazyClient's one worker is started by whoever gets there first, and serves everyone.
type lazyClient struct {
	requests chan lazyRequest
	busy     chan struct{}
}

type lazyRequest struct {
	conn  net.Conn
	reply chan error
}

func (c lazyClient) serve() {
	for request := range c.requests {
		c.busy <- struct{}{}
		request.reply <- readReply(request.conn)
	}
}

func (c lazyClient) send(conn net.Conn) chan error {
	reply := make(chan error, 1)
	c.requests <- lazyRequest{conn, reply}
	return reply
}

// A batch makes one call for all who have joined it, and then answers each.
type batch struct {
	conn    net.Conn
	joined  chan chan error
	started chan struct{}
	inline  bool
}

func (b *batch) flush() {
	replies := make([]chan error, 0, cap(b.joined))
	for range cap(b.joined) {
		replies = append(replies, <-b.joined)
	}
	err := readReply(b.conn)
	for _, reply := range replies {
		reply <- err
	}
}

func (b *batch) join(leads bool) error {
	reply := make(chan error, 1)
	b.joined <- reply
	if leads {
		close(b.started)
		if b.inline {
			b.flush()
		} else {
			go b.flush()
		}
	}
	return <-reply
}

// A refresh is made by one caller, while the others wait on a Cond.
type refresh struct {
	changed sync.Cond
	done    bool
}

func (r *refresh) get(conn net.Conn) (err error) {
	if conn != nil {
		err = readReply(conn)
		r.changed.L.Lock()
		r.done = true
		r.changed.L.Unlock()
		r.changed.Broadcast()
	}
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	for !r.done {
		r.changed.Wait()
	}
	return err
}

func TestAbortSparesAConnectionThatAGoroutineOutsideAnyRunNeeds(t *testing.T) {
	behindWorker := func(queue int) func(*testing.T, net.Conn) (run, bystander func() error) {
		return func(t *testing.T, conn net.Conn) (run, bystander func() error) {
			c := lazyClient{make(chan lazyRequest, queue), make(chan struct{}, 2)}
			t.Cleanup(func() { close(c.requests) })
			return func() error { go c.serve(); <-c.busy; return <-c.send(conn) }, func() error { return <-c.send(conn) }
		}
	}
	inBatch := func(inline bool) func(*testing.T, net.Conn) (run, bystander func() error) {
		return func(_ *testing.T, conn net.Conn) (run, bystander func() error) {
			b := &batch{conn, make(chan chan error, 2), make(chan struct{}), inline}
			return func() error { return b.join(true) }, func() error { <-b.started; return b.join(false) }
		}
	}
	for name, setUp := range map[string]func(*testing.T, net.Conn) (run, bystander func() error){
		"a batch that the run sends":       inBatch(true),
		"a batch that its goroutine sends": inBatch(false),
		"a refresh that the run makes": func(_ *testing.T, conn net.Conn) (run, bystander func() error) {
			r := &refresh{changed: sync.Cond{L: new(sync.Mutex)}}
			return func() error { return r.get(conn) }, func() error { return r.get(nil) }
		},
		"its turn to read": func(_ *testing.T, conn net.Conn) (run, bystander func() error) {
			return func() error { return readReply(conn) }, func() error { time.Sleep(deadline / 4); return readReply(conn) }
		},
		"a worker with a queue":  behindWorker(4),
		"a worker with no queue": behindWorker(0),
	} {
		t.Run(name, func(t *testing.T) {
			wd, events := watchtest.NewWith(t, roomy)
			conn, err := net.Dial("tcp", listen(t))
			if err != nil {
				t.Fatal(err)
			}
			run, bystander := setUp(t, conn)
			var all sync.WaitGroup
			defer all.Wait()
			defer conn.Close()
			all.Go(func() { _ = bystander() })
			all.Go(func() { _ = wd.Job("sync", aborting).Run(t.Context(), func(context.Context) error { return run() }) })
			if aborted := events.AwaitCount(report.Aborted, 1); aborted.Action != "" {
				t.Errorf("want no reset, got:\n%v", aborted)
			}
		})
	}
}

func TestAbortSparesABodyThatTwoGoroutinesRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	for name, delays := range map[string]struct{ run, bystander time.Duration }{"run first": {0, deadline / 4}, "run second": {deadline / 4, 0}} {
		t.Run(name, func(t *testing.T) {
			wd, events := watchtest.NewWith(t, roomy)
			response, err := newClient(t).Get(server.URL) //nolint:bodyclose // it is closed below, once its readers have started
			if err != nil {
				t.Fatal(err)
			}
			readAfter := func(delay time.Duration) error {
				time.Sleep(delay)
				_, err := io.ReadAll(response.Body)
				return err
			}
			var all sync.WaitGroup
			defer all.Wait()
			defer response.Body.Close()
			all.Go(func() { _ = readAfter(delays.bystander) })
			all.Go(func() {
				_ = wd.Job("sync", aborting).Run(t.Context(), func(context.Context) error { return readAfter(delays.run) })
			})
			if aborted := events.AwaitCount(report.Aborted, 1); aborted.Action != "" {
				t.Errorf("want no reset, got:\n%v", aborted)
			}
		})
	}
}

func TestAbortGivesUpOnAJobThatDialsAgainForEver(t *testing.T) {
	wd, events := watchtest.NewWith(t, roomy)
	upstream := newUpstream(t)
	hang := getWithoutContext(newClient(t), upstream.URL)
	var run sync.WaitGroup
	run.Go(func() {
		_ = wd.Job("sync", aborting).Run(t.Context(), func(ctx context.Context) error {
			for hang(ctx) != nil && events.Count(report.GaveUp) == 0 {
				continue
			}
			return nil
		})
	})
	events.AwaitCount(report.GaveUp, 1)
	upstream.Close()
	run.Wait()
}

func TestAbortsHarmNoHealthyConnection(t *testing.T) {
	// The healthy runs are of the same job, talk to the same server and block in the same call.
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		}
		time.Sleep(deadline)
	}))
	t.Cleanup(server.Close)
	wd, events := watchtest.NewWith(t, roomy)
	job := wd.Job("sync", watchdog.Spec{Deadline: time.Hour, Abort: true, Grace: aborting.Grace})
	fresh := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

	var stop atomic.Bool
	var healthy, hung sync.WaitGroup
	t.Cleanup(func() { stop.Store(true); healthy.Wait(); server.CloseClientConnections() })
	var served atomic.Int64
	for range many(200) {
		healthy.Go(func() {
			for !stop.Load() {
				if err := job.Run(t.Context(), getWithoutContext(fresh, server.URL)); err != nil {
					t.Errorf("a healthy connection was harmed: %v", err)
				}
				served.Add(1)
			}
		})
	}
	const lanes, rounds = 4, 3
	for range lanes {
		hung.Go(func() {
			for range rounds {
				_ = job.RunAs(t.Context(), watchdog.Spec{Deadline: 2 * deadline, Abort: true, Grace: aborting.Grace}, getWithoutContext(fresh, server.URL+"/hang"))
			}
		})
	}
	events.AwaitCount(report.Ended, lanes*rounds)
	hung.Wait()
	t.Logf("%d aborts beside %d healthy connections", events.Count(report.Aborted), served.Load())
}
