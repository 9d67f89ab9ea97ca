package watchdog

import (
	"container/heap"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Run ids and slots are unique in the process, since one dump has the runs of all its watchdogs.
var (
	lastRunID atomic.Uint64
	lastSlot  atomic.Uint32
)

// idBlock is how many run ids a shard reserves at a time.
const idBlock = 64

// A runTable holds every run under way, in shards so that cores do not contend.
type runTable struct {
	shards []shard
	turn   atomic.Uint32
	// nearby remembers the shard that each processor used last.
	nearby sync.Pool
}

type shard struct {
	mu        sync.Mutex
	queue     runQueue
	freeSlots []*slot
	lastID    uint64
	proxy     *parentProxy
	_         [64]byte // keeps neighbours off one cache line
}

// A slot is a run's place in a shard. The next run there reuses it, so that labels have few values.
type slot struct {
	shard      *shard
	slotNumber uint32
}

func newRunTable() *runTable { return &runTable{shards: make([]shard, runtime.GOMAXPROCS(0))} }

func (t *runTable) lockShard() *shard {
	s, _ := t.nearby.Get().(*shard)
	if s == nil || !s.mu.TryLock() {
		s = &t.shards[t.turn.Add(1)%uint32(len(t.shards))]
		s.mu.Lock()
	}
	t.nearby.Put(s)
	return s
}

// insert gives r its id and slot, unless closed is set. That is read under the shard's lock, so
// that Shutdown either sees the run or has refused it.
func (t *runTable) insert(r *run, parentDone <-chan struct{}, closed *atomic.Bool) bool {
	s := t.lockShard()
	defer s.mu.Unlock()
	if closed != nil && closed.Load() {
		return false
	}
	if s.lastID%idBlock == 0 {
		s.lastID = lastRunID.Add(idBlock) - idBlock
	}
	s.lastID++
	if n := len(s.freeSlots); n > 0 {
		r.slot, s.freeSlots = s.freeSlots[n-1], s.freeSlots[:n-1]
	} else {
		r.slot = &slot{s, lastSlot.Add(1)}
	}
	r.id = s.lastID
	s.joinProxy(r, parentDone)
	// Runs mostly start in the order of their checks, and then need not move in the heap.
	r.index, s.queue = int32(len(s.queue)), append(s.queue, r)
	if r.checkAt < s.queue[(r.index-1)/2].checkAt {
		heap.Fix(&s.queue, int(r.index))
	}
	return true
}

// eachShard calls f with each shard locked in turn.
func (t *runTable) eachShard(f func(*shard)) {
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		f(s)
		s.mu.Unlock()
	}
}

// A liveRun is a run with a copy of its start, which its shard's lock guards.
type liveRun struct {
	*run
	since instant
}

// filter returns the runs under way that keep accepts. It is called under a shard's lock.
func (t *runTable) filter(keep func(*run) bool) (runs []liveRun) {
	t.eachShard(func(s *shard) {
		for _, r := range s.queue {
			if keep(r) {
				runs = append(runs, liveRun{r, r.start})
			}
		}
	})
	return runs
}

func (t *runTable) len() (n int) {
	t.eachShard(func(s *shard) { n += len(s.queue) })
	return n
}

// anyAttached reports whether there is a run that Shutdown waits for.
func (t *runTable) anyAttached() (found bool) {
	t.eachShard(func(s *shard) {
		found = found || slices.ContainsFunc(s.queue, func(r *run) bool { return !r.flags.has(detached) })
	})
	return found
}

// removeIfHealthy takes r out unless the monitor has noticed it, or should have by now.
// Such a run leaves under wd.mu.
func (s *shard) removeIfHealthy(r *run) (endedAt instant, healthy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	endedAt = r.endTime()
	if healthy = r.late == nil && r.checkAt >= endedAt; healthy {
		s.removeLocked(r)
	}
	return endedAt, healthy
}

// markReturned tells the monitor, ahead of the run's turn at wd.mu, that nothing more is to be done to it.
// It waits for a reset that is under way, which is thus reported before the run's end.
func (s *shard) markReturned(r *run) {
	s.mu.Lock()
	l := r.late
	s.mu.Unlock()
	if l != nil {
		l.guard.do(func() { l.returned.Store(true) })
	}
}

// noticeLeaving notices r, and reports whether a check of it was due before now. It needs wd.mu.
func (s *shard) noticeLeaving(r *run, now instant) (unchecked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.notice()
	r.late.returned.Store(true)
	return r.checkAt < now
}

// noticeIfHeld reports false if r has left. It needs wd.mu.
func (s *shard) noticeIfHeld(r *run) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.index >= 0 {
		r.notice()
	}
	return r.index >= 0
}

func (s *shard) remove(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeLocked(r)
}

func (s *shard) removeLocked(r *run) {
	if int(r.index) == len(s.queue)-1 {
		s.queue.Pop()
	} else {
		heap.Remove(&s.queue, int(r.index))
	}
	s.freeSlots = append(s.freeSlots, r.slot)
	r.proxy.release()
}

func (s *shard) holds(r *run) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return r.index >= 0
}

func (s *shard) hasNoticed(r *run) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return r.late != nil
}

func (s *shard) moveLocked(r *run, checkAt instant) {
	r.checkAt = checkAt
	heap.Fix(&s.queue, int(r.index))
}

// A runQueue is a heap of runs by when each next needs a check.
type runQueue []*run

func (q runQueue) Len() int           { return len(q) }
func (q runQueue) Less(i, j int) bool { return q[i].checkAt < q[j].checkAt }

func (q runQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = int32(i), int32(j)
}

func (q *runQueue) Push(x any) {
	r := x.(*run)
	r.index = int32(len(*q))
	*q = append(*q, r)
}

func (q *runQueue) Pop() any {
	last := len(*q) - 1
	r := (*q)[last]
	(*q)[last], r.index = nil, -1
	*q = (*q)[:last]
	return r
}
