package rules

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
)

// NetHTTP is the Library of net/http's rows, HTTP/2 included.
const NetHTTP = "net/http"

var (
	headersFix      = limit("set http.Client.Timeout", "dial, TLS and idle timeouts")
	wholeRequestFix = limit("set http.Client.Timeout", "ResponseHeaderTimeout")
	streamFix       = limit("if it should not be silent this long, cancel the request's context from a timer that each read resets; if it is no stream, set http.Client.Timeout", "ResponseHeaderTimeout")
	httpTLSFix      = onlyLimit("set or shorten Transport.TLSHandshakeTimeout", "the dialer's timeout and ResponseHeaderTimeout; Client.Timeout ends the request, and leaves the handshake open")
	http2WriteFix   = limit("set HTTP2Config.WriteByteTimeout", "the request's context")
	// Reading a request fails when its deadline passes, but not when a handler's context is cancelled.
	serverReadFix  = limit("set http.Server.ReadTimeout or, for one handler, call ResponseController.SetReadDeadline", "ReadHeaderTimeout and IdleTimeout")
	serverWriteFix = limit("set http.Server.WriteTimeout or, for a stream, call ResponseController.SetWriteDeadline before each write", "the request's context")
)

var (
	http1Body   = Frames{"net/http.(*bodyEOFSignal).Read", "net/http.(*bodyEOFSignal).Close"}
	readLoop    = Frames{"net/http.(*persistConn).readLoop"}
	writeLoop   = Frames{"net/http.(*persistConn).writeLoop"}
	dialForHTTP = Frames{"net/http.(*Transport).dialConnFor", HTTP2Package + ".(*dialCall).dial"}
	// readToEnd expect a body to end. io.Copy in general does not: it also relays streams.
	readToEnd = append(Frames{"io.ReadAll", "io/ioutil.ReadAll", "bytes.(*Buffer).ReadFrom"}, CopyOut...)
	// CopyOut copy a body to a file or to nowhere.
	CopyOut = append(Frames{"os.(*File).ReadFrom"}, Discard...)
	// Discard copies it to nowhere.
	Discard = Frames{"io.discard.ReadFrom"}
	// HTTPHandler is on the stack of an HTTP server's handler.
	HTTPHandler = Frames{"net/http.serverHandler.ServeHTTP", h2 + "(*serverConn).runHandler"}
	// SizedBody reads a body of a stated length.
	SizedBody = Frames{"io.(*LimitedReader).Read"}

	uploading = &Rule{Kind: diagnose.NetWrite, What: "sending the HTTP request, which the server is not reading", Fix: wholeRequestFix}

	tunnelledUpload = uploading.amended(&Rule{Conn: Shared})
	// BehindWrite is the phase of a request that its HTTP/2 connection has yet to send.
	BehindWrite = &Rule{Kind: diagnose.NetWrite, What: "waiting to send the request, behind a stalled write on its HTTP/2 connection", Fix: http2WriteFix}

	// dialHelpers tell what a request without a connection is waiting for.
	dialHelpers = []Helper{
		{
			In: Frames{"net/http.(*persistConn).addTLS"}, With: tlsHandshake, On: OnSocket, Tie: Started,
			Phase: &Rule{Kind: diagnose.NetRead, Protocol: diagnose.TLS, What: "waiting for the TLS handshake of an HTTP connection", Fix: httpTLSFix, Conn: Exclusive},
		},
		{
			In: dialForHTTP, With: tlsHandshake, On: OnSocket, Tie: Started,
			Phase: &Rule{Kind: diagnose.NetRead, Protocol: diagnose.TLS, What: "waiting for the TLS handshake of an HTTP connection", Conn: Exclusive, Fix: limit("give your TLS dial function a timeout that covers the handshake", "TLSHandshakeTimeout")},
		},
		{In: dialForHTTP, With: nameLookup, Tie: Started, Phase: &Rule{Kind: diagnose.DNS, What: "waiting for the HTTP server's name to resolve", Fix: wholeRequestFix}},
		{
			In: Frames{"net/http.(*Transport).dialConn"}, With: Frames{"net/http.ReadResponse"}, On: OnRead, Tie: Started,
			Phase: &Rule{Kind: diagnose.NetRead, What: "waiting for the proxy to answer CONNECT", Conn: Exclusive, Fix: limit("set http.Client.Timeout", "the dialer's timeout and ResponseHeaderTimeout")},
		},
		{
			In: dialForHTTP, On: OnRead, Tie: Started,
			Phase: &Rule{Kind: diagnose.NetRead, What: "waiting for a proxy or a tunnel to answer while the HTTP connection is set up", Conn: Shared, Fix: limit("set http.Client.Timeout", "the dialer's timeout and ResponseHeaderTimeout")},
		},
		{In: Frames{"net.(*netFD).connect"}, With: append(Frames{"net.(*sysDialer).dialParallel.func1"}, dialForHTTP...), Tie: Started, Phase: dialling},
		{In: dialForHTTP, Tie: Started, Phase: dialling},
	}
	dialling = &Rule{Kind: diagnose.NetDial, What: "waiting for the HTTP server to accept the connection", Fix: wholeRequestFix}
)

// bodySources are the helpers of a request that waits for the source of its body, and not for the
// server. The caller is parked for all of a healthy upload, so its own age says nothing.
func bodySources(writer, copying Frames, by Tie) []Helper {
	// First, a connection that is no socket, such as a tunnel's stream, which parks its writer in any way.
	helpers := []Helper{{In: writer, Calls: "Write", On: OnChannel | OnCond | OnSleep, Tie: by, Phase: tunnelledUpload}}
	for _, source := range []struct {
		on   Park
		kind diagnose.Kind
	}{
		{OnRead, diagnose.NetRead}, {OnChannel | OnCond | OnCoroutine, diagnose.ChanReceive}, {OnFile, diagnose.FileIO}, {OnSleep, diagnose.Sleep},
		{OnCgo, diagnose.Cgo}, {OnCPU, diagnose.Busy}, // not a lock, which may be that of a connection that takes no more
	} {
		helpers = append(helpers, Helper{In: writer, With: copying, Without: flowControl, On: source.on, Tie: by, Phase: &Rule{
			Kind: source.kind, What: "sending an HTTP request, and waiting for its own Body to yield data", Span: Endless, Honours: diagnose.NotKnown, Conn: Shared, Inbound: true,
			Fix: repair("have whatever feeds the request's Body close it on every path; no timeout of net/http interrupts that Read"),
		}})
	}
	return helpers
}

// httpRules describe net/http's HTTP/1 client and server.
var httpRules = []Rule{
	{
		Library: NetHTTP, Span: Plumbing,
		In: Frames{
			"net/http.(*persistConn).readLoop", "net/http.(*persistConn).writeLoop", "net/http.(*Transport).dialConnFor",
			"net/http.(*Transport).dialConn", "net/http.(*persistConn).addTLS", "net/http.(*connReader).backgroundRead",
		},
		Hooks: Frames{"net/http.(*Client).do", "net/http.(*Transport).roundTrip", "net/http.(*Transport).dialConn"},
	},
	{
		Library: NetHTTP, In: Frames{"net/http.(*persistConn).roundTrip"}, On: OnChannel,
		Kind: diagnose.NetRead, Protocol: diagnose.HTTP, What: "waiting for HTTP response headers", Span: Ends, Honours: diagnose.Yes, Fix: headersFix, Conn: Exclusive,
		Helpers: slices.Concat(
			[]Helper{{In: writeLoop, On: OnWrite, Tie: SameReceiver, Phase: uploading}},
			bodySources(writeLoop, Frames{"net/http.(*transferWriter).doBodyCopy"}, SameReceiver),
			[]Helper{{In: readLoop, Tie: SameReceiver}},
		),
	},
	{
		Library: NetHTTP, In: Frames{"net/http/httptest.(*Server).Close"}, On: OnWaitGroup,
		What: "closing a test server waits for its handlers to return", Span: Ends, Honours: diagnose.No, HeldBy: HTTPHandler, Via: diagnose.ViaHandler,
		Fix: repair("let each handler return before Close: release what it waits for, or have it watch its request's context"),
	},
	{
		Library: NetHTTP, In: Frames{"net/http.(*Transport).getConn"}, On: OnChannel,
		Kind: diagnose.PoolWait, Protocol: diagnose.HTTP, What: "waiting for a free HTTP connection under Transport.MaxConnsPerHost", Span: Ends, Honours: diagnose.Yes,
		Fix:     repair("close every response's Body; raise MaxConnsPerHost only if the other requests are healthy"),
		Helpers: dialHelpers,
		HeldBy:  append(Frames{"net/http.(*persistConn).roundTrip", "net/http.(*Transport).getConn"}, http1Body...),
	},
	{
		Library: NetHTTP, In: http1Body, With: readToEnd, On: OnRead,
		Protocol: diagnose.HTTP, What: "waiting for the rest of the HTTP response body", Span: Ends, Honours: diagnose.Yes, Fix: wholeRequestFix, Conn: Exclusive, MidAnswer: true,
	},
	{
		Library: NetHTTP, In: http1Body, With: Frames{"net/http/internal.(*chunkedReader).Read"}, On: OnRead,
		Protocol: diagnose.HTTP, What: "waiting for more of a streamed HTTP response", Span: Endless, Honours: diagnose.Yes, Fix: streamFix, Conn: Exclusive, MidAnswer: true,
	},
	{
		Library: NetHTTP, In: http1Body, With: SizedBody, On: OnRead,
		Protocol: diagnose.HTTP, What: "waiting for the rest of the HTTP response body", Span: Ends, Honours: diagnose.Yes, Fix: wholeRequestFix, Conn: Exclusive, MidAnswer: true,
	},
	{
		Library: NetHTTP, In: http1Body, On: OnRead,
		Protocol: diagnose.HTTP, What: "waiting for more of a streamed HTTP response", Span: Endless, Honours: diagnose.Yes, Fix: streamFix, Conn: Exclusive, MidAnswer: true,
	},
	{
		Library: NetHTTP, Over: NetHTTP, In: Frames{"net/http.(*cancelTimerBody).Read"},
		Fix: limit("lower http.Client.Timeout, which is set but has yet to pass", ""),
	},
	{
		Library: NetHTTP, In: Frames{"net/http.(*connReader).Read"}, With: Frames{"net/http.(*body).Read"}, On: OnRead,
		Protocol: diagnose.HTTP, What: "waiting for the client to send the request body", Honours: diagnose.No, Fix: serverReadFix, Conn: Exclusive, Inbound: true,
	},
	{
		Library: NetHTTP, In: Frames{"net/http.checkConnErrorWriter.Write", "net/http.(*response).ReadFrom"}, On: OnWrite,
		Protocol: diagnose.HTTP, What: "sending the HTTP response, which the client is not reading", Honours: diagnose.No, Fix: serverWriteFix, Conn: Exclusive, Inbound: true,
	},
	{
		Library: NetHTTP, In: Frames{"net/http.(*timeoutHandler).ServeHTTP"}, On: OnSelect,
		What: "waiting in http.TimeoutHandler for the handler's own goroutine", Honours: diagnose.Yes,
		Fix: repair("pass the request's context to every call that the handler makes, since TimeoutHandler does not stop it"),
	},
	{
		Library: NetHTTP, In: Frames{"net/http.(*Server).Shutdown"}, On: OnSelect,
		What: "waiting for the HTTP server's requests to finish", Span: Ends, Honours: diagnose.Yes, HeldBy: HTTPHandler, Via: diagnose.ViaHandler, Polls: true,
		Fix: limit("give Shutdown a context with a timeout, and call Close after it", ""),
	},
	{Library: NetHTTP, In: Frames{"net/http.(*Server).Serve"}, On: OnChannel, Span: Plumbing},
}

// http2Rules describe golang.org/x/net/http2 and the copies of it in net/http.
var http2Rules = []Rule{
	{
		Library: NetHTTP, Span: Plumbing,
		In: Frames{h2 + "(*ClientConn).readLoop", h2 + "(*clientStream).doRequest", h2 + "(*dialCall).dial", h2 + "(*serverConn).serve", h2 + "(*serverConn).readFrames"},
	},
	{
		Library: NetHTTP, In: Frames{h2 + "(*ClientConn).roundTrip", h2 + "(*ClientConn).RoundTrip"}, On: OnChannel,
		Kind: diagnose.NetRead, Protocol: diagnose.HTTP2, What: "waiting for HTTP/2 response headers", Span: Ends, Honours: diagnose.Yes,
		Fix: headersFix,
		Helpers: slices.Concat([]Helper{
			{
				In: Frames{h2 + "(*ClientConn).awaitOpenSlotForStreamLocked"}, Tie: Started,
				Phase: &Rule{Kind: diagnose.PoolWait, What: "waiting for a free stream under the HTTP/2 server's limit", Fix: repair("close every response's Body, or turn off StrictMaxConcurrentRequests so that another connection is opened"), HeldBy: append(Frames{h2 + "(*ClientConn).roundTrip"}, http2Body...)},
			},
			{In: flowControl, Tie: Started, Phase: uploading},
			{In: Frames{h2 + "(*clientStream).writeRequest"}, On: OnWrite, Tie: Started, Phase: uploading},
		}, bodySources(Frames{h2 + "(*clientStream).writeRequestBody"}, nil, Started), []Helper{{In: http2Reader, Tie: SameReceiver}}),
	},
	{
		Library: NetHTTP, In: http2Body, With: readToEnd, On: OnCond,
		Kind: diagnose.NetRead, Protocol: diagnose.HTTP2, What: "waiting for the rest of the HTTP/2 response body", Span: Ends, Honours: diagnose.Yes, Fix: wholeRequestFix, MidAnswer: true,
		Helpers: []Helper{{In: http2Reader, Tie: AnyOne}},
	},
	{
		Library: NetHTTP, In: http2Body, On: OnCond,
		Kind: diagnose.NetRead, Protocol: diagnose.HTTP2, What: "waiting for more of an HTTP/2 response", Span: Endless, Honours: diagnose.Yes, Fix: streamFix, MidAnswer: true,
		Helpers: []Helper{{In: http2Reader, Tie: AnyOne}},
	},
	{
		Library: NetHTTP, In: Frames{h2 + "(*clientConnPool).getClientConn", h2 + "(*Transport).dialForRoundTrip"}, On: OnChannel,
		Kind: diagnose.NetDial, Protocol: diagnose.HTTP2, What: "waiting for an HTTP/2 connection", Span: Ends, Honours: diagnose.NotKnown,
		Fix:     limit("give the transport's dial function a timeout, since requests share one dial", ""),
		Helpers: dialHelpers,
	},
	{
		Library: NetHTTP, In: Frames{h2 + "(*requestBody).Read"}, On: OnCond,
		Kind: diagnose.NetRead, Protocol: diagnose.HTTP2, What: "waiting for the client to send the request body", Honours: diagnose.No, Fix: serverReadFix, Inbound: true,
	},
	{
		Library: NetHTTP, In: Frames{h2 + "(*serverConn).writeDataFromHandler", h2 + "(*serverConn).writeHeaders"}, On: OnChannel,
		Kind: diagnose.NetWrite, Protocol: diagnose.HTTP2, What: "sending the HTTP response, which the client is not reading", Span: Ends, Honours: diagnose.No, Fix: serverWriteFix, Inbound: true,
	},
	{
		Library: NetHTTP, In: Frames{h2 + "(*ClientConn).*", h2 + "transportResponseBody.Close"}, On: OnSocket,
		Protocol: diagnose.HTTP2, Span: Ends, Honours: diagnose.No,
		Fix: http2WriteFix,
	},
}

const h2 = HTTP2Package + "."

var (
	http2Body   = Frames{h2 + "transportResponseBody.Read"}
	flowControl = Frames{h2 + "(*clientStream).awaitFlowControl"}
	http2Reader = Frames{h2 + "(*ClientConn).readLoop"}
)
