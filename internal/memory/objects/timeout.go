package objects

import (
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

// timeout gives the awaited objects their timers, and returns the first deadline that will end the wait.
func (in *Inspector) timeout(g *proc.Goroutine, w *wait, c *call, facts *stackdump.Facts) *stackdump.Timeout {
	var first *stackdump.Timeout
	consider := func(source stackdump.TimeoutSource, left time.Duration) {
		if first == nil || left < first.In {
			first = &stackdump.Timeout{Source: source, In: max(left, 0)}
		}
	}
	known := facts.Context != nil || c.hasNoContext || !w.watchesContext
	switch w.parking {
	case onMutex, onRWMutexWriter, onRWMutexReaders, onRWMutexToRead, onWaitGroup, forEver:
		return &stackdump.Timeout{}
	case onSleep:
		if timer, running := in.readTimer(in.timer.At(in.gField(g, "timer"))); running {
			consider(stackdump.TimerDeadline, timer.FiresIn)
		}
		return first
	case onSocket:
		deadline, ok := in.socketDeadline(g, g.Arg(w.frame))
		if deadline != 0 {
			consider(stackdump.SocketDeadline, deadline-in.Now)
		}
		known = known && ok && (deadline != 0 || !in.timerTouchesFile(g, w))
	case onChannels, onCond:
		known = known && len(facts.Awaits) > 0 && !slices.ContainsFunc(facts.Awaits, in.timerTouches)
	default:
		return nil
	}
	for _, awaits := range [][]stackdump.Object{facts.Awaits, c.helperAwaits} {
		for i := range awaits {
			switch o := &awaits[i]; {
			case !in.findTimer(o) || o.Timer.Period != 0:
			case !o.ContextDone && (in.mayPoll(g, w, o.Addr) || in.timers != nil && in.timers.doubtful[o.Addr]):
				known = false
			case o.ContextDone:
				consider(stackdump.ContextDeadline, o.Timer.FiresIn)
			default:
				consider(stackdump.TimerDeadline, o.Timer.FiresIn)
			}
		}
	}
	if first == nil && known && in.runningTimers().left > 0 {
		return &stackdump.Timeout{}
	}
	return first
}

// mayPoll reports whether the goroutine can come back to the same select when a channel makes it go on.
// A timer on that channel then need not end anything.
func (in *Inspector) mayPoll(g *proc.Goroutine, w *wait, channel uint64) bool {
	const caseSize, maxPolledCases = 2 * wordSize, 64
	if w.selectsAt == 0 || !in.code.CanRead() {
		return w.selectsAt != 0
	}
	for i := range uint64(maxPolledCases) {
		if g.Word(g.Arg(w.frame)+i*caseSize) == channel {
			if _, known := w.loops[i]; !known {
				w.loops[i] = in.code.ComesBack(w.selectsAt, i)
			}
			return w.loops[i]
		}
	}
	return false
}

func (in *Inspector) findTimer(o *stackdump.Object) bool {
	if o.Timer != nil || o.Addr == 0 {
		return o.Timer != nil
	}
	var timer stackdump.Timer
	var running bool
	if own := in.hchan.At(o.Addr).Field("timer"); o.Kind == stackdump.Channel && own.Uint() != 0 {
		timer, running = in.readTimer(own.Elem())
		o.StoppedTimer = !running
	} else if ctx, ok := in.runningTimers().contexts[o.Addr]; ok {
		timer.FiresIn, running = ctx.in, true
	} else {
		timer, running = in.runningTimers().readies[o.Addr]
	}
	if running {
		o.Timer = new(timer)
	}
	return running
}

// socketDeadline returns the nanotime at which the poller will wake the goroutine, or zero for never.
func (in *Inspector) socketDeadline(g *proc.Goroutine, poll uint64) (deadline time.Duration, ok bool) {
	switch l := &in.Layout.PollDesc; g.Addr {
	case in.Heap.U64(poll + l.RG):
		return time.Duration(in.Heap.U64(poll + l.ReadDeadline)), true
	case in.Heap.U64(poll + l.WG):
		return time.Duration(in.Heap.U64(poll + l.WriteDeadline)), true
	}
	return 0, false
}

// timerTouches reports whether a timer's function has the object at hand, and code that cannot be read.
func (in *Inspector) timerTouches(o stackdump.Object) bool {
	return !in.code.CanRead() && in.runningTimers().touches[o.Addr]
}

// timerTouchesFile reports whether a timer's function has the socket at hand, as one that will close it does.
func (in *Inspector) timerTouchesFile(g *proc.Goroutine, w *wait) bool {
	touches := in.runningTimers().touches
	return slices.ContainsFunc(w.call, func(f proc.Frame) bool {
		return f.Calls[len(f.Calls)-1].Package == "internal/poll" && touches[in.heap.at(g.Arg(&f)).start]
	})
}
