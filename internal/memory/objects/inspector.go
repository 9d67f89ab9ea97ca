package objects

import (
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/uses"
	"github.com/stuckdump/stuckdump/internal/memory/values"
	"github.com/stuckdump/stuckdump/stackdump"
)

// An Inspector reads the facts of one program's goroutines. It is for one goroutine at a time.
type Inspector struct {
	*proc.Program
	code *uses.Reader

	// These are found when the first goroutine is seen.
	heap                                            *heap
	gType, sudog, hchan, timer, timerCtx, cancelCtx *values.Type
	// allProcessors has the addresses that may be that of runtime.allp.
	allProcessors []uint64
	// watched is set if the program has the watchdog in it.
	watched bool

	// The rest is of the process as it is now, and lasts until End.
	timers *timers
	// nearContexts has the contexts that a search has found, by their Done channels. fruitless counts the searches that found none.
	nearContexts map[uint64]uint64
	fruitless    map[*proc.Trace]int
	lastSearch   *search
}

// New returns an Inspector that has read nothing yet.
func New(p *proc.Program) *Inspector {
	return &Inspector{Program: p, code: uses.NewReader(p), nearContexts: map[uint64]uint64{}, fruitless: map[*proc.Trace]int{}}
}

// prepare finds the types and the heap, the first time.
func (in *Inspector) prepare(g *proc.Goroutine) {
	if in.heap != nil {
		return
	}
	find := in.Types.Struct
	in.gType, in.sudog, in.hchan, in.timer = find("runtime.g"), find("runtime.sudog"), find("runtime.hchan"), find("runtime.timer")
	in.timerCtx, in.cancelCtx, in.watched = find("context.timerCtx"), find("context.cancelCtx"), find(watchdogPackage+".run") != nil
	// The second is inlined in the first, unless the program is unoptimized.
	for _, user := range []string{"runtime.findObject", "runtime.spanOf"} {
		if in.heap = findHeap(in.Heap, find("runtime.mspan"), in.Table.Modules[0].References(user), in.gType.At(g.Addr)); in.heap.found() {
			return
		}
	}
}

// End forgets what was learned of the process as it is now.
func (in *Inspector) End() {
	in.timers, in.lastSearch, in.nearContexts, in.fruitless = nil, nil, map[uint64]uint64{}, map[*proc.Trace]int{}
	if in.code.End(); in.heap != nil {
		in.heap.forget()
	}
}

// Describe adds what the goroutine awaits, and the facts of the call that it is in.
func (in *Inspector) Describe(g *proc.Goroutine, facts *stackdump.Facts) {
	in.prepare(g)
	if !in.Parked(&g.G) && g.Status != in.Layout.Status.Syscall || len(g.Trace.Frames) == 0 {
		return
	}
	w := proc.Note(g.Trace, in.classify)
	facts.Awaits = in.awaits(g, w)
	c := new(call)
	in.findCall(g, w, c)
	facts.Connection = c.connection
	facts.Context = in.contextOf(g, w, c, facts.Awaits)
	if onLock := onMutex <= w.parking && w.parking <= onRWMutexToRead; !onLock && (facts.Context == nil || len(facts.Context.Runs) == 0) {
		facts.Cancel = in.cancelOf(g)
	}
	facts.Timeout = in.timeout(g, w, c, facts)
	facts.Awaits = in.namePool(g, w, facts.Awaits)
}
