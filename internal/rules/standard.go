package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	tlsHandshake = Frames{"crypto/tls.(*Conn).handshakeContext", "crypto/tls.(*Conn).Handshake"}
	// nameLookup covers Go's resolver, the C library's and that of Windows.
	nameLookup     = Frames{"net.(*Resolver).lookup*", "net.(*Resolver).Lookup*", "net.(*Resolver).goLookup*", "net.cgoLookup*"}
	watchesContext = Frames{"os/exec.(*Cmd).watchCtx"}
	sqlCalls       = Frames{"database/sql.*"}
)

// standardRules describe the standard library, apart from net/http.
var standardRules = []Rule{
	{
		Library: "runtime", Span: Plumbing,
		In: Frames{"runtime/pprof.writeGoroutine", "runtime/pprof.writeGoroutineStacks", "runtime/pprof.writeRuntimeProfile", "runtime.Stack", "net/http/pprof.*", "os/signal.signal_recv"},
	},
	{
		Library: "testing", Span: Plumbing,
		In: Frames{"testing.(*T).Run", "testing.(*T).Parallel", "testing.(*B).Run", "testing.(*M).Run", "testing.(*F).Fuzz", "testing/synctest.Test"},
	},

	{
		Library: "net", In: nameLookup, On: OnChannel | OnSocket | OnDial | OnCgo | OnSyscall,
		Kind: diagnose.DNS, What: "waiting for a name to resolve", Span: Ends, Honours: diagnose.Yes,
		Fix:   limit("check the name servers in /etc/resolv.conf, and bound the lookup with net.Dialer.Timeout", "read timeouts"),
		Hooks: Frames{"net.(*Resolver).dial"},
	},
	{
		Library: "net", In: Frames{"net.(*sysDialer).dialParallel"}, On: OnSelect,
		Kind: diagnose.NetDial, What: "waiting for one of the peer's addresses to accept the connection", Span: Ends, Honours: diagnose.Yes,
		Fix:     anyDialFix,
		Helpers: []Helper{{In: Frames{"net.(*netFD).connect"}, Tie: Started}},
	},

	{
		Library: "crypto/tls", In: Frames{"crypto/tls.(*Conn).serverHandshake"}, On: OnSocket,
		Protocol: diagnose.TLS, What: "waiting for a client's side of the TLS handshake", Span: Endless, Honours: diagnose.Yes, Conn: Exclusive, Inbound: true,
		Fix: limit("call HandshakeContext with a deadline before the first Read", ""),
	},
	{
		Library: "crypto/tls", In: tlsHandshake, With: Frames{"crypto/tls.(*Conn).Read", "crypto/tls.(*Conn).Write"}, On: OnSocket,
		Protocol: diagnose.TLS, What: "waiting for the TLS handshake that the first Read or Write began", Span: Ends, Honours: diagnose.No, Conn: Exclusive,
		Fix: limit("call conn.SetDeadline first", "the dial's timeout, and SetWriteDeadline alone"),
	},
	{
		Library: "crypto/tls", In: tlsHandshake, With: Frames{"crypto/tls.Dial", "crypto/tls.DialWithDialer"}, On: OnSocket,
		Protocol: diagnose.TLS, What: "waiting for the TLS handshake", Span: Ends, Honours: diagnose.No, Conn: Exclusive,
		Fix: limit("use tls.DialWithDialer with Dialer.Timeout, which covers the handshake too", ""),
	},
	{
		Library: "crypto/tls", In: tlsHandshake, On: OnSocket,
		Protocol: diagnose.TLS, What: "waiting for the TLS handshake", Span: Ends, Honours: diagnose.Yes, Conn: Exclusive,
		Fix: limit("give HandshakeContext or tls.Dialer.DialContext a context with a deadline", "the timeout of a plain TCP dial"),
	},

	{
		Library: "database/sql", In: Frames{"database/sql.(*DB).conn"}, On: OnSelect,
		Kind: diagnose.PoolWait, What: "waiting for a free database/sql connection", Span: Ends, Honours: diagnose.Yes,
		Fix:    repair("close every Rows and Conn and end every Tx, with defer; raise SetMaxOpenConns only if those in use are healthy"),
		HeldBy: Frames{"database/sql.(*DB).exec*", "database/sql.(*DB).query*", "database/sql.(*DB).Query*", "database/sql.(*DB).begin*", "database/sql.(*DB).ping*", "database/sql.(*DB).prepare*", "database/sql.(*DB).conn", "database/sql.(*Tx).*", "database/sql.(*Rows).*", "database/sql.(*Stmt).*", "database/sql.(*Conn).*"},
		Hooks: Frames{
			"database/sql.ctxDriver*", "database/sql.(*DB).conn", "database/sql.(*DB).pingDC", "database/sql.(*Tx).Commit",
			"database/sql.(*Tx).rollback", "database/sql.(*Rows).nextLocked", "database/sql.(*Rows).close",
		},
	},
	{
		Library: "database/sql", In: sqlCalls, On: OnRead,
		What: "waiting for the database's answer", Span: Ends, Conn: AloneIfUnseen,
		Fix: limit("set the driver's read timeout", "SetConnMaxLifetime"),
	},

	{
		Library: "net/rpc", In: Frames{"net/rpc.(*Client).Call"}, On: OnReceive,
		Kind: diagnose.NetRead, Protocol: diagnose.RPC, What: "waiting for the reply to a net/rpc call", Span: Ends, Honours: diagnose.No,
		Fix:     limit("use Client.Go, and select on its Done channel and a timer", ""),
		Helpers: []Helper{{In: Frames{"net/rpc.(*Client).input"}, Tie: SameReceiver}, {In: Frames{"net/rpc.(*Client).input"}, Tie: AnyOne}},
	},
	{Library: "net/rpc", In: Frames{"net/rpc.(*Server).ServeCodec"}, On: OnRead, Protocol: diagnose.RPC, Span: Plumbing, Inbound: true},
	{
		Library: "net/rpc", In: Frames{"net/rpc.(*Client).send", "net/rpc.DialHTTPPath"}, On: OnSocket,
		Protocol: diagnose.RPC, Span: Ends, Honours: diagnose.No,
		Fix: limit("dial the connection yourself, call SetDeadline on it, and pass it to rpc.NewClient", ""),
	},

	{
		Library: "net/smtp", In: Frames{"net/smtp.*"}, On: OnRead,
		Protocol: diagnose.SMTP, What: "waiting for the mail server's reply", Span: Ends, Honours: diagnose.No, Conn: Exclusive, Fix: smtpFix,
	},
	{Library: "net/smtp", In: Frames{"net/smtp.*"}, On: OnWrite | OnDial, Protocol: diagnose.SMTP, Honours: diagnose.No, Conn: Exclusive, Fix: smtpFix},
	{Library: "net/smtp", In: Frames{"net/smtp.*"}, Over: "crypto/tls", Honours: diagnose.No, Fix: smtpFix},

	{
		Library: "os/exec", In: Frames{"os/exec.(*Cmd).awaitGoroutines"}, On: OnChannel,
		Kind: diagnose.Subprocess, What: "the child has exited, but something that it started still holds its output open", Span: Ends, Honours: diagnose.No,
		Fix: repair("set Cmd.WaitDelay, which stops the wait for the pipes"),
	},
	{
		Library: "os/exec", In: Frames{"syscall.forkExec"}, On: OnProcess, What: "starting a child process, whose fork or exec has not returned", Span: Ends,
		Fix: repair("check the mounts of the program and of its working directory; no context or timeout covers Start"),
	},
	{
		Library: "os/exec", In: Frames{"os/exec.(*Cmd).Wait"}, With: Frames{"os/exec.(*Cmd).Output", "os/exec.(*Cmd).CombinedOutput"}, On: OnProcess, Honours: diagnose.Yes,
		Fix:     limit("start it with exec.CommandContext and a deadline", ""),
		Helpers: []Helper{{In: watchesContext, Tie: Started, Phase: &Rule{Fix: limit("give the command's context a deadline", "")}}},
	},
	{
		Library: "os/exec", In: Frames{"os/exec.(*Cmd).Wait"}, On: OnProcess, Honours: diagnose.Yes,
		Fix: limit("start it with exec.CommandContext and a deadline; if you took StdoutPipe or StderrPipe, read them before Wait", ""),
		Helpers: []Helper{{In: watchesContext, Tie: Started, Phase: &Rule{
			Fix: limit("give the command's context a deadline; if you took StdoutPipe or StderrPipe, read them before Wait", ""),
		}}},
	},
}

var smtpFix = limit("dial the connection yourself, call conn.SetDeadline, and pass it to smtp.NewClient", "")
