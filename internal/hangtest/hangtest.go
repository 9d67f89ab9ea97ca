// Package hangtest gives the examples and tests a real peer to hang on. It imports only the standard library.
package hangtest

import (
	"fmt"
	"net"
	"net/http"
	"sync"
)

// An Upstream is an HTTP server on loopback that can be told to stop answering.
// To a client of any other protocol it is a peer that accepts and says nothing.
type Upstream struct {
	// Addr is its host:port, and URL the same with a scheme.
	Addr, URL string

	server *http.Server
	mu     sync.Mutex
	silent bool
}

// NewSilent starts an upstream that reads requests and never answers them.
// Like httptest.NewServer, it panics if it cannot listen.
func NewSilent() *Upstream {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("hangtest: listening on loopback: %v", err))
	}
	u := &Upstream{Addr: listener.Addr().String(), silent: true}
	u.URL = "http://" + u.Addr
	u.server = &http.Server{Handler: http.HandlerFunc(u.serve)}
	go u.server.Serve(listener) //nolint:errcheck // it returns only when closed
	return u
}

func (u *Upstream) serve(w http.ResponseWriter, r *http.Request) {
	u.mu.Lock()
	silent := u.silent
	u.mu.Unlock()
	if silent {
		<-r.Context().Done()
		panic(http.ErrAbortHandler) // returning would answer
	}
	fmt.Fprintln(w, "ok")
}

// SetSilent says whether new requests hang. Those that already do stay hung.
func (u *Upstream) SetSilent(silent bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.silent = silent
}

// Close stops the server and closes its connections, which frees every client.
func (u *Upstream) Close() { _ = u.server.Close() }
