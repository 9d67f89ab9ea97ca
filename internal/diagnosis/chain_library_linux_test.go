//nolint:errcheck // these calls are made to hang, and fail when the test ends
package diagnosis_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
)

// handling starts a server whose one request is under way in handle, and returns it.
func (s *scene) handling(handle func(*http.Server)) *http.Server {
	server, entered := new(http.Server), make(chan struct{})
	server.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { close(entered); handle(server) })
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	s.closing(server)
	go server.Serve(l)
	io.WriteString(s.dial(l.Addr().String()), "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	<-entered
	return server
}

//go:noinline
func flood(c net.Conn) { c.Write(make([]byte, 64<<20)) }

var libraryReadings = []reading{
	{
		name: "a request whose body is never closed", context: "unknown", fix: "feeds the request's Body close it",
		set: func(s *scene) (call, string) {
			site := s.site(plain)
			body, _ := io.Pipe()
			s.closing(body)
			return func(ctx context.Context) { fetch(ctx, site.client, site.url, body) }, ""
		},
	},
	{
		name: "a write behind another on its socket", chain: "connection flood", fix: "SetWriteDeadline",
		set: func(s *scene) (call, string) {
			other, peer := s.dial(s.silent()), s.silent()
			c := s.dial(peer)
			s.runs.Go(func() { flood(other) })
			s.runs.Go(func() { flood(c) })
			eventually(s.T, func() string {
				if !strings.Contains(list(process(dumpOf(s.T, "traceback")).Findings), peer) {
					return "the first write has not begun"
				}
				return ""
			})
			return func(context.Context) { c.Write([]byte("x")) }, peer
		},
	},
	{
		name: "a group of which only some listen to the context", chain: "waitgroup fetch", context: "unknown", honours: diagnose.NotKnown, owned: true,
		set: func(s *scene) (call, string) {
			site := s.site(plain)
			return func(ctx context.Context) {
				var group sync.WaitGroup
				group.Go(func() { fetch(ctx, site.client, site.url, nil) })
				group.Go(func() { awaitAck(s.over) })
				group.Wait()
			}, site.addr
		},
	},
	{
		name: "a TLS handshake under its dialer's timeout", timeout: "yes", fix: "shorten", owned: true,
		set: func(s *scene) (call, string) {
			peer := s.silent()
			return func(context.Context) { tls.DialWithDialer(&net.Dialer{Timeout: time.Hour}, "tcp", peer, nil) }, peer
		},
	},
	{
		name: "a request with a timeout and another context", context: "no", timeout: "yes", fix: "give the call the job's context", owned: true,
		set: func(s *scene) (call, string) {
			site := s.site(plain)
			other, cancel := context.WithTimeout(context.Background(), time.Hour)
			s.after(cancel)
			return func(context.Context) { fetch(other, site.client, site.url, nil) }, site.addr
		},
	},
	{
		name: "a command's output", fix: "start it with exec.CommandContext and a deadline",
		set: func(s *scene) (call, string) {
			cmd := exec.Command("cat")
			s.closing(must(cmd.StdinPipe()))
			return func(context.Context) { cmd.Output() }, ""
		},
	},
}

// endlessReadings leave goroutines behind, or need a process with no other handlers.
var endlessReadings = []reading{
	{
		name: "a server that shuts down beside another", chain: "handler askSupplier?", context: "no", timeout: "unknown", fix: "or give Shutdown a context with a timeout",
		set: func(s *scene) (call, string) {
			decoy, client := s.silent(), s.client(&http.Transport{})
			s.handling(func(*http.Server) { fetch(context.Background(), client, "http://"+decoy, nil) })
			ask, peer := s.asking()
			server := s.handling(func(*http.Server) { ask() })
			return func(context.Context) { server.Shutdown(context.Background()) }, peer
		},
	},
	{
		name: "a wait for a group before its results are received", chain: "waitgroup deliver, channel collect", neverEnds: true,
		cause: "nothing receives until", fix: "receive while the group is at work",
		set: func(*scene) (call, string) { return func(context.Context) { collect() }, "" },
	},
	{
		name: "a group whose receiver has yet to look up its channel", chain: "waitgroup deliver",
		set: func(s *scene) (call, string) {
			registry, c := new(sync.Map), s.dial(s.silent())
			go func() {
				c.Read(make([]byte, 1))
				results, _ := registry.Load("results")
				consume(results.(chan int))
			}()
			return func(context.Context) {
				group, results := new(sync.WaitGroup), make(chan int)
				registry.Store("results", results)
				group.Go(func() { deliver(results) })
				group.Wait()
				close(results)
			}, ""
		},
	},
	{
		name: "a task that submits to its own pool", cause: "is itself waiting to send on it", fix: "send from another goroutine",
		set: func(*scene) (call, string) {
			tasks := make(chan func(), 1)
			go runTasks(tasks)
			var split func()
			split = func() { submit(tasks, split); submit(tasks, split) }
			return func(context.Context) {
				for {
					submit(tasks, split)
				}
			}, ""
		},
	},
	{
		name: "a semaphore whose place was not given back", cause: "the other end has gone", fix: "give back each place with defer",
		set: func(*scene) (call, string) {
			places := make(chan int, 1)
			places <- 1
			return func(context.Context) {
				for {
					deliver(places)
					consume(places)
				}
			}, ""
		},
	},
	{
		name: "a group whose receiver has left", chain: "waitgroup deliver", cause: "the other end has gone", fix: "keep the receiver going",
		set: func(*scene) (call, string) {
			group, results := new(sync.WaitGroup), make(chan int)
			group.Go(func() { deliver(results) })
			go func() { group.Wait(); close(results) }()
			return func(context.Context) { group.Wait() }, ""
		},
	},
	{
		name: "a wait for workers before their channel is closed", chain: "waitgroup consume, channel dispatch", neverEnds: true, fix: "close the channel before waiting",
		set: func(*scene) (call, string) { return func(context.Context) { dispatch() }, "" },
	},
	{
		name: "a timer that is drained twice", cause: "has fired already", fix: "do not drain a timer after Stop",
		set: func(*scene) (call, string) {
			timer := time.NewTimer(0)
			return func(context.Context) { <-timer.C; timer.Stop(); <-timer.C }, ""
		},
	},
}

//go:noinline
func deliver(results chan int) { results <- 1 }

//go:noinline
func submit(tasks chan func(), task func()) { tasks <- task }

func runTasks(tasks chan func()) {
	for task := range tasks {
		task()
	}
}

//go:noinline
func collect() <-chan int {
	var group sync.WaitGroup
	results := make(chan int)
	for range 3 {
		group.Go(func() { deliver(results) })
	}
	group.Wait()
	close(results)
	return results
}

//go:noinline
func consume(work chan int) { <-work }

//go:noinline
func dispatch() {
	var group sync.WaitGroup
	work := make(chan int)
	group.Go(func() { consume(work) })
	group.Wait()
	close(work)
}
