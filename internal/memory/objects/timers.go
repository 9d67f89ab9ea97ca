package objects

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/values"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	maxProcessors = 1 << 12
	// timersPerCache keeps the memory that is cached on the way small.
	timersPerCache = 256
	// maxTimerWork bounds the timers, contexts and objects read for one dump.
	maxTimerWork = 1 << 20
	maxTouches   = 1 << 14
)

// timers is what the running timers will do when they fire.
type timers struct {
	// readies has the first timer that will wake the waiters of each Cond, and each channel but a Done one.
	readies map[uint64]stackdump.Timer
	// doubtful has those of readies whose timer's function does more than can be followed, and so may not get to them.
	doubtful map[uint64]bool
	// contexts has those that a timer will cancel, by their Done channels.
	contexts map[uint64]expiring
	// touches has the objects close to a timer's function, which it may close or change.
	touches map[uint64]bool
	// left is the work that may still be done. It is positive in the end only if every timer was read.
	left int
}

// An expiring is the address of a context, and when a timer will cancel it.
type expiring struct {
	addr uint64
	in   time.Duration
}

// readTimer returns a runtime.timer, unless it is stopped.
func (in *Inspector) readTimer(t values.Value) (stackdump.Timer, bool) {
	when := t.Field("when").Int()
	// Before Go 1.23 a change to a timer waited for its turn, and a status said so.
	const waiting, modifiedEarlier, modifiedLater = 1, 7, 8
	if status := t.Field("status"); status.Found() && status.Uint() != waiting {
		if when = 0; status.Uint() == modifiedEarlier || status.Uint() == modifiedLater {
			when = t.Field("nextwhen").Int()
		}
	}
	return stackdump.Timer{FiresIn: max(time.Duration(when)-in.Now, 0), Period: time.Duration(t.Field("period").Int())}, when > 0
}

// runningTimers reads every processor's heap of timers, once until End.
func (in *Inspector) runningTimers() *timers {
	if in.timers != nil {
		return in.timers
	}
	t := &timers{readies: map[uint64]stackdump.Timer{}, contexts: map[uint64]expiring{}, touches: map[uint64]bool{}, doubtful: map[uint64]bool{}}
	in.timers = t
	processors := in.processors()
	if len(processors) > 0 {
		t.left = maxTimerWork
	}
	var addresses []uint64
	for _, p := range processors {
		list := p.Field("timers")
		if heap := list.Field("heap"); heap.Found() {
			list = heap
		}
		// An element is a pointer to a timer, or starts with one.
		for i, count := 0, list.Len(); i < count && t.spend(); i++ {
			addresses = append(addresses, list.Index(i).Uint())
		}
	}
	slices.Sort(addresses) // neighbours are read together
	for i, addr := range addresses {
		if i%timersPerCache == 0 {
			in.Heap.Forget()
		}
		if timer, running := in.readTimer(in.timer.At(addr)); running {
			in.noteTimer(timer, in.timer.At(addr).Field("arg").Elem())
		}
	}
	return t
}

func (t *timers) spend() bool {
	t.left--
	return t.left > 0
}

// processors returns runtime.allp, which is told by the number in each.
func (in *Inspector) processors() []values.Value {
	if in.allProcessors == nil {
		in.allProcessors = append([]uint64{}, in.Table.Modules[0].References("runtime.timeSleepUntil")...)
	}
	for _, slice := range in.allProcessors {
		var all []values.Value
		count := in.Heap.U64(slice + wordSize)
		for i := range min(count, maxProcessors) {
			p := in.Types.Struct("runtime.p").At(in.Heap.U64(in.Heap.U64(slice) + i*wordSize))
			if !in.heap.holds(p) || p.Field("id").Uint() != i {
				break
			}
			if all = append(all, p); i == count-1 {
				return all
			}
		}
	}
	return nil
}

// noteTimer goes by the timer's argument: a channel to send on, or a function to call.
func (in *Inspector) noteTimer(timer stackdump.Timer, arg values.Value) {
	switch {
	case !arg.Found():
	case arg.Type.Kind == reflect.Chan:
		in.timers.ready(arg.Uint(), timer)
	case arg.Type.Kind == reflect.Func:
		in.noteFunction(timer, arg.Uint())
	}
}

func (t *timers) ready(addr uint64, timer stackdump.Timer) {
	if first, ok := t.readies[addr]; !ok || timer.FiresIn < first.FiresIn {
		t.readies[addr] = timer
	}
}

// noteFunction reads a timer's function, and those that will run because that cancels a context.
func (in *Inspector) noteFunction(timer stackdump.Timer, closure uint64) {
	const maxFunctions = 64
	t := in.timers
	functions := append(make([]uint64, 0, 4), closure)
	for i := 0; i < len(functions) && t.spend(); i++ {
		ctx := in.cancelledBy(functions[i])
		if !ctx.Found() || ctx.Is("context.afterFuncCtx") {
			in.noteEffects(timer, functions[i])
			continue
		}
		in.descendants(ctx, t.spend, func(ctx values.Value) {
			if after := ctx.Field("f").Uint(); after != 0 && len(functions) < maxFunctions && !slices.Contains(functions, after) {
				functions = append(functions, after)
			} else if done := in.doneChannel(ctx); done != 0 && after == 0 {
				if first, ok := t.contexts[done]; !ok || timer.FiresIn < first.in {
					t.contexts[done] = expiring{ctx.Addr, timer.FiresIn}
				}
			}
		})
	}
}

func (in *Inspector) noteEffects(timer stackdump.Timer, closure uint64) {
	// net/http leaves this timer running when it takes a connection from the pool, and it then does nothing.
	if fn := in.Table.At(in.Heap.U64(closure), true); fn != nil && strings.Contains(fn.Name, "closeConnIfStillIdle") {
		return
	}
	t := in.timers
	ahead := in.code.OfClosure(closure)
	for _, use := range ahead.Uses {
		if use.Kind != stackdump.Receives && use.Kind != stackdump.Acquires {
			t.ready(use.Addr, timer)
			t.doubtful[use.Addr] = t.doubtful[use.Addr] || ahead.Open
		}
	}
	for _, near := range in.heap.words(closure) {
		if len(t.touches) < maxTouches {
			t.touches[near] = true
		}
		for _, far := range in.heap.words(near) {
			if len(t.touches) >= maxTouches || !t.spend() {
				return
			}
			t.touches[far] = true
		}
	}
}
