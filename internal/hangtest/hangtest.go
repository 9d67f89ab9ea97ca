// Package hangtest gives tests a real peer to hang on. It imports only the standard library.
package hangtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// An Upstream is an HTTP server on loopback that can be told to stop answering.
// To a client of any other protocol it is a peer that accepts and says nothing.
type Upstream struct {
	// Addr is its host:port, and URL the same with a scheme.
	Addr, URL string

	server    *httptest.Server
	answering atomic.Bool
}

// NewSilent starts an upstream that reads requests and never answers them.
func NewSilent() *Upstream {
	u := &Upstream{}
	u.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !u.answering.Load() {
			<-r.Context().Done()
			panic(http.ErrAbortHandler) // returning would answer
		}
		fmt.Fprintln(w, "ok")
	}))
	u.Addr, u.URL = u.server.Listener.Addr().String(), u.server.URL
	return u
}

// SetSilent says whether new requests hang. Those that already do stay hung.
func (u *Upstream) SetSilent(silent bool) { u.answering.Store(!silent) }

// Close stops the server and closes its connections, which frees every client.
func (u *Upstream) Close() { _ = u.server.Config.Close() }
