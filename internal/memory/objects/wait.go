package objects

import (
	"slices"
	"strings"
	"sync"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A parking is the way in which a goroutine has parked. It is zero for one that is not known here.
type parking uint8

const (
	onChannels parking = iota + 1
	onMutex
	onRWMutexWriter
	onRWMutexReaders
	onRWMutexToRead
	onWaitGroup
	onCond
	onSocket
	onSleep
	forEver
)

// parkings is by the runtime's function that parks the goroutine or, for a semaphore, by the one in sync that asked for it.
var parkings = map[string]parking{
	"runtime.chanrecv": onChannels, "runtime.chansend": onChannels, "runtime.selectgo": onChannels, "runtime.block": forEver,
	"internal/poll.runtime_pollWait": onSocket, "time.Sleep": onSleep,
	"sync.(*Mutex).lockSlow": onMutex, "internal/sync.(*Mutex).lockSlow": onMutex,
	"sync.(*RWMutex).Lock": onRWMutexReaders, "sync.(*RWMutex).RLock": onRWMutexToRead,
	"sync.(*WaitGroup).Wait": onWaitGroup, "sync.runtime_notifyListWait": onCond,
}

// A wait is what the code alone says of the goroutines of one Trace.
type wait struct {
	parking parking
	// frame has the object, or its semaphore, as its first argument.
	frame *proc.Frame
	sends bool
	// selectsAt is where a select returns to, and loops says of some cases whether their code can come back to it.
	selectsAt uint64
	loops     map[uint64]bool
	// onDone is for a plain receive. It reports whether that is from what a context's Done has just returned.
	onDone func() bool
	// call is the frames of the library call that waits: those inside the program's own code.
	call []proc.Frame
	// pool is the frame of a function that queues its caller for a share of its receiver.
	pool     *proc.Frame
	poolKind stackdump.ObjectKind
	// inLibrary is unset if the program's own code parked the goroutine.
	inLibrary bool
	// watchesContext is set if the call is in a library that can end it from another goroutine.
	watchesContext bool
	handles        []handleFrame
	// serves is set if one of its frames is a server's.
	serves bool
}

var pools = map[string]stackdump.ObjectKind{
	"database/sql.(*DB).conn":                         stackdump.Pool,
	"golang.org/x/sync/semaphore.(*Weighted).Acquire": stackdump.Semaphore,
}

var contextWatchers = []string{"net/http", "database/sql", "golang.org/x/net/http2", "google.golang.org/grpc", "github.com/jackc/", "go.mongodb.org/"}

func (in *Inspector) classify(t *proc.Trace) *wait {
	w := &wait{call: t.Frames, serves: slices.ContainsFunc(t.Frames, isServer)}
	w.findParking(t.Frames)
	if i := slices.IndexFunc(t.Frames, func(f proc.Frame) bool { return isOutsideRuntime(&f) }); i > 0 && t.Frames[i-1].Name == "runtime.chanrecv1" {
		w.onDone = sync.OnceValue(func() bool { return in.code.PassesResult(t.Frames[i].PC, doneMethod) })
	}
	if i := slices.IndexFunc(t.Frames, func(f proc.Frame) bool { return f.Name == "runtime.selectgo" }); i >= 0 && i+1 < len(t.Frames) {
		w.selectsAt, w.loops = t.Frames[i+1].PC, map[uint64]bool{}
	}
	// A driver may be the program's own code.
	start := max(slices.IndexFunc(t.Frames, func(f proc.Frame) bool { return strings.HasPrefix(f.Name, "database/sql.") }), 0)
	if i := slices.IndexFunc(t.Frames[start:], in.endsCall); i >= 0 {
		w.call = t.Frames[:start+i]
	}
	for i := range w.call {
		f := &w.call[i]
		pkg := f.Calls[len(f.Calls)-1].Package
		w.inLibrary = w.inLibrary || isOutsideRuntime(f)
		w.watchesContext = w.watchesContext || slices.ContainsFunc(contextWatchers, func(prefix string) bool { return strings.HasPrefix(pkg, prefix) })
		if kind := pools[f.Name]; kind != 0 && i > 0 && strings.HasPrefix(w.call[i-1].Name, "runtime.") {
			w.pool, w.poolKind = f, kind
		}
	}
	w.handles = findHandles(w.call)
	return w
}

func (w *wait) findParking(frames []proc.Frame) {
	for i := range frames {
		f := &frames[i]
		if f.Name == "runtime.semacquire1" {
			w.frame = f
		}
		for _, c := range f.Calls {
			switch {
			case w.parking == onMutex && strings.HasSuffix(c.Symbol, "sync.(*Mutex).Lock"):
			case w.parking == onMutex:
				if c.Symbol == "sync.(*RWMutex).Lock" {
					w.parking = onRWMutexWriter
				}
				return
			case parkings[c.Symbol] != 0:
				w.parking, w.sends = parkings[c.Symbol], c.Symbol == "runtime.chansend"
				if w.frame == nil {
					w.frame = f
				}
				if w.parking != onMutex {
					return
				}
			case c.Package != "runtime" && !strings.HasSuffix(c.Package, "sync"):
				return
			}
		}
	}
}

func isOutsideRuntime(f *proc.Frame) bool { return f.Calls[len(f.Calls)-1].Package != "runtime" }

// endsCall reports whether a frame is the program's own, other than a wrapper of a connection or a body.
func (in *Inspector) endsCall(f proc.Frame) bool {
	pkg := f.Calls[len(f.Calls)-1].Package
	own := pkg == "main" || pkg == in.MainModule || strings.HasPrefix(pkg, in.MainModule+"/") || f.Name == runFunction
	return own && !strings.HasSuffix(f.Name, ".Read") && !strings.HasSuffix(f.Name, ".Write")
}
