//nolint:errcheck // these calls are made to hang, and fail when the test ends
package diagnosis_test

import (
	"context"
	"iter"
	"log"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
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

type workerPool struct{ tasks sync.WaitGroup }

func (p *workerPool) work(c net.Conn) { readReply(c); p.tasks.Done() }
func (p *workerPool) drain()          { p.tasks.Wait() }

func produce(results chan<- int) { results <- 1 }

var goroutineHangs = []hang{
	{
		name: "lock behind a read", site: "count", kind: diagnose.Lock, root: diagnose.NetRead, rootSite: "readReply", honours: diagnose.No, evidence: "very object", profileSaysLess: true,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			s.refreshing(s.silent())
			c := s.refreshing(addr)
			return func(context.Context) { c.count() }, addr
		},
	},
	{
		name: "read lock behind a read", site: "lookup", profileSaysLess: true, kind: diagnose.Lock, root: diagnose.NetRead, rootSite: "readReply",
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := s.refreshing(addr)
			return func(context.Context) { c.lookup() }, addr
		},
	},
	{
		name: "lock taken twice", site: "count", kind: diagnose.Lock, evidence: "hold the lock itself",
		set: func(s *scene) (call, string) {
			c := &cache{}
			s.after(c.mu.Unlock)
			return func(context.Context) { c.countTwice() }, ""
		},
	},
	{
		name: "lock never unlocked", site: "count", kind: diagnose.Lock, evidence: "do not say who holds",
		set: func(s *scene) (call, string) {
			c := &cache{}
			c.mu.Lock()
			s.after(c.mu.Unlock)
			return func(context.Context) { c.count() }, ""
		},
	},
	{
		name: "lock cycle", site: "transfer", kind: diagnose.Lock, evidence: "do not say who holds",
		set: func(s *scene) (call, string) {
			a, b, both := &account{}, &account{}, &sync.WaitGroup{}
			both.Add(2)
			s.runs.Go(func() { transfer(b, a, both) })
			s.after(func() { a.mu.Unlock(); b.mu.Unlock() })
			return func(context.Context) { transfer(a, b, both) }, ""
		},
	},
	{
		name: "once", kind: diagnose.Lock, what: "sync.Once", root: diagnose.NetRead, rootSite: "readReply", likely: true,
		set: func(s *scene) (call, string) {
			addr, once, began := s.silent(), &sync.Once{}, make(chan struct{})
			c := s.dial(addr)
			s.runs.Go(func() { once.Do(func() { close(began); readReply(c) }) })
			<-began
			return func(context.Context) { once.Do(func() {}) }, addr
		},
	},
	{
		name: "logger behind a full pipe", kind: diagnose.Lock, root: diagnose.FileIO,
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
		name: "wait groups, nested", site: "gather", kind: diagnose.WaitGroup, protocol: diagnose.HTTP, root: diagnose.NetRead, rootSite: "fetch", honours: diagnose.Yes,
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
		name: "wait group behind a send", site: "gather", kind: diagnose.WaitGroup, root: diagnose.ChanSend, rootSite: "produce", honours: diagnose.No,
		set: func(s *scene) (call, string) {
			results := make(chan int)
			s.after(func() { <-results })
			return func(context.Context) { gather(func() { produce(results) }) }, ""
		},
	},
	{
		name: "wait group behind a lock behind a read", site: "gather", profileSaysLess: true, kind: diagnose.WaitGroup, root: diagnose.NetRead, rootSite: "readReply", honours: diagnose.No,
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := s.refreshing(addr)
			return func(context.Context) { gather(c.count) }, addr
		},
	},
	{
		name: "result of a child", kind: diagnose.Select, root: diagnose.NetRead, rootSite: "readReply",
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
		name: "channel as a semaphore", site: "limited", kind: diagnose.ChanSend,
		set: func(s *scene) (call, string) {
			addr, places, in := s.silent(), make(chan int, 1), make(chan struct{})
			c := s.dial(addr)
			s.runs.Go(func() { limited(places, func() { close(in); readReply(c) }) })
			<-in
			return func(context.Context) { limited(places, func() {}) }, ""
		},
	},
	{
		name: "pulled iterator", kind: diagnose.ChanReceive, what: "iter.Pull", root: diagnose.NetRead, rootSite: "readReply",
		set: func(s *scene) (call, string) {
			addr := s.silent()
			c := s.dial(addr)
			return func(context.Context) {
				next, stop := iter.Pull(func(func(int) bool) { readReply(c) })
				defer stop()
				next()
			}, addr
		},
	},
	{
		name: "worker pool that does not drain", site: "drain", kind: diagnose.WaitGroup,
		set: func(s *scene) (call, string) {
			addr, p := s.silent(), &workerPool{}
			c := s.dial(addr)
			p.tasks.Add(1)
			s.runs.Go(func() { p.work(c) })
			return func(context.Context) { p.drain() }, ""
		},
	},
	{
		name: "cond", kind: diagnose.Cond,
		set: func(s *scene) (call, string) {
			c := sync.NewCond(&sync.Mutex{})
			s.after(c.Broadcast)
			return func(context.Context) { c.L.Lock(); c.Wait() }, ""
		},
	},
	{
		name: "context", kind: diagnose.ChanReceive, honours: diagnose.NotKnown,
		set: func(*scene) (call, string) { return func(ctx context.Context) { <-ctx.Done() }, "" },
	},
	{
		name: "sleep", kind: diagnose.Sleep,
		set: func(*scene) (call, string) {
			return func(ctx context.Context) {
				for ctx.Err() == nil {
					time.Sleep(time.Millisecond * 300)
				}
			}, ""
		},
	},
	{
		name: "spin", kind: diagnose.Busy,
		set: func(s *scene) (call, string) {
			var stop atomic.Bool
			s.after(func() { stop.Store(true) })
			return func(context.Context) {
				for spins := 0; !stop.Load(); {
					spins++
				}
			}, ""
		},
	},
	{
		name: "deep stack", site: "descend", kind: diagnose.ChanReceive,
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
