package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	pgconn  = packages{"github.com/jackc/pgx/pgconn", "github.com/jackc/pgconn"}
	pgxpool = packages{"github.com/jackc/pgx/pgxpool"}
	pq      = packages{"github.com/lib/pq"}
	mysql   = packages{"github.com/go-sql-driver/mysql"}
)

const (
	whatPostgresAnswer  = "waiting for PostgreSQL's answer"
	whatPostgresConnect = "connecting to PostgreSQL"
	whatPostgresStartup = "waiting for PostgreSQL to accept the session"
	whatPostgresRows    = "waiting for the next rows from PostgreSQL"
	whatPostgresWrite   = "sending a statement to PostgreSQL"
)

var (
	fixPgxConnect = limit("set connect_timeout in the connection string, which covers the dial, TLS and login for each host", "")
	fixPgxQuery   = limit("give the query a context with a deadline", "connect_timeout; statement_timeout and lock_timeout if the server is frozen")
)

var pgxRules = libraryRows(
	Rule{Library: "pgx", In: pgconn.funcs("*"), Protocol: diagnose.Postgres, Span: Ends, Honours: diagnose.Yes, Conn: Exclusive},
	Rule{On: OnDial, What: whatPostgresConnect, Fix: fixPgxConnect},
	Rule{Over: "crypto/tls", Protocol: diagnose.TLS, What: whatTLS, Fix: fixPgxConnect},
	Rule{In: pgconn.funcs("ConnectConfig"), On: OnSocket, What: whatPostgresStartup, Fix: fixPgxConnect},
	Rule{
		In: pgconn.funcs("(*PgConn).WaitForNotification", "(*PgConn).ReceiveMessage"), On: OnRead | OnCond,
		Kind: diagnose.NetRead, What: "waiting for a PostgreSQL notification or replication message", Span: Endless,
		Fix: limit("if it should not be silent this long, wait under a context with a deadline, and Ping between waits", ""),
	},
	Rule{In: pgconn.funcs("(*ResultReader).NextRow"), On: OnRead, What: whatPostgresRows, MidAnswer: true, Fix: fixPgxQuery},
	Rule{On: OnRead, What: whatPostgresAnswer, Fix: fixPgxQuery},
	Rule{
		On: OnWrite, What: whatPostgresWrite,
		Fix: limit("give the query a context with a deadline", "statement_timeout"),
	},
	Rule{
		In: pgconn.funcs("(*PgConn).CopyFrom", "(*PgConn).peekMessage"), On: OnLock | OnChannel | OnCond, Kind: diagnose.NetRead, What: whatPostgresAnswer, Fix: fixPgxQuery,
		Helpers: []Helper{
			{In: pgconn.funcs("(*PgConn).CopyFrom"), On: OnWrite, Tie: Started, Phase: &Rule{Kind: diagnose.NetWrite, What: "sending COPY data to PostgreSQL"}},
			{In: pgconn.funcs("(*PgConn).CopyFrom"), On: OnChannel, Tie: Started, Phase: &Rule{
				Kind: diagnose.Select, What: "a COPY waits for the program to supply rows", Span: Endless, Honours: diagnose.NotKnown,
				Fix: repair("have the CopyFromSource or reader give up when the COPY's context ends, since CopyFrom does not return before it does"),
			}},
			{In: pgconn.funcs("*"), On: OnRead, Tie: Started},
			{In: Frames{"github.com/jackc/pgx/pgconn/internal/bgreader.(*BGReader).bgRead"}, Tie: SameReceiver},
		},
	},
	Rule{
		In: Frames{"github.com/jackc/puddle.(*Pool).initResourceValue"}, With: pgxpool.funcs("*"), On: OnSelect,
		Kind: diagnose.NetDial, What: "waiting for a new connection to PostgreSQL", Fix: fixPgxConnect,
		Helpers: []Helper{
			{In: pgconn.funcs("ConnectConfig"), On: OnRead, Tie: Started, Phase: &Rule{Kind: diagnose.NetRead, What: whatPostgresStartup}},
			{In: pgconn.funcs("ConnectConfig"), Tie: Started},
		},
	},
	Rule{
		In: pgxpool.funcs("(*Pool).Acquire"), On: OnChannel | OnCond,
		Kind: diagnose.PoolWait, What: "waiting for a connection from pgxpool", HeldBy: pgxHolders,
		Fix: repair("close every Rows, end every Tx and Release every Conn; raise pool_max_conns only if those in use are healthy"),
	},
	Rule{
		In: pgxpool.funcs("(*Pool).Close"), On: OnWaitGroup | OnCond,
		Kind: diagnose.PoolWait, What: "closing pgxpool waits for its connections to be released", Honours: diagnose.No, HeldBy: pgxHolders,
		Fix: repair("close every Rows, end every Tx and Release every Conn before Close"),
	},
)

// pgxHolders includes pgconn, since a connection that was acquired is often used with no pgxpool frame.
var pgxHolders = append(pgconn.funcs("(*PgConn).*"), pgxpool.funcs("(*Conn).*", "(*Tx).*", "(*poolRows).*", "(*Pool).AcquireFunc")...)

var (
	fixPqConnect = limit("set connect_timeout in the connection string", "the context, once the dial is over")
	fixPqFrozen  = limit("use a Dialer whose connections set deadlines, since lib/pq has no read or write timeout", "a context, on which lib/pq only asks the server to stop")
	fixPqQuery   = limit("set statement_timeout in the connection string; against a frozen or lost server, use a Dialer whose connections set deadlines", "")
)

var pqRules = libraryRows(
	Rule{Library: "lib/pq", In: pq.funcs("*"), Protocol: diagnose.Postgres, Span: Ends, Conn: Exclusive},
	Rule{In: pq.funcs("(*ListenerConn).listenerConnLoop", "(*conn).cancel"), Span: Plumbing},
	Rule{On: OnDial, What: whatPostgresConnect, Honours: diagnose.NotKnown, Fix: limit("set connect_timeout in the connection string", "")},
	Rule{Over: "crypto/tls", Protocol: diagnose.TLS, What: whatTLS, Honours: diagnose.No, Fix: fixPqConnect},
	Rule{In: pq.funcs("(*Connector).open"), On: OnSocket, What: whatPostgresStartup, Honours: diagnose.No, Fix: fixPqConnect},
	Rule{In: pq.funcs("(*rows).Next"), On: OnRead, What: whatPostgresRows, Honours: diagnose.NotKnown, MidAnswer: true, Fix: fixPqQuery},
	Rule{On: OnRead, What: whatPostgresAnswer, Honours: diagnose.NotKnown, Fix: fixPqQuery},
	Rule{On: OnWrite, What: whatPostgresWrite, Honours: diagnose.No, Fix: fixPqFrozen},
	Rule{
		In: pq.funcs("(*ListenerConn).ExecSimpleQuery", "(*copyin).Close"), On: OnReceive,
		Kind: diagnose.NetRead, What: whatPostgresAnswer, Honours: diagnose.NotKnown, Conn: Shared, Fix: fixPqFrozen,
	},
	Rule{
		In: pq.funcs("(*Listener).Listen"), On: OnCond, Kind: diagnose.NetDial, What: whatPostgresConnect, Honours: diagnose.No,
		Fix: limit("Close the Listener from a timer; its event callback is told why it cannot connect", ""),
	},
)

var fixMySQLRead = limit("set readTimeout in the DSN", "the DSN's timeout")

var mysqlRules = libraryRows(
	Rule{Library: "go-sql-driver/mysql", In: mysql.funcs("*"), Protocol: diagnose.MySQL, Span: Ends, Honours: diagnose.Yes, Conn: Exclusive},
	Rule{On: OnDial, What: "connecting to MySQL", Fix: limit("set timeout in the DSN", "")},
	Rule{Over: "crypto/tls", Protocol: diagnose.TLS, What: whatTLS, Fix: fixMySQLRead},
	Rule{In: mysql.funcs("(*connector).Connect"), On: OnSocket, What: "waiting for MySQL to accept the session", Fix: fixMySQLRead},
	Rule{
		In: mysql.funcs("(*mysqlTx).Commit", "(*mysqlTx).Rollback"), On: OnSocket, What: "waiting for MySQL to end the transaction", Honours: diagnose.No,
		Fix: limit("set readTimeout in the DSN", "the transaction's context"),
	},
	Rule{
		In: mysql.funcs("(*mysqlRows).Close"), On: OnRead, What: "waiting for the rest of a MySQL result, in order to discard it", Honours: diagnose.No, MidAnswer: true,
		Fix: limit("set readTimeout in the DSN", "the query's context, in Rows.Close and so in QueryRowContext's Scan"),
	},
	Rule{In: mysql.funcs("(*textRows).Next", "(*binaryRows).Next"), On: OnRead, What: "waiting for the next rows from MySQL", MidAnswer: true, Fix: fixMySQLRead},
	Rule{On: OnRead, What: "waiting for MySQL's answer", Fix: fixMySQLRead},
	Rule{
		On: OnWrite, What: "sending a statement to MySQL",
		Fix: limit("set writeTimeout in the DSN", "timeout and readTimeout"),
	},
)
