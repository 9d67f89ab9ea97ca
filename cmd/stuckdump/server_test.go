package main

import (
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

const secret = "s3cret"

// recorded answers as pprof does, from a case of the corpus.
func recorded(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/debug/pprof/goroutine":
			http.NotFound(w, r)
		case r.FormValue("debug") == "2":
			http.ServeFile(w, r, testdata+"/corpus/"+name+"/debug2.txt")
		default:
			http.ServeFile(w, r, testdata+"/corpus/"+name+"/profile.pb.gz")
		}
	}
}

var hung = recorded("http1-headers")

func silent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func repeat(w io.Writer, text string, between func()) {
	for err := error(nil); err == nil; between() {
		_, err = io.WriteString(w, text)
	}
}

var servers = map[string]http.HandlerFunc{
	"hung":    hung,
	"tls":     hung,
	"mtls":    hung,
	"closed":  hung,
	"healthy": recorded("healthy-db-pools"),
	"empty":   http.NotFound,
	"silent":  silent,
	"files":   http.FileServer(http.Dir(testdata)).ServeHTTP,
	"login": func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, testdata+"/forms/refuse/login-page.html")
	},
	"auth": func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password == secret, r.FormValue("token") == secret, r.Header.Get("Authorization") == "Bearer "+secret:
			hung(w, r)
		case r.Header.Get("Authorization") == "":
			http.Error(w, r.URL.String(), http.StatusUnauthorized)
		default:
			http.Error(w, r.Header.Get("Authorization"), http.StatusForbidden)
		}
	},
	"hung-catch-all": func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/debug/pprof/") {
			hung(w, r)
		} else {
			silent(w, r)
		}
	},
	"silent-dump": func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("debug") == "2" {
			silent(w, r)
		} else {
			hung(w, r)
		}
	},
	"dripping": func(w http.ResponseWriter, _ *http.Request) {
		repeat(w, "goroutine 1 [select]:\nmain.main()\n\t/app/main.go:9 +0x1\n\n", func() {
			w.(http.Flusher).Flush()
			time.Sleep(10 * time.Millisecond)
		})
	},
	"endless": func(w http.ResponseWriter, _ *http.Request) {
		repeat(w, strings.Repeat("nothing to see here, ", 1000)+"\n", func() {})
	},
	"bomb": func(w http.ResponseWriter, _ *http.Request) {
		var member strings.Builder
		zipper := gzip.NewWriter(&member)
		_, _ = zipper.Write(make([]byte, 1<<20))
		zipper.Close()
		repeat(w, member.String(), func() {})
	},
}

// serve KIND... starts each of servers on loopback, and sets a variable of that name to its host:port.
// A TLS server leaves cert.pem and key.pem, which serve as its authority and as a client's pair.
func serveCmd(ts *testscript.TestScript, _ bool, kinds []string) {
	for _, kind := range kinds {
		server := httptest.NewUnstartedServer(servers[kind])
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		ts.Defer(server.Close)
		ts.Setenv(strings.ToUpper(strings.ReplaceAll(kind, "-", "_")), server.Listener.Addr().String())
		switch kind {
		case "closed":
			ts.Setenv("CLOSED", closedPort(ts))
		case "mtls":
			server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
			fallthrough
		case "tls":
			server.StartTLS()
			key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
			ts.Check(err)
			ts.Check(os.WriteFile(ts.MkAbs("key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
			ts.Check(os.WriteFile(ts.MkAbs("cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
		default:
			server.Start()
		}
	}
}

// closedPort is the near end of a connection: nothing listens there, and no other test can start to.
func closedPort(ts *testscript.TestScript) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	conn, err := net.Dial("tcp", listener.Addr().String())
	ts.Check(err)
	ts.Defer(func() {
		conn.Close()
		listener.Close()
	})
	return conn.LocalAddr().String()
}
