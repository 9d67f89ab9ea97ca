package rules

import (
	"github.com/stuckdump/stuckdump/diagnose"
)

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
)

var fixGorillaDial = limit("set Dialer.HandshakeTimeout", "")

// A WebSocket often has a reader and a writer on different goroutines, so none is Exclusive once it is open.

var gorillaRules = libraryRows(
	Rule{Library: "gorilla/websocket", In: gorilla.funcs("*"), Protocol: diagnose.WebSocket, Span: Ends, Honours: diagnose.No, Conn: AloneIfUnseen},
	Rule{On: OnDial, What: "connecting to a WebSocket server", Honours: diagnose.Yes, Fix: fixGorillaDial},
	Rule{Over: "crypto/tls", Protocol: diagnose.TLS, Honours: diagnose.Yes, Conn: Exclusive, Fix: fixGorillaDial},
	Rule{
		In: gorilla.funcs("(*Dialer).DialContext"), On: OnSocket, What: whatWSHandshake, Conn: Exclusive,
		Fix: fixGorillaDial,
	},
	wsDeadlineRead, wsDeadlineWrite,
)

var xnetWSRules = libraryRows(
	Rule{Library: "x/net/websocket", In: xnetWS.funcs("*"), Protocol: diagnose.WebSocket, Span: Ends, Honours: diagnose.No, Conn: AloneIfUnseen},
	Rule{
		In: xnetWS.funcs("(*Config).DialContext"), On: OnSelect, Kind: diagnose.NetRead, What: whatWSHandshake, Honours: diagnose.Yes, Conn: Exclusive,
		Helpers: []Helper{{In: xnetWS.funcs("NewClient"), Tie: Started}},
		Fix:     limit("use Config.DialContext with a deadline", "Config.Dialer's Timeout"),
	},
	Rule{In: xnetWS.funcs("NewClient"), On: OnSocket, What: whatWSHandshake, Conn: Exclusive, Fix: limit("use Config.DialContext with a deadline", "")},
	wsDeadlineRead, wsDeadlineWrite,
)

var gobwasRules = libraryRows(
	Rule{Library: "gobwas/ws", In: gobwas.funcs("*"), Protocol: diagnose.WebSocket, Span: Ends, Honours: diagnose.No, Conn: AloneIfUnseen},
	Rule{
		In: gobwas.funcs("Dialer.Dial"), On: OnSocket | OnDial, What: whatWSHandshake, Honours: diagnose.Yes, Conn: Exclusive,
		Fix: limit("give Dial a context with a deadline", ""),
	},
	wsDeadlineRead, wsDeadlineWrite,
)

var coderWSRules = libraryRows(
	Rule{Library: "coder/websocket", In: coderWS.funcs("(*Conn).*"), Protocol: diagnose.WebSocket, Span: Ends, Honours: diagnose.Yes, Conn: AloneIfUnseen},
	Rule{Over: "net/http", In: coderWS.funcs("Dial"), Conn: Exclusive, Fix: limit("give Dial a context with a deadline", "")},
	Rule{
		On: OnRead, What: whatWSRead, Span: Endless,
		Fix: limit("if it should not be silent this long, give Read a context with a deadline, which closes the connection when it passes", ""),
	},
	Rule{On: OnWrite, What: whatWSWrite, Fix: limit("give Write a context with a deadline, which closes the connection when it passes", "")},
	Rule{
		In: coderWS.funcs("(*Conn).Ping"), On: OnSelect, Kind: diagnose.NetRead, What: "waiting for a WebSocket pong", Conn: Shared,
		Helpers: []Helper{{In: coderWS.funcs("(*Conn).reader"), On: OnRead, Tie: SameReceiver}},
		Fix:     limit("give Ping a context with a deadline, and keep a Read or CloseRead going, since only a reader sees the pong", ""),
	},
)

// The rows of the libraries that leave timeouts to the connection's deadlines.
var (
	wsDeadlineRead = Rule{
		On: OnRead, What: whatWSRead, Span: Endless,
		Fix: limit("if it should not be silent this long, send pings, and move SetReadDeadline on at each pong", "the dial's timeout and context"),
	}
	wsDeadlineWrite = Rule{
		On: OnWrite, What: whatWSWrite,
		Fix: limit("call SetWriteDeadline before each write", "the dial's timeout and context"),
	}
)
