package objects

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/uses"
	"github.com/stuckdump/stuckdump/internal/memory/values"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A target is an awaited object.
type target struct {
	kind stackdump.ObjectKind
	addr uint64
	// hasSenders and hasReceivers say how a channel is awaited.
	hasSenders, hasReceivers bool
	// inReach counts the goroutines that were found to have it in reach.
	inReach int
	// found is set once a goroutine or a global variable is known to lead to it.
	found bool
}

// endedBy reports whether a use lets one of the object's waiters go on.
func (t *target) endedBy(use stackdump.Use) bool {
	switch t.kind {
	case stackdump.Channel:
		return use == stackdump.Closes || use == stackdump.Receives && t.hasSenders || t.hasReceivers && (use == stackdump.Sends || use == stackdump.Dequeues)
	case stackdump.Cond:
		return use == stackdump.Signals
	default:
		return use == stackdump.Releases || use == stackdump.Dequeues && t.kind == stackdump.WaitGroup
	}
}

// A search is one pass over all goroutines, for the other ends of some waits.
type search struct {
	*Inspector
	waits   [][]stackdump.Object
	targets space.WordMap[*target]
	// within has the targets by the heap object that they are part of.
	within map[uint64][]*target
	// alike has, for the targets of each type, one that is awaited in all their ways.
	alike    map[objectType]*target
	hasPool  bool
	sqlTypes []*values.Type
	stacks   map[*proc.Trace]*sample
	// queued has the targets that are part of the elements in each channel's buffer.
	queued    map[uint64][]*target
	queueWork int
	walk      walk
	// roots has the live words of the goroutines that may use anything within their reach.
	roots []uint64

	// These are of the goroutine that is being visited.
	g        *proc.Goroutine
	facts    *stackdump.Facts
	settled  []uint64
	deferred []proc.Deferred
}

// Search returns what finds, in any goroutine, its References to what the waiters await.
func (in *Inspector) Search(waiters []*stackdump.Facts) func(*proc.Goroutine, *stackdump.Facts) {
	s := &search{Inspector: in, within: map[uint64][]*target{}, stacks: map[*proc.Trace]*sample{}, alike: map[objectType]*target{}, queued: map[uint64][]*target{}}
	s.walk.visitors = map[uint64][2]uint64{}
	for _, facts := range waiters {
		s.waits = append(s.waits, facts.Awaits)
		for _, o := range facts.Awaits {
			s.want(o)
		}
	}
	if in.lastSearch = s; s.targets.Len() == 0 {
		return nil
	}
	return s.visit
}

func (s *search) want(o stackdump.Object) {
	if o.Addr == 0 || o.Kind == stackdump.Mutex || o.Kind == stackdump.RWMutex || o.ContextDone {
		return
	}
	t := s.targets.Get(o.Addr)
	if t == nil {
		t = &target{kind: o.Kind, addr: o.Addr}
		s.targets.Set(o.Addr, t)
		if object := s.heap.at(t.addr); t.kind != stackdump.Channel && object.size != 0 {
			s.within[object.start] = append(s.within[object.start], t)
		}
	}
	key := objectType{kind: o.Kind}
	if o.Kind == stackdump.Channel {
		key.element = s.elementOf(o.Addr)
	}
	if s.alike[key] == nil {
		s.alike[key] = &target{kind: o.Kind}
	}
	for _, t := range [...]*target{t, s.alike[key]} {
		t.hasSenders, t.hasReceivers = t.hasSenders || o.Exclusive, t.hasReceivers || !o.Exclusive
	}
	s.hasPool = s.hasPool || o.Kind == stackdump.Pool
}

func (s *search) visit(g *proc.Goroutine, facts *stackdump.Facts) {
	if len(g.Trace.Frames) == 0 {
		return
	}
	s.prepare(g)
	s.g, s.facts, s.settled = g, facts, s.settled[:0]
	stack := s.stacks[g.Trace]
	if stack == nil {
		stack = &sample{serves: proc.Note(g.Trace, s.classify).serves}
		s.stacks[g.Trace] = stack
	}
	if stack.serves {
		s.findServed()
	}
	if s.hasPool {
		s.findConnections()
	}
	if stack.seen++; stack.seen > sampleSize && !stack.matters {
		return
	}
	s.deferred = slices.AppendSeq(s.deferred[:0], s.Defers(g))
	if stack.seen > sampleSize {
		s.noteUses(s.code.Along(g, s.deferred, stack.leads))
		return
	}
	ahead := s.code.Of(g, s.deferred)
	for _, use := range ahead.Uses {
		// The code is followed once round a loop, so a use of one object may stand for uses of others like it.
		ahead.Open = s.learn(stack, use) || ahead.Open
	}
	s.noteUses(ahead.Uses)
	// With no code to go by, every bystander would have them in reach.
	if s.code.CanRead() {
		s.findInReach(ahead, stack.seen)
	}
	if s.walk.spent >= allWalks || s.code.Exhausted() {
		s.giveUp()
	}
}

// giveUp says of every wait that its other end may have been missed.
func (s *search) giveUp() {
	for _, awaits := range s.waits {
		for i := range awaits {
			awaits[i].Unsearched = awaits[i].Unsearched || s.targets.Get(awaits[i].Addr) != nil
		}
	}
	s.waits = nil
}

func (s *search) noteUses(ahead []uses.Use) {
	for _, use := range ahead {
		switch t := s.targets.Get(use.Addr); {
		case t == nil:
		case use.Deferred && t.kind != stackdump.Channel:
			// A Done or a Release that has been deferred is owed, whatever is acquired before it runs.
			s.noteUse(t, use.Kind, use.Frame)
		case use.Kind == stackdump.Receives && s.feedsItself(t):
			s.refer(stackdump.Reference{Addr: t.addr, Use: use.Kind, Frame: use.Frame})
		}
	}
	for _, use := range ahead {
		if t := s.targets.Get(use.Addr); t != nil {
			if use.Kind == stackdump.Releases && use.Again && s.awaitsWork(use.Frame) {
				s.noteInReach(t, pointer{frame: use.Frame})
			}
			s.noteUse(t, use.Kind, use.Frame)
		}
		if use.Kind == stackdump.Receives {
			for _, t := range s.queued[use.Addr] {
				s.noteUse(t, stackdump.Dequeues, use.Frame)
			}
		}
	}
}

// feedsItself reports whether a goroutine that goes on to receive from a queue now waits to send on it.
// A channel with a buffer and no pointers may be a semaphore, of which such a goroutine holds nothing.
func (s *search) feedsItself(t *target) bool {
	return !t.hasReceivers && s.awaitsItself(t) && (s.heap.at(t.addr).hasPointers || s.hchan.At(t.addr).Field("dataqsiz").Int() == 0)
}

// awaitsWork reports whether a frame is itself parked on a receive. If it releases once in each round of a loop, it may owe nothing now.
func (s *search) awaitsWork(frame int) bool {
	w := proc.Note(s.g.Trace, s.classify)
	return w.parking == onChannels && !w.sends && !slices.ContainsFunc(s.g.Trace.Frames[:frame], func(f proc.Frame) bool { return isOutsideRuntime(&f) })
}

// noteUse goes by the first use of each object, but for a close, which ends a wait whatever came before.
func (s *search) noteUse(t *target, use stackdump.Use, frame int) {
	if slices.Contains(s.settled, t.addr) && use != stackdump.Closes {
		return
	}
	s.settled = append(s.settled, t.addr)
	// A goroutine can wait for its own Done, or for a connection that it has. Otherwise its wait is its first use.
	if t.endedBy(use) && (t.kind == stackdump.WaitGroup || t.kind == stackdump.Pool || !s.awaitsItself(t)) {
		s.refer(stackdump.Reference{Addr: t.addr, Use: use, Frame: frame})
	}
}

func (s *search) awaitsItself(t *target) bool {
	if !s.Parked(&s.g.G) {
		return false
	}
	w := proc.Note(s.g.Trace, s.classify)
	return w.pool != nil && s.g.Arg(w.pool) == t.addr ||
		slices.ContainsFunc(s.awaits(s.g, w), func(o stackdump.Object) bool { return o.Addr == t.addr })
}

// refer takes a Reference whose Frame is an index into the Trace.
func (s *search) refer(r stackdump.Reference) {
	s.targets.Get(r.Addr).found = true
	r.Frame = s.g.Trace.Frames[r.Frame].Index
	if !slices.ContainsFunc(s.facts.Reaches, func(known stackdump.Reference) bool { return known.Addr == r.Addr }) {
		s.facts.Reaches = append(s.facts.Reaches, r)
	}
}
