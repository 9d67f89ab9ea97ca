package objects

import (
	"slices"
	"time"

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
	heap                                     *heap
	gType, sudog, hchan, timerCtx, cancelCtx *values.Type
	// allProcessors has the addresses that may be that of runtime.allp.
	allProcessors []uint64
	// watched is set if the program has the watchdog in it.
	watched bool

	look *look
}

// A look is what has been learned of the process as it is now.
type look struct {
	now    time.Duration
	timers *timers
	// nearContexts has the contexts that a search has found, by their Done channels. fruitless counts the searches that found none.
	nearContexts map[uint64]uint64
	fruitless    map[*proc.Trace]int
}

// New returns an Inspector that has read nothing yet.
func New(p *proc.Program) *Inspector {
	return &Inspector{Program: p, code: uses.NewReader(p, p.Release, p.Types.Range, p.Globals)}
}

// begin gets ready to read a goroutine.
func (in *Inspector) begin(g *proc.Goroutine) {
	if in.heap == nil {
		in.gType, in.sudog, in.hchan = in.Types.Struct("runtime.g"), in.Types.Struct("runtime.sudog"), in.Types.Struct("runtime.hchan")
		in.timerCtx, in.cancelCtx = in.Types.Struct("context.timerCtx"), in.Types.Struct("context.cancelCtx")
		in.watched = in.Types.Struct(watchdogPackage+".run") != nil
		// The second is inlined in the first, unless the program is unoptimized.
		arenas := slices.Concat(in.Table.Modules[0].References("runtime.findObject"), in.Table.Modules[0].References("runtime.spanOf"))
		in.heap = findHeap(in.Heap, in.Types.Struct("runtime.mspan"), arenas, in.gType.At(g.Addr))
	}
	if in.look == nil || in.look.now != in.Now {
		in.look = &look{now: in.Now, nearContexts: map[uint64]uint64{}, fruitless: map[*proc.Trace]int{}}
		in.heap.forget()
	}
}

// End lets go of what only one look needs.
func (in *Inspector) End() {
	in.look = nil
	in.code.End()
}

// Describe adds what the goroutine awaits, and the facts of the call that it is in.
func (in *Inspector) Describe(g *proc.Goroutine, facts *stackdump.Facts) {
	in.begin(g)
	if !in.Parked(&g.G) && g.Status != in.Layout.Status.Syscall || len(g.Trace.Frames) == 0 {
		return
	}
	w := proc.Note(g.Trace, in.classify)
	facts.Awaits = in.awaits(g, w)
	c := in.findCall(g, w)
	facts.Connection = c.connection
	facts.Context = in.contextOf(g, w, c, facts.Awaits)
	if onLock := onMutex <= w.parking && w.parking <= onRWMutexToRead; !onLock && (facts.Context == nil || len(facts.Context.Runs) == 0) {
		facts.Cancel = in.cancelOf(g)
	}
	facts.Timeout = in.timeout(g, w, c, facts)
	facts.Awaits = in.namePool(g, w, facts.Awaits)
}
