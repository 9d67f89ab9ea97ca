//nolint:errcheck // these calls are made to hang, and fail when the test ends
package diagnosis_test

import (
	"context"
	"net"
	"sync"
	"time"
)

type shelf struct {
	mu    sync.RWMutex
	items int
}

func (b *shelf) restock(held func()) {
	b.mu.Lock() // restock
	defer b.mu.Unlock()
	held()
}

func (b *shelf) browse(held func()) {
	b.mu.RLock() // browse
	defer b.mu.RUnlock()
	held()
}

// audit has given the lock up by the time that it blocks.
func (b *shelf) audit(after func()) {
	b.mu.Lock()
	b.items++
	b.mu.Unlock()
	after()
}

//go:noinline
func askSupplier(c net.Conn) { c.Read(make([]byte, 1)) }

// inside starts a goroutine that calls then from within enter, and returns once it is there.
func (s *scene) inside(enter func(func()), then func()) {
	in := make(chan struct{})
	s.runs.Go(func() { enter(func() { close(in); then() }) }) // inside
	<-in
}

// asking returns a call that hangs on a peer of its own.
func (s *scene) asking() (ask func(), peer string) {
	peer = s.silent()
	c := s.dial(peer)
	return func() { askSupplier(c) }, peer
}

// shelves returns one of several, of which the others are locked and waited for, and whose own
// method is blocked after it has unlocked.
func (s *scene) shelves() *shelf {
	all := make([]shelf, 4)
	c := s.dial(s.silent())
	for i := range all[1:] {
		s.inside(all[i+1].restock, func() { readReply(c) })
		s.runs.Go(func() { all[i+1].restock(func() {}) })
	}
	s.inside(all[0].audit, func() { readReply(c) })
	return &all[0]
}

// writerQueued returns once a writer holds up new readers.
func (b *shelf) writerQueued() {
	for b.mu.TryRLock() {
		b.mu.RUnlock()
		time.Sleep(time.Millisecond)
	}
}

var lockReadings = []reading{
	{
		name: "holder among decoys", chain: "lock askSupplier", heldAt: "restock", timeout: "no",
		set: func(s *scene) (call, string) {
			b := s.shelves()
			ask, peer := s.asking()
			s.inside(b.restock, ask)
			return func(context.Context) { b.restock(func() {}) }, peer
		},
	},
	{
		name: "writer behind readers", chain: "lock askSupplier", heldAt: "browse", cause: "behind 3 readers",
		set: func(s *scene) (call, string) {
			b := s.shelves()
			ask, peer := s.asking()
			s.inside(b.browse, func() { <-s.over })
			s.inside(b.browse, ask)
			s.inside(b.browse, func() { <-s.over })
			return func(context.Context) { b.restock(func() {}) }, peer
		},
	},
	{
		name: "reader behind a writer behind a reader", chain: "lock restock, lock askSupplier", heldAt: "restock",
		set: func(s *scene) (call, string) {
			b := s.shelves()
			ask, peer := s.asking()
			s.inside(b.browse, ask)
			s.runs.Go(func() { b.restock(func() {}) })
			b.writerQueued()
			return func(context.Context) { b.browse(func() {}) }, peer
		},
	},
	{
		name: "no holder", cause: "no goroutine is found to hold the lock", timeout: "no",
		set: func(s *scene) (call, string) {
			b := s.shelves()
			b.mu.Lock()
			s.after(b.mu.Unlock)
			return func(context.Context) { b.restock(func() {}) }, ""
		},
	},
	{
		name: "once", chain: "lock askSupplier", heldAt: "inside",
		set: func(s *scene) (call, string) {
			once, other, c := new(sync.Once), new(sync.Once), s.dial(s.silent())
			ask, peer := s.asking()
			s.inside(other.Do, func() { readReply(c) })
			s.inside(once.Do, ask)
			return func(context.Context) { once.Do(func() {}) }, peer
		},
	},
}

// The goroutines of a deadlock never end, so these are provoked in a process of their own.
var deadlockReadings = []reading{
	{
		name: "its own lock", chain: "lock restock", heldAt: "restock", neverEnds: true, cause: "its own goroutine holds",
		set: func(s *scene) (call, string) {
			b := s.shelves()
			return func(context.Context) { b.restock(func() { b.restock(func() {}) }) }, ""
		},
	},
	{
		name: "a read lock taken twice", chain: "lock restock, lock browse", heldAt: "restock", neverEnds: true, cause: "a read lock is taken twice",
		set: func(s *scene) (call, string) {
			b := s.shelves()
			ask, _ := s.asking()
			s.inside(b.browse, ask)
			return func(context.Context) {
				b.browse(func() {
					go b.restock(func() {})
					b.writerQueued()
					b.browse(func() {})
				})
			}, ""
		},
	},
	{
		name: "behind a cycle", chain: "lock restock, lock restock, lock restock", heldAt: "restock", neverEnds: true, cause: "a deadlock",
		set: func(s *scene) (call, string) {
			a, b, both := s.shelves(), s.shelves(), new(sync.WaitGroup)
			both.Add(2)
			swap := func(from, to *shelf) { from.restock(func() { both.Done(); both.Wait(); to.restock(func() {}) }) }
			go swap(a, b)
			go swap(b, a)
			both.Wait()
			return func(context.Context) { a.browse(func() {}) }, ""
		},
	},
	{
		name: "a send under the lock that the receiver wants", chain: "channel restock, lock produce", neverEnds: true, cause: "a deadlock",
		set: func(s *scene) (call, string) {
			b, results := s.shelves(), make(chan int)
			return func(context.Context) {
				b.restock(func() {
					go func() { b.restock(func() {}); <-results }()
					produce(results)
				})
			}, ""
		},
	},
	{
		name: "a nil channel", neverEnds: true,
		set: func(*scene) (call, string) { return func(context.Context) { produce(nil) }, "" },
	},
	{
		name: "behind a nil channel", chain: "channel produce", neverEnds: true,
		set: func(*scene) (call, string) {
			return func(context.Context) {
				done := make(chan bool)
				go func() { produce(nil); done <- true }()
				<-done
			}, ""
		},
	},
	{
		name: "behind a nil channel, with a way out", chain: "channel produce", context: "yes",
		set: func(*scene) (call, string) {
			return func(ctx context.Context) {
				done := make(chan bool)
				go func() { produce(nil); done <- true }()
				select {
				case <-done:
				case <-ctx.Done():
				}
			}, ""
		},
	},
	{
		name: "the receivers have gone", cause: "full, with 2 of 2; the other end has gone",
		set: func(*scene) (call, string) {
			return func(context.Context) {
				for queue := make(chan int, 2); ; {
					produce(queue)
				}
			}, ""
		},
	},
	{
		name: "a Done is missed", cause: "counter is 1; whoever owed a Done has gone",
		set: func(s *scene) (call, string) {
			ask, _ := s.asking()
			return func(context.Context) {
				var group sync.WaitGroup
				group.Add(2)
				go func() { group.Done(); ask() }()
				group.Wait()
			}, ""
		},
	},
}
