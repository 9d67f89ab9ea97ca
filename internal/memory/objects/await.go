package objects

import (
	"iter"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/values"
	"github.com/stuckdump/stuckdump/stackdump"
)

// These are offsets in the types of package sync, and their constants, in every release that is read.
const (
	mutexSemaphoreAt, mutexLocked                                = 4, 1
	writerSemaphoreAt, readerSemaphoreAt, readersAt, departingAt = 8, 12, 16, 20
	maxReaders                                                   = 1 << 30
	condWaitersAt                                                = 16
	groupSemaphoreAt, groupCounterAt                             = 8, 4
)

// maxCases is the largest select that is read. Only package reflect makes one so large.
const maxCases = 1 << 12

func (in *Inspector) awaits(g *proc.Goroutine, w *wait) []stackdump.Object {
	if w.parking == onChannels {
		awaits := in.channelsOf(g.Addr, in.gField(g, "waiting"), w.sends)
		if len(awaits) == 0 && (g.State == "chan receive (nil chan)" || g.State == "chan send (nil chan)") {
			return []stackdump.Object{{Kind: stackdump.Channel, Exclusive: w.sends, ContextDone: w.onDone != nil && w.onDone()}}
		}
		return awaits
	}
	if w.frame == nil || g.Arg(w.frame) == 0 {
		return nil
	}
	var o stackdump.Object
	switch addr := g.Arg(w.frame); w.parking {
	case onMutex:
		addr -= mutexSemaphoreAt
		o = stackdump.Object{Kind: stackdump.Mutex, Addr: addr, Exclusive: true, Locked: in.Heap.U32(addr)&mutexLocked != 0}
	case onRWMutexWriter:
		o = in.rwMutex(addr-mutexSemaphoreAt, true)
	case onRWMutexReaders:
		o = in.rwMutex(addr-writerSemaphoreAt, true)
	case onRWMutexToRead:
		o = in.rwMutex(addr-readerSemaphoreAt, false)
	case onWaitGroup:
		o = in.waitGroup(addr)
	case onCond:
		o = stackdump.Object{Kind: stackdump.Cond, Addr: addr - condWaitersAt}
	default:
		return nil
	}
	o.Unsearched = !in.code.CanRead()
	return []stackdump.Object{o}
}

func (in *Inspector) rwMutex(addr uint64, exclusive bool) stackdump.Object {
	readers := int32(in.Heap.U32(addr + readersAt))
	// A writer makes the count negative. It then has those who wait for it too, so the active ones are those yet to depart.
	locked := readers < 0
	if locked {
		readers = int32(in.Heap.U32(addr + departingAt))
	}
	return stackdump.Object{Kind: stackdump.RWMutex, Addr: addr, Exclusive: exclusive, Locked: locked, Len: int(min(max(readers, 0), maxReaders))}
}

func (in *Inspector) waitGroup(semaphore uint64) stackdump.Object {
	addr, state := semaphore-groupSemaphoreAt, semaphore-groupSemaphoreAt
	if semaphore%wordSize != 0 { // before Go 1.18 the two changed places to keep the state aligned
		addr, state = semaphore, semaphore+4
	}
	return stackdump.Object{Kind: stackdump.WaitGroup, Addr: addr, Len: int(int32(in.Heap.U32(state + groupCounterAt)))}
}

// gField reads a word of the copy of the goroutine's runtime.g.
func (in *Inspector) gField(g *proc.Goroutine, name string) uint64 {
	return space.Word(g.Raw, in.gType.Offset(name))
}

// channelsOf returns the channels that a runtime.g is parked on, given the first of its sudogs.
func (in *Inspector) channelsOf(g, waiting uint64, sends bool) []stackdump.Object {
	var awaits []stackdump.Object
	for sudog := range linked(in.sudog.At(waiting), "waitlink", maxCases+1) {
		ch := in.hchan.At(channelOf(sudog))
		if !ch.Found() || sudog.Field("g").Uint() != g || len(awaits) == maxCases {
			return nil // it has been woken, or this is not all
		}
		o := stackdump.Object{Kind: stackdump.Channel, Addr: ch.Addr, Exclusive: sends, Len: int(ch.Field("qcount").Int()), Cap: int(ch.Field("dataqsiz").Int())}
		if o.Len < 0 || o.Len > o.Cap {
			return nil
		}
		// The runtime sends signals, from no goroutine's code that can be followed.
		o.Unsearched = !in.code.CanRead() || in.Types.At(ch.Field("elemtype").Uint()).At(ch.Addr).Is("os.Signal")
		if sudog.Field("isSelect").Uint() != 0 {
			o.Exclusive = isSend(sudog, ch)
		}
		awaits = append(awaits, o)
	}
	return slices.Compact(awaits)
}

func channelOf(sudog values.Value) uint64 {
	c := sudog.Field("c")
	// From Go 1.26 the pointer is hidden from the collector at times, and a copy of it is not.
	if visible := c.Field("maybeTraceablePtr", "vu"); visible.Found() {
		return visible.Uint()
	}
	return c.Uint()
}

// isSend tells which of a channel's queues a case of a select is in. Both have waiters only if they are cases of one select.
func isSend(sudog, ch values.Value) bool {
	senders := ch.Field("sendq", "first").Uint()
	return senders != 0 && (senders == sudog.Addr || ch.Field("recvq", "first").Uint() == 0)
}

// linked yields the first limit members of a list.
func linked(first values.Value, next string, limit int) iter.Seq[values.Value] {
	return func(yield func(values.Value) bool) {
		v := first
		for i := 0; v.Found() && i < limit && yield(v); i++ {
			v = v.Field(next).Elem()
		}
	}
}

// namePool puts the pool that a goroutine is queued for in place of the private channel that will wake it.
func (in *Inspector) namePool(g *proc.Goroutine, w *wait, awaits []stackdump.Object) []stackdump.Object {
	if w.pool == nil || g.Arg(w.pool) == 0 || len(awaits) == 0 {
		return awaits
	}
	typeName, taken, size := "database/sql.DB", "numOpen", "maxOpen"
	if w.poolKind == stackdump.Semaphore {
		typeName, taken, size = "golang.org/x/sync/semaphore.Weighted", "cur", "size"
	}
	pool := in.Types.Struct(typeName).At(g.Arg(w.pool))
	o := stackdump.Object{Kind: w.poolKind, Addr: g.Arg(w.pool), Len: int(pool.Field(taken).Int()), Cap: int(pool.Field(size).Int())}
	return append([]stackdump.Object{o}, slices.DeleteFunc(awaits, func(o stackdump.Object) bool { return !o.ContextDone })...)
}
