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
	whatPostgresRows    = "waiting for the next rows from PostgreSQL"
	whatPostgresWrite   = "sending a statement to PostgreSQL"

	fixPgxConnect = "set connect_timeout in the connection string, which covers the dial, TLS and login for each host, or give the context a deadline"
	fixPgxQuery   = "give the query's context a deadline; statement_timeout and lock_timeout need a live server, and connect_timeout does not cover queries. pg_stat_activity shows what the server waits for"
)

var pgxRules = libraryRows(
	rule{library: "pgx", in: pgconn.funcs("*"), protocol: Postgres, span: ends, honours: Yes, conn: exclusive},
	rule{on: onDial, what: whatPostgresConnect, fix: fixPgxConnect},
	rule{over: "crypto/tls", protocol: TLS, what: whatTLS, fix: fixPgxConnect},
	rule{in: pgconn.funcs("ConnectConfig"), on: onSocket, what: whatPostgresStartup, fix: fixPgxConnect},
	rule{
		in: pgconn.funcs("(*PgConn).WaitForNotification", "(*PgConn).ReceiveMessage"), on: onRead | onCond,
		kind: NetRead, what: "waiting for a PostgreSQL notification or replication message", span: endless,
		fix: "if it should not be silent this long, wait under a context with a deadline, and Ping between waits",
	},
	rule{in: pgconn.funcs("(*ResultReader).NextRow"), on: onRead, what: whatPostgresRows, midAnswer: true, fix: fixPgxQuery},
	rule{on: onRead, what: whatPostgresAnswer, fix: fixPgxQuery},
	rule{
		on: onWrite, what: whatPostgresWrite,
		fix: "give the query's context a deadline; statement_timeout starts only once the server has read the statement",
	},
	rule{
		in: pgconn.funcs("(*PgConn).CopyFrom", "(*PgConn).peekMessage"), on: onLock | onChannel | onCond, kind: NetRead, what: whatPostgresAnswer, fix: fixPgxQuery,
		helpers: []helper{
			{in: pgconn.funcs("(*PgConn).CopyFrom"), on: onWrite, link: started, phase: &rule{kind: NetWrite, what: "sending COPY data to PostgreSQL"}},
			{in: pgconn.funcs("(*PgConn).CopyFrom"), on: onChannel, link: started, phase: &rule{
				kind: Select, what: "a COPY waits for the program to supply rows", span: endless, honours: NotKnown,
				fix: "have the CopyFromSource or reader give up when the context ends: CopyFrom does not return before it does",
			}},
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

const (
	fixPqConnect = "set connect_timeout in the connection string; lib/pq ignores the context between the dial and the end of the login"
	fixPqFrozen  = "on cancel, lib/pq only asks the server to stop, and it has no read or write timeout: against a frozen or lost server use pgx, or a Dialer whose connections set deadlines"
	fixPqQuery   = "a context deadline or statement_timeout ends a slow query; but " + fixPqFrozen
)

var pqRules = libraryRows(
	rule{library: "lib/pq", in: pq.funcs("*"), protocol: Postgres, span: ends, conn: exclusive},
	rule{in: pq.funcs("(*ListenerConn).listenerConnLoop", "(*conn).cancel"), span: plumbing},
	rule{on: onDial, what: whatPostgresConnect, honours: NotKnown, fix: "set connect_timeout in the connection string"},
	rule{over: "crypto/tls", protocol: TLS, what: whatTLS, honours: No, fix: fixPqConnect},
	rule{in: pq.funcs("(*Connector).open"), on: onSocket, what: whatPostgresStartup, honours: No, fix: fixPqConnect},
	rule{in: pq.funcs("(*rows).Next"), on: onRead, what: whatPostgresRows, honours: NotKnown, midAnswer: true, fix: fixPqQuery},
	rule{on: onRead, what: whatPostgresAnswer, honours: NotKnown, fix: fixPqQuery},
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

const (
	fixMySQLConnect = "set readTimeout in the DSN, or give the context a deadline; the DSN's timeout covers only the dial"
	fixMySQLQuery   = "use the Context methods with a deadline, or set readTimeout in the DSN, whose timeout covers only the dial. SHOW PROCESSLIST shows what the server waits for"
)

var mysqlRules = libraryRows(
	rule{library: "go-sql-driver/mysql", in: mysql.funcs("*"), protocol: MySQL, span: ends, honours: Yes, conn: exclusive},
	rule{on: onDial, what: "connecting to MySQL", fix: "set timeout in the DSN, or give the context a deadline"},
	rule{over: "crypto/tls", protocol: TLS, what: whatTLS, fix: fixMySQLConnect},
	rule{in: mysql.funcs("(*connector).Connect"), on: onSocket, what: "waiting for MySQL to accept the session", fix: fixMySQLConnect},
	rule{
		in: mysql.funcs("(*mysqlTx).Commit", "(*mysqlTx).Rollback"), on: onSocket, what: "waiting for MySQL to end the transaction", honours: No,
		fix: "set readTimeout in the DSN: the driver does not watch the transaction's context during Commit and Rollback",
	},
	rule{in: mysql.funcs("(*textRows).Next", "(*binaryRows).Next"), on: onRead, what: "waiting for the next rows from MySQL", midAnswer: true, fix: fixMySQLQuery},
	rule{on: onRead, what: "waiting for MySQL's answer", fix: fixMySQLQuery},
	rule{
		on: onWrite, what: "sending a statement to MySQL",
		fix: "use the Context methods with a deadline, or set writeTimeout in the DSN; timeout and readTimeout do not cover a write",
	},
)
