package locks

import (
	"iter"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	wordSize = 8
	// maxWork bounds the analysis of code in one search, at a few seconds.
	maxWork = 40 << 20
	// maxSites bounds the memory that is kept between searches.
	maxSites = 1 << 15
	// maxFrames is the deepest stack that is searched, and maxHeld the most locks of one goroutine.
	maxFrames, maxHeld = 1 << 12, 1 << 10
	// maxProbes is how many goroutines of a trace must make no indirect call of a lock for the rest to be passed over.
	maxProbes = 256
)

// A cache is what has been worked out about a program's code.
type cache struct {
	// summaries are by a function's entry.
	summaries map[uint64]*summary
	sites     map[siteKey]*site
}

func newCache() *cache { return &cache{map[uint64]*summary{}, map[siteKey]*site{}} }

// A search looks at the goroutines of one dump.
type search struct {
	*cache
	code    *flow.Reader
	defers  func(*proc.Goroutine) iter.Seq[proc.Deferred]
	wanted  func(lock uint64) bool
	traces  map[*proc.Trace]*trace
	sources map[uint64]source
	keyed   map[string][]keyedLock
	// depth counts the summaries under way.
	depth int

	// These are of the goroutine in hand. frames has the site of each of its frames.
	g      *proc.Goroutine
	stack  flow.Stack
	frames []*site
}

// A trace is the sites of all the goroutines that are at the same pcs.
type trace struct {
	sites []*site
	// takes says whether any frame is known to hold a lock. Otherwise one may yet, through an indirect call.
	takes bool
	// probes is how many more goroutines are worth looking at for such a call.
	probes int
}

func (c *cache) newSearch(code *flow.Reader, memory Memory, defers func(*proc.Goroutine) iter.Seq[proc.Deferred], wanted func(lock uint64) bool) *search {
	return &search{
		cache: c, code: code, defers: defers, wanted: wanted, stack: flow.Stack{Arch: code.Arch, Memory: memory},
		traces: map[*proc.Trace]*trace{}, sources: map[uint64]source{}, keyed: map[string][]keyedLock{},
	}
}

func (s *search) trace(of *proc.Trace) *trace {
	t := s.traces[of]
	if t != nil {
		return t
	}
	t = new(trace)
	s.traces[of] = t
	if !of.Whole || len(of.Frames) > maxFrames {
		return t // a frame that was not read may have released anything
	}
	for _, f := range of.Frames {
		here := s.site(siteKey{pc: f.PC, interrupted: f.Interrupted})
		if t.sites, t.takes = append(t.sites, here), t.takes || here.takes; len(here.indirect) > 0 {
			t.probes = maxProbes
		}
	}
	return t
}

func (s *search) begin(g *proc.Goroutine, t *trace) {
	s.g, s.frames = g, append(s.frames[:0], t.sites...)
	s.stack.SP, s.stack.Words, s.stack.Frames = g.SP, g.Stack, s.stack.Frames[:0]
	for i, here := range t.sites {
		s.stack.Frames = append(s.stack.Frames, flow.Frame{SP: g.Trace.Frames[i].SP, State: here.common})
	}
}

// holds returns the wanted locks that a goroutine holds by its code, outermost first.
func (s *search) holds(g *proc.Goroutine) (locks []stackdump.HeldLock) {
	t := s.trace(g.Trace)
	if !t.takes && t.probes <= 0 || s.code.Exhausted() {
		return nil
	}
	t.probes--
	held := s.applyFrames(g, t)
	if t.probes < 0 && len(held) > 0 {
		// It has a lock that is wanted, so its indirect calls matter after all.
		t.probes = 0
		held = s.applyFrames(g, t)
	}
	if s.code.Exhausted() {
		return nil
	}
	for _, h := range held {
		locks = append(locks, h.HeldLock)
	}
	return locks
}

func (s *search) applyFrames(g *proc.Goroutine, t *trace) (held []hold) {
	s.begin(g, t)
	// These run the deferred calls of all the frames outside them.
	unwinder := slices.IndexFunc(s.frames, func(here *site) bool {
		return here.function.Name == "runtime.gopanic" || here.function.Name == "runtime.Goexit"
	})
	for i := range slices.Backward(s.frames) {
		for t.probes >= 0 && s.bind(i) {
			t.probes = maxProbes
		}
		here := s.frames[i]
		if here.takes || here.releases && len(held) > 0 {
			held = s.applyFrame(i, held)
		}
		if unwinder >= 0 && i > unwinder {
			held = s.unwind(i, held)
		} else if len(here.deferred) > 0 {
			held = s.applyDefers(i, held)
		}
	}
	return held
}

// bind gives a frame a site that knows the target of one more indirect call, if one takes or releases
// a lock. That target may make another, as a Locker that wraps a Locker does.
func (s *search) bind(index int) bool {
	here := s.frames[index]
	for _, call := range here.indirect {
		target, ok := s.stack.In(index, here.common).Resolve(call.target)
		if !ok {
			continue
		}
		f := s.code.FunctionAt(target)
		if summary := s.summarize(f); summary.method.isPublic() || summary.changesLocks || summary.forwards && isNamedForLocking(f) {
			key := here.siteKey
			key.bound = binding{call.callSite, f.Entry, here}
			s.frames[index] = s.site(key)
			s.stack.Frames[index].State = s.frames[index].common
			return true
		}
	}
	return false
}

// isNamedForLocking tells the wrapper of a Locker from the many wrappers of other interfaces.
func isNamedForLocking(f *flow.Function) bool {
	name := strings.TrimSuffix(f.Name, "-fm") // a method value
	return strings.HasSuffix(name, "Lock") || strings.HasSuffix(name, "Unlock")
}
