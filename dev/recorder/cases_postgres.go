package main

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"

	"github.com/stuckdump/stuckdump/dev/recorder/internal/server"
)

var postgresCases = []hangCase{
	{"pgx-dial", server.Unaccepting, pgxConnect, stuck("net-dial", "postgres"), "Connect against a full accept queue."},
	{"pgx-handshake", server.Silent, pgxConnect, stuck("net-read", "postgres"), "Connect to a server that sends nothing."},
	{"pgx-query", server.Postgres, pgxQuery, stuck("net-read", "postgres"), "Exec on a frozen server."},
	{"pgx-rows", server.Postgres, pgxRows, stuck("net-read", "postgres"), "The server freezes in the middle of a large result."},
	{"pgx-write", server.Postgres, pgxWrite, stuck("net-write", "postgres"), "A large argument that is not read."},
	{"pgx-copy", server.Postgres, pgxCopy, stuck("net-read", "postgres"), "A COPY that is not answered."},
	{"pgx-copy-write", server.Postgres, pgxCopyWrite, stuck("net-write", "postgres"), "A large COPY that is not read."},
	{"pgx-copy-source", server.Postgres, pgxCopySource, waiting("select", "postgres").ctxVaries(), "A COPY whose source has no more rows yet, which is no fault of the server's."},
	{"pgx-sql-query", server.Postgres, pgxSQLQuery, stuck("net-read", "postgres"), "ExecContext through database/sql on a frozen server."},
	{"pgx-listen-idle", server.Postgres, pgxListen, waiting("net-read", "postgres"), "WaitForNotification, beside an idle pool."},
	{"pgxpool-connect", server.Silent, pgxpoolConnect, stuck("net-read", "postgres"), "Acquire waits for a new connection to a server that sends nothing."},
	{"pgxpool-leak", server.Postgres, pgxpoolLeak, stuck("pool-wait", "postgres"), "The one connection was never released."},
	{"pgxpool-held", server.Postgres, pgxpoolHeld, stuck("pool-wait", "postgres").behind("net-read"), "The one connection is in a long query."},
	{"pgxpool-close", server.Postgres, pgxpoolClose, stuck("pool-wait", "postgres"), "Close waits for a connection that was never released."},
	{"pq-handshake", server.Silent, pqHandshake, stuck("net-read", "postgres"), "PingContext, with a deadline, of a server that sends nothing."},
	{"pq-frozen", server.Postgres, pqFrozen, stuck("net-read", "postgres").ctxVaries(), "ExecContext, with a deadline, on a frozen server."},
	{"pq-slow-query", server.Postgres, pqSlowQuery, stuck("net-read", "postgres").ctxVaries(), "ExecContext of a long query on a live server."},
	{"pq-write", server.Postgres, pqWrite, stuck("net-write", "postgres"), "A large statement, with a deadline, that is not read."},
	{"pq-listen-connect", server.None, pqListenConnect, stuck("net-dial", "postgres"), "Listen on a port that refuses connections."},
	{"pq-listen-idle", server.Postgres, pqListen, waiting("chan-receive", "").ctxVaries(), "A Listener with no news, beside an idle pool."},
}

const longQuery = "select pg_sleep(600)"

func postgresURL(s *scene) string {
	return "postgres://postgres@" + s.addr + "/postgres?sslmode=disable"
}

func connectTimeout(limit time.Duration) string {
	return fmt.Sprintf("&connect_timeout=%.0f", limit.Seconds())
}

// openDB gives a pool that has one idle connection.
func openDB(ctx context.Context, driver, source string) *sql.DB {
	db := must(sql.Open(driver, source))
	check(db.PingContext(ctx))
	return db
}

func pgxConnect(ctx context.Context, s *scene) error {
	s.mark()
	return errOf(pgx.Connect(ctx, postgresURL(s)+connectTimeout(s.limit())))
}

func pgxQuery(ctx context.Context, s *scene) error {
	conn := must(pgx.Connect(ctx, postgresURL(s)+connectTimeout(decoy)+"&statement_timeout=1000"))
	s.stall()
	return errOf(conn.Exec(s.bound(ctx), "select 1"))
}

func pgxRows(ctx context.Context, s *scene) error {
	rows := must(must(pgx.Connect(ctx, postgresURL(s))).Query(s.bound(ctx), "select generate_series(1, 100000000)"))
	s.stall()
	for rows.Next() {
		must(rows.Values())
	}
	return rows.Err()
}

func pgxWrite(ctx context.Context, s *scene) error {
	conn := must(pgx.Connect(ctx, postgresURL(s)))
	const query = "select length($1::bytea)"
	must(conn.Exec(ctx, query, chunk))
	s.stall()
	return errOf(conn.Exec(s.bound(ctx), query, bulk()))
}

func pgxCopy(ctx context.Context, s *scene) error {
	conn := must(pgx.Connect(ctx, postgresURL(s)))
	must(conn.Exec(ctx, "create temporary table totals (n int)"))
	rows := [][]any{{1}}
	must(conn.CopyFrom(ctx, pgx.Identifier{"totals"}, []string{"n"}, pgx.CopyFromRows(rows)))
	s.stall()
	return errOf(conn.CopyFrom(s.bound(ctx), pgx.Identifier{"totals"}, []string{"n"}, pgx.CopyFromRows(rows)))
}

func pgxCopyWrite(ctx context.Context, s *scene) error {
	conn := must(pgx.Connect(ctx, postgresURL(s)))
	s.stall()
	return errOf(conn.PgConn().CopyFrom(s.bound(ctx), bytes.NewReader(bulk()), "copy totals from stdin"))
}

func pgxCopySource(ctx context.Context, s *scene) error {
	conn := must(pgx.Connect(ctx, postgresURL(s)))
	must(conn.Exec(ctx, "create temporary table totals (n int)"))
	ctx = s.bound(ctx)
	source := pgx.CopyFromFunc(func() ([]any, error) {
		if s.limit() == 0 {
			<-never
		}
		<-ctx.Done()
		return nil, ctx.Err()
	})
	s.mark()
	return errOf(conn.CopyFrom(ctx, pgx.Identifier{"totals"}, []string{"n"}, source))
}

func pgxSQLQuery(ctx context.Context, s *scene) error {
	db := openDB(ctx, "pgx", postgresURL(s))
	s.stall()
	return errOf(db.ExecContext(s.bound(ctx), "select 1"))
}

func pgxListen(ctx context.Context, s *scene) error {
	check(poolOfOne(ctx, s).Ping(ctx))
	conn := must(pgx.Connect(ctx, postgresURL(s)))
	must(conn.Exec(ctx, "listen orders"))
	s.mark()
	return errOf(conn.WaitForNotification(ctx))
}

func poolOfOne(ctx context.Context, s *scene) *pgxpool.Pool {
	return must(pgxpool.New(ctx, postgresURL(s)+"&pool_max_conns=1"))
}

func pgxpoolConnect(ctx context.Context, s *scene) error {
	pool := must(pgxpool.New(ctx, postgresURL(s)+connectTimeout(s.limit())))
	s.mark()
	return pool.Ping(ctx)
}

func pgxpoolLeak(ctx context.Context, s *scene) error {
	pool := poolOfOne(ctx, s)
	must(pool.Begin(ctx))
	s.mark()
	return errOf(pool.Exec(s.bound(ctx), "select 1"))
}

func pgxpoolHeld(ctx context.Context, s *scene) error {
	pool := poolOfOne(ctx, s)
	go func() { _, _ = pool.Exec(context.Background(), longQuery) }()
	until(func() bool { return pool.Stat().AcquiredConns() == 1 })
	s.mark()
	return errOf(pool.Exec(ctx, "select 1"))
}

func pgxpoolClose(ctx context.Context, s *scene) error {
	pool := poolOfOne(ctx, s)
	conn := must(pool.Acquire(ctx))
	s.afterLimit(func() error { conn.Release(); return nil })
	s.mark()
	pool.Close()
	return nil
}

func pqHandshake(ctx context.Context, s *scene) error {
	db := must(sql.Open("postgres", postgresURL(s)+connectTimeout(s.limit())))
	s.mark()
	return db.PingContext(withDecoy(ctx))
}

// A deadlineDialer is a pq.Dialer whose connections have the scene's deadline.
type deadlineDialer struct{ *scene }

func (d deadlineDialer) Dial(string, string) (net.Conn, error) { return dialWithDeadline(d.scene), nil }

func (d deadlineDialer) DialTimeout(network, address string, _ time.Duration) (net.Conn, error) {
	return d.Dial(network, address)
}

// openPq gives a connection of its own, since a pool would try again on another.
func openPq(ctx context.Context, s *scene) *sql.Conn {
	connector := must(pq.NewConnector(postgresURL(s)))
	connector.Dialer(deadlineDialer{s})
	return must(sql.OpenDB(connector).Conn(ctx))
}

func pqFrozen(ctx context.Context, s *scene) error {
	db := openPq(ctx, s)
	s.stall()
	return errOf(db.ExecContext(withDecoy(ctx), "select 1"))
}

func pqSlowQuery(ctx context.Context, s *scene) error {
	db := openDB(ctx, "postgres", fmt.Sprintf("%s&statement_timeout=%d", postgresURL(s), s.limit().Milliseconds()))
	s.mark()
	return errOf(db.ExecContext(ctx, longQuery))
}

func pqWrite(ctx context.Context, s *scene) error {
	db := openPq(ctx, s)
	statement := string(bulk())
	s.stall()
	return errOf(db.ExecContext(withDecoy(ctx), statement))
}

func pqListenConnect(_ context.Context, s *scene) error {
	listener := pq.NewListener(postgresURL(s), time.Hour, time.Hour, nil)
	s.afterLimit(listener.Close)
	s.mark()
	return listener.Listen("orders")
}

func pqListen(ctx context.Context, s *scene) error {
	openDB(ctx, "postgres", postgresURL(s))
	listener := pq.NewListener(postgresURL(s), time.Second, time.Minute, nil)
	check(listener.Listen("orders"))
	s.mark()
	<-listener.Notify
	return nil
}
