package diagnose

import "slices"

var (
	gorilla = packages{"github.com/gorilla/websocket", "github.com/fasthttp/websocket"}
	coderWS = packages{"github.com/coder/websocket", "nhooyr.io/websocket"}
	xnetWS  = packages{"golang.org/x/net/websocket"}
	gobwas  = packages{"github.com/gobwas/ws", "github.com/gobwas/ws/wsutil"}
)

const (
	whatWSHandshake = "waiting for the WebSocket handshake"
	whatWSRead      = "waiting for a WebSocket message"
	whatWSWrite     = "sending a WebSocket message"

	fixGorillaDial = "set Dialer.HandshakeTimeout, or give DialContext a deadline"
)

// A WebSocket often has a reader and a writer on different goroutines.
var websocketRules = slices.Concat(
	libraryRows(
		rule{library: "gorilla/websocket", in: gorilla.funcs("*"), protocol: WebSocket, span: ends, honours: No, conn: aloneIfUnseen},
		rule{on: onDial, what: "connecting to a WebSocket server", honours: Yes, fix: fixGorillaDial},
		rule{over: "crypto/tls", protocol: TLS, honours: Yes, conn: exclusive, fix: fixGorillaDial},
		rule{
			in: gorilla.funcs("(*Dialer).DialContext"), on: onSocket, what: whatWSHandshake, conn: exclusive,
			fix: fixGorillaDial + ": while it awaits the upgrade, it ignores a cancel",
		},
		wsDeadlineRead, wsDeadlineWrite,
	),
	libraryRows(
		rule{library: "x/net/websocket", in: xnetWS.funcs("*"), protocol: WebSocket, span: ends, honours: No, conn: aloneIfUnseen},
		rule{
			in: xnetWS.funcs("(*Config).DialContext"), on: onSelect, kind: NetRead, what: whatWSHandshake, honours: Yes, conn: exclusive,
			helpers: []helper{{in: xnetWS.funcs("NewClient"), link: started}},
			fix:     "use Config.DialContext with a deadline; Config.Dialer's Timeout covers only the connect",
		},
		rule{in: xnetWS.funcs("NewClient"), on: onSocket, what: whatWSHandshake, conn: exclusive, fix: "use Config.DialContext with a deadline"},
		wsDeadlineRead, wsDeadlineWrite,
	),
	libraryRows(
		rule{library: "gobwas/ws", in: gobwas.funcs("*"), protocol: WebSocket, span: ends, honours: No, conn: aloneIfUnseen},
		rule{
			in: gobwas.funcs("Dialer.Dial"), on: onSocket | onDial, what: whatWSHandshake, honours: Yes, conn: exclusive,
			fix: "set Dialer.Timeout, or give Dial a context with a deadline",
		},
		wsDeadlineRead, wsDeadlineWrite,
	),
	libraryRows(
		rule{library: "coder/websocket", in: coderWS.funcs("(*Conn).*"), protocol: WebSocket, span: ends, honours: Yes, conn: aloneIfUnseen},
		rule{over: "net/http", in: coderWS.funcs("Dial"), conn: exclusive, fix: "give Dial a context with a deadline"},
		rule{
			on: onRead, what: whatWSRead, span: endless,
			fix: "if it should not be silent this long, give Read a context with a deadline, which closes the connection when it passes, or Ping from another goroutine",
		},
		rule{on: onWrite, what: whatWSWrite, fix: "give Write a context with a deadline, which closes the connection when it passes"},
		rule{
			in: coderWS.funcs("(*Conn).Ping"), on: onSelect, kind: NetRead, what: "waiting for a WebSocket pong", conn: shared,
			helpers: []helper{{in: coderWS.funcs("(*Conn).reader"), on: onRead, link: sameReceiver}},
			fix:     "give Ping a context with a deadline, and keep a Read or CloseRead going: only a reader sees the pong",
		},
	),
)

// The rows of the libraries that leave timeouts to the connection's deadlines.
var (
	wsDeadlineRead = rule{
		on: onRead, what: whatWSRead, span: endless,
		fix: "if it should not be silent this long, call SetReadDeadline, send pings, and move the deadline on at each pong; the dial's timeout and context end with the handshake",
	}
	wsDeadlineWrite = rule{
		on: onWrite, what: whatWSWrite,
		fix: "call SetWriteDeadline before each write; the dial's timeout and context end with the handshake",
	}
)
