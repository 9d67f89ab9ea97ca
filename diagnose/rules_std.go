package diagnose

var (
	tlsHandshake = frames{"crypto/tls.(*Conn).handshakeContext", "crypto/tls.(*Conn).Handshake"}
	// nameLookup covers Go's resolver, the C library's and that of Windows.
	nameLookup = frames{"net.(*Resolver).lookup*", "net.(*Resolver).Lookup*", "net.(*Resolver).goLookup*", "net.cgoLookup*"}
	sqlCalls   = frames{"database/sql.*"}
)

// standardRules describe the standard library, apart from net/http.
var standardRules = []rule{
	{
		library: "runtime", span: plumbing,
		in: frames{"runtime/pprof.writeGoroutine", "runtime/pprof.writeGoroutineStacks", "runtime/pprof.writeRuntimeProfile", "runtime.Stack", "net/http/pprof.*", "os/signal.signal_recv"},
	},
	{
		library: "testing", span: plumbing,
		in: frames{"testing.(*T).Run", "testing.(*T).Parallel", "testing.(*B).Run", "testing.(*M).Run", "testing.(*F).Fuzz", "testing/synctest.Test"},
	},

	{
		library: "net", in: nameLookup, on: onChannel | onSocket | onDial | onCgo | onSyscall,
		kind: DNS, what: "waiting for a name to resolve", span: ends, honours: Yes,
		fix:   "check the name servers in /etc/resolv.conf; net.Dialer.Timeout or the context of DialContext or Resolver.LookupHost covers the lookup, and read timeouts do not",
		hooks: frames{"net.(*Resolver).dial"},
	},
	{
		library: "net", in: frames{"net.(*sysDialer).dialParallel"}, on: onSelect,
		kind: NetDial, what: "waiting for one of the peer's addresses to accept the connection", span: ends, honours: Yes,
		fix:     generalRule(onDial).fix,
		helpers: []helper{{in: frames{"net.(*netFD).connect"}, link: started}},
	},

	{
		library: "crypto/tls", in: frames{"crypto/tls.(*Conn).serverHandshake"}, on: onSocket,
		protocol: TLS, what: "waiting for a client's side of the TLS handshake", span: endless, honours: Yes, conn: exclusive, inbound: true,
		fix: "call HandshakeContext with a deadline, or conn.SetDeadline, before the first Read",
	},
	{
		library: "crypto/tls", in: tlsHandshake, with: frames{"crypto/tls.(*Conn).Read", "crypto/tls.(*Conn).Write"}, on: onSocket,
		protocol: TLS, what: "waiting for the TLS handshake that the first Read or Write began", span: ends, honours: No, conn: exclusive,
		fix: "call HandshakeContext with a deadline first, or conn.SetDeadline; the dial timeout does not cover this, nor does SetWriteDeadline alone",
	},
	{
		library: "crypto/tls", in: tlsHandshake, with: frames{"crypto/tls.Dial", "crypto/tls.DialWithDialer"}, on: onSocket,
		protocol: TLS, what: "waiting for the TLS handshake", span: ends, honours: No, conn: exclusive,
		fix: "tls.Dial takes no context and has no timeout: use tls.Dialer.DialContext, or tls.DialWithDialer with Dialer.Timeout, which covers the handshake too",
	},
	{
		library: "crypto/tls", in: tlsHandshake, on: onSocket,
		protocol: TLS, what: "waiting for the TLS handshake", span: ends, honours: Yes, conn: exclusive,
		fix: "use HandshakeContext or tls.Dialer.DialContext with a deadline, or conn.SetDeadline; the timeout of a plain TCP dial does not cover the handshake",
	},

	{
		library: "database/sql", in: frames{"database/sql.(*DB).conn"}, on: onSelect,
		kind: PoolWait, what: "waiting for a free database/sql connection", span: ends, honours: Yes,
		fix:    "close every Rows and Conn and end every Tx, with defer, or raise SetMaxOpenConns; only the context of QueryContext, ExecContext or BeginTx bounds this wait, and no driver timeout does",
		heldBy: frames{"database/sql.(*DB).exec*", "database/sql.(*DB).query*", "database/sql.(*DB).Query*", "database/sql.(*DB).begin*", "database/sql.(*DB).ping*", "database/sql.(*DB).prepare*", "database/sql.(*DB).conn", "database/sql.(*Tx).*", "database/sql.(*Rows).*", "database/sql.(*Stmt).*", "database/sql.(*Conn).*"},
		hooks: frames{
			"database/sql.ctxDriver*", "database/sql.(*DB).conn", "database/sql.(*DB).pingDC", "database/sql.(*Tx).Commit",
			"database/sql.(*Tx).rollback", "database/sql.(*Rows).nextLocked", "database/sql.(*Rows).close",
		},
	},
	{
		library: "database/sql", in: sqlCalls, on: onRead,
		what: "waiting for the database's answer", span: ends, conn: aloneIfUnseen,
		fix: "use QueryContext or ExecContext with a deadline, and set the driver's read timeout and the server's statement timeout; SetConnMaxLifetime does not end a query",
	},

	{
		library: "net/rpc", in: frames{"net/rpc.(*Client).Call"}, on: onReceive,
		kind: NetRead, protocol: RPC, what: "waiting for the reply to a net/rpc call", span: ends, honours: No,
		fix:     "Call has no timeout: use Client.Go and select on its Done channel and ctx.Done(), or set a deadline on the connection",
		helpers: []helper{{in: frames{"net/rpc.(*Client).input"}, link: sameReceiver}, {in: frames{"net/rpc.(*Client).input"}, link: anyOne}},
	},
	{library: "net/rpc", in: frames{"net/rpc.(*Server).ServeCodec"}, on: onRead, protocol: RPC, span: plumbing, inbound: true},
	{
		library: "net/rpc", in: frames{"net/rpc.(*Client).send", "net/rpc.DialHTTPPath"}, on: onSocket,
		protocol: RPC, span: ends, honours: No,
		fix: "net/rpc has no timeouts: dial the connection yourself, call SetDeadline on it, and pass it to rpc.NewClient",
	},

	{
		library: "net/smtp", in: frames{"net/smtp.*"}, on: onRead,
		protocol: SMTP, what: "waiting for the mail server's reply", span: ends, honours: No, conn: exclusive, fix: smtpFix,
	},
	{library: "net/smtp", in: frames{"net/smtp.*"}, on: onWrite | onDial, protocol: SMTP, honours: No, conn: exclusive, fix: smtpFix},
	{library: "net/smtp", in: frames{"net/smtp.*"}, over: "crypto/tls", honours: No, fix: smtpFix},

	{
		library: "os/exec", in: frames{"os/exec.(*Cmd).awaitGoroutines"}, on: onChannel,
		kind: Subprocess, what: "the child has exited, but something that it started still holds its output open", span: ends, honours: No,
		fix: "set Cmd.WaitDelay, or kill the whole process group; CommandContext alone kills only the child, and Wait still waits for the pipes",
	},
	{
		library: "os/exec", in: frames{"os/exec.(*Cmd).Wait"}, on: onProcess, honours: Yes,
		fix: "use exec.CommandContext with a deadline and set Cmd.WaitDelay; if you took StdoutPipe or StderrPipe, read them before Wait, or the child blocks on a full pipe",
	},
}

const smtpFix = "net/smtp has no timeout and takes no context: dial with net.Dialer, call conn.SetDeadline, and use smtp.NewClient instead of SendMail or Dial"
