//nolint:errcheck // these calls are made to hang, and fail when the test ends
package diagnosis_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"net/rpc"
	"net/smtp"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
)

// A lineDriver is a database/sql driver whose statements wait for a byte from the server.
type lineDriver struct {
	driver.Conn
	dial func() net.Conn
	conn net.Conn
}

func (d *lineDriver) Connect(context.Context) (driver.Conn, error) {
	return &lineDriver{conn: d.dial()}, nil
}
func (d *lineDriver) Driver() driver.Driver     { return nil }
func (d *lineDriver) Close() error              { return nil }
func (d *lineDriver) Begin() (driver.Tx, error) { return d, nil }
func (d *lineDriver) Commit() error             { return nil }
func (d *lineDriver) Rollback() error           { return nil }

func (d *lineDriver) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	d.conn.Read(make([]byte, 1))
	return nil, errors.New("no answer")
}

func (s *scene) database(addr string) *sql.DB {
	db := sql.OpenDB(&lineDriver{dial: func() net.Conn { return s.dial(addr) }})
	db.SetMaxOpenConns(1)
	s.Cleanup(func() { go db.Close() })
	return db
}

func (s *scene) busyDatabase(addr string) *sql.DB {
	db := s.database(addr)
	db.Ping()
	s.runs.Go(func() { update(context.Background(), db) })
	for db.Stats().InUse == 0 {
		time.Sleep(time.Millisecond)
	}
	return db
}

func update(ctx context.Context, db *sql.DB) { db.ExecContext(ctx, "update") }

func inTransaction(db *sql.DB, work func()) {
	tx := must(db.Begin())
	defer tx.Rollback()
	work()
}

// command runs a shell script that can wait for the end of the scene by reading its input.
func (s *scene) command(ctx context.Context, script string) *exec.Cmd {
	r, w, _ := os.Pipe()
	s.closing(w)
	s.Cleanup(func() { r.Close() })
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Stdin = r
	return cmd
}

const orphanKeepsOutput = "exec 3<&0; cat <&3 &"

var libraryHangs = []hang{
	{
		name: "sql, unknown driver", site: "update", kind: diagnose.NetRead, what: "database", owned: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			s.busyDatabase(s.silent())
			db := s.database(addr)
			return func(ctx context.Context) { update(ctx, db) }, addr
		},
	},
	{
		name: "sql pool behind a query", site: "update", kind: diagnose.PoolWait, root: diagnose.NetRead, rootSite: "update", honours: diagnose.Yes,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			s.busyDatabase(s.silent())
			db := s.busyDatabase(addr)
			return func(ctx context.Context) { update(ctx, db) }, addr
		},
	},
	{
		name: "sql pool behind a transaction", site: "update", kind: diagnose.PoolWait, root: diagnose.NetRead, rootSite: "readReply", likely: true, profileSaysLess: true,
		set: func(s *scene) (call, string) {
			addr, db, began := s.silent(), s.database(s.silent()), make(chan struct{})
			c := s.dial(addr)
			s.runs.Go(func() { inTransaction(db, func() { close(began); readReply(c) }) })
			<-began
			return func(ctx context.Context) { update(ctx, db) }, addr
		},
	},
	{
		name: "sql pool, inside its own transaction", site: "update", kind: diagnose.PoolWait, evidence: "waiting for it again",
		set: func(s *scene) (call, string) {
			db := s.database(s.silent())
			return func(ctx context.Context) { inTransaction(db, func() { update(ctx, db) }) }, ""
		},
	},
	{
		name: "rpc", kind: diagnose.NetRead, protocol: diagnose.RPC, honours: diagnose.No,
		set: func(s *scene) (call, string) {
			s.dial(s.silent())
			addr := s.silent()
			client := rpc.NewClient(s.dial(addr))
			return func(context.Context) { client.Call("A.B", 1, new(int)) }, addr
		},
	},
	{
		name: "smtp", kind: diagnose.NetRead, protocol: diagnose.SMTP, honours: diagnose.No, owned: true,
		set: func(s *scene) (call, string) {
			addr := s.serve(func(c net.Conn) { io.WriteString(c, "220 ready\r\n") })
			return func(context.Context) { smtp.SendMail(addr, nil, "a@a.test", []string{"b@a.test"}, nil) }, addr
		},
	},
	{
		name: "child process", kind: diagnose.Subprocess, honours: diagnose.Yes,
		set: func(s *scene) (call, string) {
			return func(ctx context.Context) { s.command(ctx, "read x").Output() }, ""
		},
	},
	{
		name: "orphan that keeps the output open", kind: diagnose.Subprocess, what: "still holds its output", honours: diagnose.No,
		set: func(s *scene) (call, string) {
			return func(ctx context.Context) { s.command(ctx, orphanKeepsOutput).Output() }, ""
		},
	},
	{
		name: "full pipe", kind: diagnose.FileIO, what: "full pipe", honours: diagnose.No,
		set: func(s *scene) (call, string) {
			r, w, _ := os.Pipe()
			s.closing(r)
			s.closing(w)
			return func(context.Context) { w.Write(make([]byte, 1<<20)) }, ""
		},
	},
	{
		name: "file lock", kind: diagnose.FileIO, what: "file lock", honours: diagnose.No,
		set: func(s *scene) (call, string) {
			path := filepath.Join(s.TempDir(), "lock")
			held, wanted := must(os.Create(path)), must(os.Open(path))
			syscall.Flock(int(held.Fd()), syscall.LOCK_EX)
			s.closing(held)
			return func(context.Context) { syscall.Flock(int(wanted.Fd()), syscall.LOCK_EX); wanted.Close() }, ""
		},
	},
	{
		name: "io.Pipe", kind: diagnose.ChanReceive, what: "io.Pipe", honours: diagnose.No,
		set: func(s *scene) (call, string) {
			r, w := io.Pipe()
			s.closing(w)
			return func(context.Context) { io.ReadAll(r) }, ""
		},
	},
}
