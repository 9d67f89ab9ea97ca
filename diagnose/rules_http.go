package diagnose

import "slices"

const (
	netHTTP     = "net/http"
	wholeCall   = "set http.Client.Timeout, or build the request with http.NewRequestWithContext and a deadline"
	headersFix  = wholeCall + "; Transport.ResponseHeaderTimeout covers this wait too, while dial, TLS and idle timeouts do not"
	bodyFix     = wholeCall + "; ResponseHeaderTimeout stopped applying when the headers came"
	streamFix   = wholeCall + "; for a stream, cancel that context when it falls silent, since ResponseHeaderTimeout does not cover the body"
	uploadFix   = wholeCall + "; ResponseHeaderTimeout starts only when the whole request is written"
	httpDialFix = wholeCall + ", and give Transport.DialContext a net.Dialer with a Timeout; ResponseHeaderTimeout does not cover the dial"
	httpTLSFix  = "set Transport.TLSHandshakeTimeout, which a Transport of your own lacks, or http.Client.Timeout; the dialer's timeout and ResponseHeaderTimeout do not cover the handshake"
	// Reading a request fails when its deadline passes, but not when a handler's context is cancelled.
	serverReadFix  = "set http.Server.ReadTimeout, or ResponseController.SetReadDeadline in the handler; ReadHeaderTimeout and IdleTimeout do not cover the body"
	serverWriteFix = "set http.Server.WriteTimeout, or ResponseController.SetWriteDeadline before each write; the request's context does not end a write"
)

var (
	http1Body   = frames{"net/http.(*bodyEOFSignal).Read", "net/http.(*bodyEOFSignal).Close"}
	readLoop    = frames{"net/http.(*persistConn).readLoop"}
	writeLoop   = frames{"net/http.(*persistConn).writeLoop"}
	dialForHTTP = frames{"net/http.(*Transport).dialConnFor", http2Package + ".(*dialCall).dial"}
	// readToEnd expect a body to end. io.Copy in general does not: it also relays streams.
	readToEnd = append(frames{"io.ReadAll", "io/ioutil.ReadAll", "bytes.(*Buffer).ReadFrom"}, copyOut...)
	copyOut   = frames{"io.discard.ReadFrom", "os.(*File).ReadFrom"}
	sizedBody = frames{"io.(*LimitedReader).Read"}

	uploading = &rule{kind: NetWrite, what: "sending the HTTP request, which the server is not reading", fix: uploadFix}

	// dialHelpers tell what a request without a connection is waiting for.
	dialHelpers = []helper{
		{
			in: frames{"net/http.(*persistConn).addTLS"}, with: tlsHandshake, on: onSocket, link: started,
			phase: &rule{kind: NetRead, protocol: TLS, what: "waiting for the TLS handshake of an HTTP connection", fix: httpTLSFix, conn: exclusive},
		},
		{
			in: dialForHTTP, with: tlsHandshake, on: onSocket, link: started,
			phase: &rule{kind: NetRead, protocol: TLS, what: "waiting for the TLS handshake of an HTTP connection", conn: exclusive, fix: wholeCall + "; TLSHandshakeTimeout does not cover a TLS dialer of your own"},
		},
		{in: dialForHTTP, with: nameLookup, link: started, phase: &rule{kind: DNS, what: "waiting for the HTTP server's name to resolve", fix: httpDialFix}},
		{
			in: frames{"net/http.(*Transport).dialConn"}, with: frames{"net/http.ReadResponse"}, on: onRead, link: started,
			phase: &rule{kind: NetRead, what: "waiting for the proxy to answer CONNECT", conn: exclusive, fix: wholeCall + "; the dialer's timeout and ResponseHeaderTimeout do not cover the proxy's answer"},
		},
		{
			in: dialForHTTP, on: onRead, link: started,
			phase: &rule{kind: NetRead, what: "waiting for a proxy or a tunnel to answer while the HTTP connection is set up", conn: shared, fix: wholeCall + "; the dialer's timeout and ResponseHeaderTimeout do not cover that answer"},
		},
		{in: frames{"net.(*netFD).connect"}, with: append(frames{"net.(*sysDialer).dialParallel.func1"}, dialForHTTP...), link: started, phase: dialling},
		{in: dialForHTTP, link: started, phase: dialling},
	}
	dialling = &rule{kind: NetDial, what: "waiting for the HTTP server to accept the connection", fix: httpDialFix}
)

// bodySources are the helpers of a request that waits for the source of its body, and not for the
// server. The caller is parked for all of a healthy upload, so its own age says nothing.
func bodySources(writer, copying frames, by link) (helpers []helper) {
	for _, source := range []struct {
		on   park
		kind Kind
	}{
		{onRead, NetRead}, {onChannel | onCond | onCoroutine, ChanReceive}, {onFile, FileIO}, {onSleep, Sleep},
		{onCgo, Cgo}, {onCPU, Busy}, // not a lock, which may be that of a connection that takes no more
	} {
		helpers = append(helpers, helper{in: writer, with: copying, without: flowControl, on: source.on, link: by, phase: &rule{
			kind: source.kind, what: "sending an HTTP request, and waiting for its own Body to yield data", span: endless, honours: NotKnown, conn: shared, inbound: true,
			fix: "find out why the request's Body blocks, and have its writer close it on every path; no timeout of net/http interrupts that Read",
		}})
	}
	return helpers
}

// httpRules describe net/http's HTTP/1 client and server.
var httpRules = []rule{
	{
		library: netHTTP, span: plumbing,
		in: frames{
			"net/http.(*persistConn).readLoop", "net/http.(*persistConn).writeLoop", "net/http.(*Transport).dialConnFor",
			"net/http.(*Transport).dialConn", "net/http.(*persistConn).addTLS", "net/http.(*connReader).backgroundRead",
		},
		hooks: frames{"net/http.(*Client).do", "net/http.(*Transport).roundTrip", "net/http.(*Transport).dialConn"},
	},
	{
		library: netHTTP, in: frames{"net/http.(*persistConn).roundTrip"}, on: onChannel,
		kind: NetRead, protocol: HTTP, what: "waiting for HTTP response headers", span: ends, honours: Yes, fix: headersFix, conn: exclusive,
		helpers: slices.Concat(
			[]helper{{in: writeLoop, on: onWrite, link: sameReceiver, phase: uploading}},
			bodySources(writeLoop, frames{"net/http.(*transferWriter).doBodyCopy"}, sameReceiver),
			[]helper{{in: readLoop, link: sameReceiver}},
		),
	},
	{
		library: netHTTP, in: frames{"net/http.(*Transport).getConn"}, on: onChannel,
		kind: PoolWait, protocol: HTTP, what: "waiting for a free HTTP connection under Transport.MaxConnsPerHost", span: ends, honours: Yes,
		fix:     "close every response's Body, or raise MaxConnsPerHost; only http.Client.Timeout or the request's context bounds this wait",
		helpers: dialHelpers,
		heldBy:  append(frames{"net/http.(*persistConn).roundTrip", "net/http.(*Transport).getConn"}, http1Body...),
	},
	{
		library: netHTTP, in: http1Body, with: readToEnd, on: onRead,
		protocol: HTTP, what: "waiting for the rest of the HTTP response body", span: ends, honours: Yes, fix: bodyFix, conn: exclusive, midAnswer: true,
	},
	{
		library: netHTTP, in: http1Body, with: frames{"net/http/internal.(*chunkedReader).Read"}, on: onRead,
		protocol: HTTP, what: "waiting for more of a streamed HTTP response", span: endless, honours: Yes, fix: streamFix, conn: exclusive, midAnswer: true,
	},
	{
		library: netHTTP, in: http1Body, with: sizedBody, on: onRead,
		protocol: HTTP, what: "waiting for the rest of the HTTP response body", span: ends, honours: Yes, fix: bodyFix, conn: exclusive, midAnswer: true,
	},
	{
		library: netHTTP, in: http1Body, on: onRead,
		protocol: HTTP, what: "waiting for more of a streamed HTTP response", span: endless, honours: Yes, fix: streamFix, conn: exclusive, midAnswer: true,
	},
	{
		library: netHTTP, in: frames{"net/http.(*connReader).Read"}, with: frames{"net/http.(*body).Read"}, on: onRead,
		protocol: HTTP, what: "waiting for the client to send the request body", honours: No, fix: serverReadFix, conn: exclusive, inbound: true,
	},
	{
		library: netHTTP, in: frames{"net/http.checkConnErrorWriter.Write", "net/http.(*response).ReadFrom"}, on: onWrite,
		protocol: HTTP, what: "sending the HTTP response, which the client is not reading", honours: No, fix: serverWriteFix, conn: exclusive, inbound: true,
	},
	{
		library: netHTTP, in: frames{"net/http.(*timeoutHandler).ServeHTTP"}, on: onSelect,
		what: "waiting in http.TimeoutHandler for the handler's own goroutine", honours: Yes,
		fix: "pass the request's context to every call that the handler makes; TimeoutHandler answers 503 but does not stop the handler",
	},
	{
		library: netHTTP, in: frames{"net/http.(*Server).Shutdown"}, on: onSelect,
		what: "waiting for the HTTP server's requests to finish", honours: Yes,
		fix: "give Shutdown a context with a timeout and call Close after it; Shutdown does not cancel the handlers",
	},
	{library: netHTTP, in: frames{"net/http.(*Server).Serve"}, on: onChannel, span: plumbing},
}

// http2Rules describe golang.org/x/net/http2 and the copies of it in net/http.
var http2Rules = []rule{
	{
		library: netHTTP, span: plumbing,
		in: frames{h2 + "(*ClientConn).readLoop", h2 + "(*clientStream).doRequest", h2 + "(*dialCall).dial", h2 + "(*serverConn).serve", h2 + "(*serverConn).readFrames"},
	},
	{
		library: netHTTP, in: frames{h2 + "(*ClientConn).roundTrip", h2 + "(*ClientConn).RoundTrip"}, on: onChannel,
		kind: NetRead, protocol: HTTP2, what: "waiting for HTTP/2 response headers", span: ends, honours: Yes,
		fix: wholeCall + "; ResponseHeaderTimeout covers this wait too, and HTTP2Config.SendPingTimeout finds a dead connection",
		helpers: slices.Concat([]helper{
			{
				in: frames{h2 + "(*ClientConn).awaitOpenSlotForStreamLocked"}, link: started,
				phase: &rule{kind: PoolWait, what: "waiting for a free stream under the HTTP/2 server's limit", fix: "close every response's Body, or turn off StrictMaxConcurrentRequests so that another connection is opened; only http.Client.Timeout or the request's context bounds this wait", heldBy: append(frames{h2 + "(*ClientConn).roundTrip"}, http2Body...)},
			},
			{in: flowControl, link: started, phase: uploading},
			{in: frames{h2 + "(*clientStream).writeRequest"}, on: onWrite, link: started, phase: uploading},
		}, bodySources(frames{h2 + "(*clientStream).writeRequestBody"}, nil, started), []helper{{in: http2Reader, link: sameReceiver}}),
	},
	{
		library: netHTTP, in: http2Body, with: readToEnd, on: onCond,
		kind: NetRead, protocol: HTTP2, what: "waiting for the rest of the HTTP/2 response body", span: ends, honours: Yes, fix: bodyFix, midAnswer: true,
		helpers: []helper{{in: http2Reader, link: anyOne}},
	},
	{
		library: netHTTP, in: http2Body, on: onCond,
		kind: NetRead, protocol: HTTP2, what: "waiting for more of an HTTP/2 response", span: endless, honours: Yes, fix: streamFix, midAnswer: true,
		helpers: []helper{{in: http2Reader, link: anyOne}},
	},
	{
		library: netHTTP, in: frames{h2 + "(*clientConnPool).getClientConn", h2 + "(*Transport).dialForRoundTrip"}, on: onChannel,
		kind: NetDial, protocol: HTTP2, what: "waiting for an HTTP/2 connection", span: ends, honours: NotKnown,
		fix:     wholeCall + ", and give the transport's dial function a timeout, since requests share one dial",
		helpers: dialHelpers,
	},
	{
		library: netHTTP, in: frames{h2 + "(*requestBody).Read"}, on: onCond,
		kind: NetRead, protocol: HTTP2, what: "waiting for the client to send the request body", honours: No, fix: serverReadFix, inbound: true,
	},
	{
		library: netHTTP, in: frames{h2 + "(*serverConn).writeDataFromHandler", h2 + "(*serverConn).writeHeaders"}, on: onChannel,
		kind: NetWrite, protocol: HTTP2, what: "sending the HTTP response, which the client is not reading", span: ends, honours: No, fix: serverWriteFix, inbound: true,
	},
	{
		library: netHTTP, in: frames{h2 + "(*ClientConn).*", h2 + "transportResponseBody.Close"}, on: onSocket,
		protocol: HTTP2, span: ends, honours: No,
		fix: "set HTTP2Config.WriteByteTimeout and SendPingTimeout; a request's context does not end a write to the shared connection",
	},
}

const h2 = http2Package + "."

var (
	http2Body   = frames{h2 + "transportResponseBody.Read"}
	flowControl = frames{h2 + "(*clientStream).awaitFlowControl"}
	http2Reader = frames{h2 + "(*ClientConn).readLoop"}
)
