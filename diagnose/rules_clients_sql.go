package diagnose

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
	whatPostgresWrite   = "sending a statement to PostgreSQL"

	fixPgxConnect = "set connect_timeout in the connection string, which covers the dial, TLS and login for each host, or give the context a deadline"
	fixPgxQuery   = "give the query's context a deadline; statement_timeout and lock_timeout need a live server, and connect_timeout does not cover queries. pg_stat_activity shows what the server waits for"
)

var pgxRules = libraryRows(
	rule{library: "pgx", in: pgconn.funcs("*"), protocol: Postgres, span: ends, honours: Yes, conn: exclusive},
	rule{on: onDial, what: whatPostgresConnect, fix: fixPgxConnect},
	rule{in: pgconn.funcs("ConnectConfig"), on: onSocket, what: whatPostgresStartup, fix: fixPgxConnect},
	rule{
		in: pgconn.funcs("(*PgConn).WaitForNotification", "(*PgConn).ReceiveMessage"), on: onRead,
		what: "waiting for a PostgreSQL notification or replication message", span: endless,
		fix: "if it should not be silent this long, wait under a context with a deadline, and Ping between waits",
	},
	rule{on: onRead, what: whatPostgresAnswer, fix: fixPgxQuery},
	rule{
		on: onWrite, what: whatPostgresWrite,
		fix: "give the query's context a deadline; statement_timeout starts only once the server has read the statement",
	},
	rule{
		in: pgconn.funcs("(*PgConn).CopyFrom", "(*PgConn).peekMessage"), on: onLock | onChannel | onCond, kind: NetRead, what: whatPostgresAnswer, fix: fixPgxQuery,
		helpers: []helper{
			{in: pgconn.funcs("(*PgConn).CopyFrom"), on: onWrite, link: started, phase: &rule{kind: NetWrite, what: "sending COPY data to PostgreSQL"}},
			{in: pgconn.funcs("*"), on: onRead, link: started},
			{in: frames{"github.com/jackc/pgx/pgconn/internal/bgreader.(*BGReader).bgRead"}, link: sameReceiver},
		},
	},
	rule{
		in: frames{"github.com/jackc/puddle.(*Pool).initResourceValue"}, with: pgxpool.funcs("*"), on: onSelect,
		kind: NetDial, what: "waiting for a new connection to PostgreSQL", fix: fixPgxConnect,
		helpers: []helper{
			{in: pgconn.funcs("ConnectConfig"), on: onRead, link: started, phase: &rule{kind: NetRead, what: whatPostgresStartup}},
			{in: pgconn.funcs("ConnectConfig"), link: started},
		},
	},
	rule{
		in: pgxpool.funcs("(*Pool).Acquire"), on: onChannel | onCond,
		kind: PoolWait, what: "waiting for a connection from pgxpool", heldBy: pgxHolders,
		fix: "give the context a deadline, since pgxpool has no acquire timeout; close every Rows, end every Tx and Release every Conn; raise pool_max_conns only if the holders are healthy",
	},
	rule{
		in: pgxpool.funcs("(*Pool).Close"), on: onWaitGroup | onCond,
		kind: PoolWait, what: "closing pgxpool waits for its connections to be released", honours: No, heldBy: pgxHolders,
		fix: "close every Rows, end every Tx and Release every Conn before Close, which has no timeout",
	},
)

// pgxHolders includes pgconn, since a connection that was acquired is often used with no pgxpool frame.
var pgxHolders = append(pgconn.funcs("(*PgConn).*"), pgxpool.funcs("(*Conn).*", "(*Tx).*", "(*poolRows).*", "(*Pool).AcquireFunc")...)

const fixPqFrozen = "on cancel, lib/pq only asks the server to stop, and it has no read or write timeout: against a frozen or lost server use pgx, or a Dialer whose connections set deadlines"

var pqRules = libraryRows(
	rule{library: "lib/pq", in: pq.funcs("*"), protocol: Postgres, span: ends, conn: exclusive},
	rule{on: onDial, what: whatPostgresConnect, honours: NotKnown, fix: "set connect_timeout in the connection string"},
	rule{
		in: pq.funcs("(*Connector).open", "(*conn).startup", "(*conn).ssl"), on: onSocket, what: whatPostgresStartup, honours: No,
		fix: "set connect_timeout in the connection string; lib/pq ignores the context between the dial and the end of the login",
	},
	rule{on: onRead, what: whatPostgresAnswer, honours: NotKnown, fix: "a context deadline or statement_timeout ends a slow query; but " + fixPqFrozen},
	rule{on: onWrite, what: whatPostgresWrite, honours: No, fix: fixPqFrozen},
	rule{
		in: pq.funcs("(*ListenerConn).ExecSimpleQuery", "(*copyin).Close"), on: onReceive,
		kind: NetRead, what: whatPostgresAnswer, honours: NotKnown, conn: shared, fix: fixPqFrozen,
	},
	rule{
		in: pq.funcs("(*Listener).Listen"), on: onCond, kind: NetDial, what: whatPostgresConnect, honours: No,
		fix: "Listen waits until the Listener has connected, however long: log the errors that its event callback gets, and Close it to give up",
	},
)

var mysqlRules = libraryRows(
	rule{library: "go-sql-driver/mysql", in: mysql.funcs("*"), protocol: MySQL, span: ends, honours: Yes, conn: exclusive},
	rule{on: onDial, what: "connecting to MySQL", fix: "set timeout in the DSN, or give the context a deadline"},
	rule{
		in: mysql.funcs("(*connector).Connect"), on: onSocket, what: "waiting for MySQL to accept the session",
		fix: "set readTimeout in the DSN, or give the context a deadline; the DSN's timeout covers only the dial",
	},
	rule{
		in: mysql.funcs("(*mysqlTx).Commit", "(*mysqlTx).Rollback"), on: onSocket, what: "waiting for MySQL to end the transaction", honours: No,
		fix: "set readTimeout in the DSN: the driver does not watch the transaction's context during Commit and Rollback",
	},
	rule{
		on: onRead, what: "waiting for MySQL's answer",
		fix: "use the Context methods with a deadline, or set readTimeout in the DSN, whose timeout covers only the dial. SHOW PROCESSLIST shows what the server waits for",
	},
	rule{
		on: onWrite, what: "sending a statement to MySQL",
		fix: "use the Context methods with a deadline, or set writeTimeout in the DSN; timeout and readTimeout do not cover a write",
	},
)
