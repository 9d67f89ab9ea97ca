package diagnose_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"log"
	"net"
	"net/rpc"
	"net/smtp"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/stuckdump/stuckdump/diagnose"
)

//go:noinline
func readReply(c net.Conn) { c.Read(make([]byte, 1)) }

type cache struct {
	hits int
	mu   sync.RWMutex
}

//go:noinline
func (c *cache) refresh(from net.Conn, locked func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	locked()
	readReply(from)
	c.hits = 0
}

//go:noinline
func (c *cache) lookup() {
	c.mu.RLock()
	defer c.mu.RUnlock()
}

//go:noinline
func (c *cache) count() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hits++
}

//go:noinline
func (c *cache) countTwice() {
	c.mu.Lock()
	c.count()
	c.hits++
}

func (s *scene) refreshing(addr string) *cache {
	c, conn, locked := &cache{}, s.dial(addr), make(chan struct{})
	s.runs.Go(func() { c.refresh(conn, func() { close(locked) }) })
	<-locked
	return c
}

type account struct{ mu sync.Mutex }

//go:noinline
func transfer(from, to *account, both *sync.WaitGroup) {
	from.mu.Lock()
	both.Done()
	both.Wait()
	to.mu.Lock()
}

func gather(fns ...func()) {
	var wg sync.WaitGroup
	for _, fn := range fns {
		wg.Go(fn)
	}
	wg.Wait()
}

func produce(results chan<- int) { results <- 1 }

var goroutineHangs = []hang{
	{
		name: "lock behind a read", site: "count", kind: Lock, root: NetRead, rootSite: "readReply", honours: No, evidence: "very object", profileSaysLess: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			s.refreshing(s.silent())
			c := s.refreshing(addr)
			return func(context.Context) { c.count() }, addr
		},
	},
	{
		name: "read lock behind a read", site: "lookup", kind: Lock, root: NetRead, rootSite: "readReply",
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := s.refreshing(addr)
			return func(context.Context) { c.lookup() }, addr
		},
	},
	{
		name: "lock taken twice", site: "count", kind: Lock, evidence: "hold the lock itself",
		set: func(s *scene) (call, string) {
			c := &cache{}
			s.after(c.mu.Unlock)
			return func(context.Context) { c.countTwice() }, ""
		},
	},
	{
		name: "lock never unlocked", site: "count", kind: Lock, evidence: "without unlocking",
		set: func(s *scene) (call, string) {
			c := &cache{}
			c.mu.Lock()
			s.after(c.mu.Unlock)
			return func(context.Context) { c.count() }, ""
		},
	},
	{
		name: "lock cycle", site: "transfer", kind: Lock, root: Lock, rootSite: "transfer", evidence: "deadlock", profileSaysLess: true,
		set: func(s *scene) (call, string) {
			a, b, both := &account{}, &account{}, &sync.WaitGroup{}
			both.Add(2)
			s.runs.Go(func() { transfer(b, a, both) })
			s.after(func() { a.mu.Unlock(); b.mu.Unlock() })
			return func(context.Context) { transfer(a, b, both) }, ""
		},
	},
	{
		name: "once", kind: Lock, what: "sync.Once", root: NetRead, rootSite: "readReply", likely: true,
		set: func(s *scene) (call, string) {
			addr, once, began := s.silent(), &sync.Once{}, make(chan struct{})
			c := s.dial(addr)
			s.runs.Go(func() { once.Do(func() { close(began); readReply(c) }) })
			<-began
			return func(context.Context) { once.Do(func() {}) }, addr
		},
	},
	{
		name: "logger behind a full pipe", kind: Lock, root: FileIO,
		set: func(s *scene) (call, string) {
			r, w, _ := os.Pipe()
			s.closing(r)
			s.closing(w)
			logger := log.New(w, "", 0)
			s.runs.Go(func() { logger.Print(string(make([]byte, 1<<20))) })
			r.Read(make([]byte, 1))
			return func(context.Context) { logger.Print("next") }, ""
		},
	},
	{
		name: "wait groups, nested", site: "gather", kind: WaitGroup, protocol: HTTP, root: NetRead, rootSite: "fetch", honours: Yes, proven: true, owned: true,
		set: func(s *scene) (call, string) {
			site := s.site(plain)
			return func(ctx context.Context) {
				gather(func() { <-ctx.Done() }, func() {
					gather(func() { fetch(ctx, site.client, site.url, nil) }, func() { fetch(ctx, site.client, site.url, nil) })
				})
			}, site.addr
		},
	},
	{
		name: "wait group behind a send", site: "gather", kind: WaitGroup, root: ChanSend, rootSite: "produce", honours: No, proven: true,
		set: func(s *scene) (call, string) {
			results := make(chan int)
			s.after(func() { <-results })
			return func(context.Context) { gather(func() { produce(results) }) }, ""
		},
	},
	{
		name: "wait group behind a lock behind a read", site: "gather", kind: WaitGroup, root: NetRead, rootSite: "readReply", honours: No,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := s.refreshing(addr)
			return func(context.Context) { gather(c.count) }, addr
		},
	},
	{
		name: "result of a child", kind: Select, root: NetRead, rootSite: "readReply",
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := s.dial(addr)
			return func(ctx context.Context) {
				done := make(chan struct{})
				go func() { readReply(c); close(done) }()
				select {
				case <-done:
				case <-ctx.Done():
				}
			}, addr
		},
	},
	{
		name: "channel as a semaphore", site: "limited", kind: ChanSend, root: NetRead, rootSite: "readReply", likely: true,
		set: func(s *scene) (call, string) {
			addr, places, in := s.silent(), make(chan int, 1), make(chan struct{})
			c := s.dial(addr)
			s.runs.Go(func() { limited(places, func() { close(in); readReply(c) }) })
			<-in
			return func(context.Context) { limited(places, func() {}) }, addr
		},
	},
	{
		name: "cond", kind: Cond,
		set: func(s *scene) (call, string) {
			c := sync.NewCond(&sync.Mutex{})
			s.after(c.Broadcast)
			return func(context.Context) { c.L.Lock(); c.Wait() }, ""
		},
	},
	{
		name: "context", kind: ChanReceive, honours: NotKnown,
		set: func(*scene) (call, string) { return func(ctx context.Context) { <-ctx.Done() }, "" },
	},
	{
		name: "sleep", kind: Sleep,
		set: func(*scene) (call, string) {
			return func(ctx context.Context) {
				for ctx.Err() == nil {
					time.Sleep(time.Millisecond * 300)
				}
			}, ""
		},
	},
	{
		name: "spin", kind: Busy,
		set: func(s *scene) (call, string) {
			var stop atomic.Bool
			s.after(func() { stop.Store(true) })
			return func(context.Context) {
				for !stop.Load() {
				}
			}, ""
		},
	},
	{
		name: "deep stack", site: "descend", kind: ChanReceive,
		set: func(*scene) (call, string) { return func(ctx context.Context) { descend(ctx, 300) }, "" },
	},
}

//go:noinline
func limited(places chan int, work func()) {
	places <- 1
	work()
	<-places
}

func descend(ctx context.Context, depth int) {
	if depth == 0 {
		<-ctx.Done()
		return
	}
	descend(ctx, depth-1)
}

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
		name: "sql, unknown driver", site: "update", kind: NetRead, what: "database", owned: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			s.busyDatabase(s.silent())
			db := s.database(addr)
			return func(ctx context.Context) { update(ctx, db) }, addr
		},
	},
	{
		name: "sql pool behind a query", site: "update", kind: PoolWait, root: NetRead, rootSite: "update", honours: Yes,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			s.busyDatabase(s.silent())
			db := s.busyDatabase(addr)
			return func(ctx context.Context) { update(ctx, db) }, addr
		},
	},
	{
		name: "sql pool behind a transaction", site: "update", kind: PoolWait, root: NetRead, rootSite: "readReply", likely: true, profileSaysLess: true,
		set: func(s *scene) (call, string) {
			addr, db, began := s.silent(), s.database(s.silent()), make(chan struct{})
			c := s.dial(addr)
			s.runs.Go(func() { inTransaction(db, func() { close(began); readReply(c) }) })
			<-began
			return func(ctx context.Context) { update(ctx, db) }, addr
		},
	},
	{
		name: "sql pool, inside its own transaction", site: "update", kind: PoolWait, evidence: "waiting for it again",
		set: func(s *scene) (call, string) {
			db := s.database(s.silent())
			return func(ctx context.Context) { inTransaction(db, func() { update(ctx, db) }) }, ""
		},
	},
	{
		name: "rpc", kind: NetRead, protocol: RPC, honours: No,
		set: func(s *scene) (call, string) {
			s.dial(s.silent())
			addr := s.silent()
			client := rpc.NewClient(s.dial(addr))
			return func(context.Context) { client.Call("A.B", 1, new(int)) }, addr
		},
	},
	{
		name: "smtp", kind: NetRead, protocol: SMTP, honours: No, owned: true,
		set: func(s *scene) (call, string) {
			addr := s.serve(func(c net.Conn) { io.WriteString(c, "220 ready\r\n") })
			return func(context.Context) { smtp.SendMail(addr, nil, "a@a.test", []string{"b@a.test"}, nil) }, addr
		},
	},
	{
		name: "child process", kind: Subprocess, honours: Yes,
		set: func(s *scene) (call, string) {
			return func(ctx context.Context) { s.command(ctx, "read x").Output() }, ""
		},
	},
	{
		name: "orphan that keeps the output open", kind: Subprocess, what: "still holds its output", honours: No,
		set: func(s *scene) (call, string) {
			return func(ctx context.Context) { s.command(ctx, orphanKeepsOutput).Output() }, ""
		},
	},
	{
		name: "full pipe", kind: FileIO, what: "full pipe", honours: No,
		set: func(s *scene) (call, string) {
			r, w, _ := os.Pipe()
			s.closing(r)
			s.closing(w)
			return func(context.Context) { w.Write(make([]byte, 1<<20)) }, ""
		},
	},
	{
		name: "file lock", kind: FileIO, what: "file lock", honours: No,
		set: func(s *scene) (call, string) {
			path := filepath.Join(s.TempDir(), "lock")
			held, wanted := must(os.Create(path)), must(os.Open(path))
			syscall.Flock(int(held.Fd()), syscall.LOCK_EX)
			s.closing(held)
			return func(context.Context) { syscall.Flock(int(wanted.Fd()), syscall.LOCK_EX); wanted.Close() }, ""
		},
	},
	{
		name: "io.Pipe", kind: ChanReceive, what: "io.Pipe", honours: No,
		set: func(s *scene) (call, string) {
			r, w := io.Pipe()
			s.closing(w)
			return func(context.Context) { io.ReadAll(r) }, ""
		},
	},
}
