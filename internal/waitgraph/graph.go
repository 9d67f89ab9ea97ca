package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Graph is the goroutines of one dump, and what each waits behind. Links and the indexes that they
// need are worked out when they are first asked for, so it is for one goroutine to use.
type Graph struct {
	Dump       *stackdump.Dump
	Classifier *classify.Classifier
	Buckets    []*Bucket
	// Waits is aligned with the dump's goroutines.
	Waits []Wait
	// HasIDs is set if goroutines are listed one by one, with ids, states and wait times.
	HasIDs bool

	sockets  map[uint64]*stackdump.Socket
	byID     map[uint64]*Wait
	helpers  map[*rules.Helper]*helperIndex
	callers  map[*rules.Rule]*tally
	children *childIndex
	frames   *frameIndex
	pools    map[*rules.Rule]*poolUsers
	objects  *objectIndex
	// outbound has the connections that the process made.
	outbound peer.Recent
	// onConnection has the goroutines that are parked on each poll descriptor.
	onConnection map[uint64][]*Wait
	// queuedOn has, by poll.FD or else by zero, those that wait for their turn to read or write a socket.
	queuedOn map[uint64][]*Wait
	sharing  *sharingIndex
	// shared has the causes that many waits have in common.
	shared map[causeKey]*Cause
}

// A Bucket is a class, and the goroutines that have it.
type Bucket struct {
	*classify.Class
	Members []*Wait
	Count   int
}

// A Wait is one entry of a dump, with what the other entries say about it.
type Wait struct {
	*Bucket
	G *stackdump.Goroutine
	// Phase is the class's rule, amended by what its helpers are doing, and Doubt how far it can be trusted.
	Phase *rules.Rule
	Doubt Doubt
	// Socket is the connection behind the wait. Direct is set if it is this goroutine's own or its
	// helper's, rather than the only one that fits.
	Socket *stackdump.Socket
	Direct bool
	// Assists is set if it is proven to be the helper of another.
	Assists bool
	// AwaitedByRun is set if StartedBy waits for it.
	AwaitedByRun bool
	// IOWorker is, of the goroutines that move data while this one stays parked, the last to have woken.
	IOWorker *Wait
	// OneOf, if set, has the connections of which the wait is on one.
	OneOf *peer.Recent
	// Run is the innermost known run on this goroutine, or the overdue one that it is nested in.
	// StartedBy is the run that this goroutine seems to work for.
	Run, StartedBy *Run

	// connection is the poll descriptor behind the wait, whether or not the socket table has it.
	connection uint64
	// helpers are the goroutines that are proven to do its I/O, and helps the one whose helper it is.
	helpers []*Wait
	helps   *Wait
	labels  labels
	cause   *Cause
}

// A Doubt is a reason to trust a wait's phase less.
type Doubt uint8

// The doubts. Zero is none.
const (
	// NoRule is for a library that is known only by its own goroutine, which is blocked on a socket.
	NoRule Doubt = iota + 1
	// PhaseByCount is inferred from the labels and the number of the library's own goroutines.
	PhaseByCount
	// PhasesDiffer among such calls, and the dump does not say which is in which.
	PhasesDiffer
	// DialMayBeCut is for a wait for a connection, in a dump that lacks some goroutines.
	DialMayBeCut
)

// New classifies a dump's goroutines, and finds their helpers and sockets.
func New(dump *stackdump.Dump) *Graph {
	g := &Graph{
		Dump: dump, Waits: make([]Wait, len(dump.Goroutines)), sockets: map[uint64]*stackdump.Socket{},
		helpers: map[*rules.Helper]*helperIndex{}, callers: map[*rules.Rule]*tally{},
		pools: map[*rules.Rule]*poolUsers{}, shared: map[causeKey]*Cause{},
		onConnection: map[uint64][]*Wait{}, queuedOn: map[uint64][]*Wait{},
	}
	g.HasIDs = len(g.Waits) == 0 || slices.ContainsFunc(dump.Goroutines, func(entry stackdump.Goroutine) bool { return entry.ID != 0 })
	g.classify()
	g.findMultiplexers()
	g.findSockets()
	g.findHelpers()
	g.findTransfers()
	g.findQueuedOnSockets()
	g.findQueuedRequests()
	g.amendPhases()
	return g
}

func (g *Graph) classify() {
	type key struct {
		stack *stackdump.Stack
		state string
	}
	var (
		keys    []key
		stacks  []*stackdump.Stack
		buckets = map[key]*Bucket{}
	)
	for i := range g.Waits {
		w, entry := &g.Waits[i], &g.Dump.Goroutines[i]
		k := key{entry.Stack, entry.State}
		if entry.Facts != nil && len(entry.Facts.Calls) > 0 {
			k.state = "running" // even while the collector holds it
		}
		if w.Bucket = buckets[k]; w.Bucket == nil {
			w.Bucket = &Bucket{}
			buckets[k], keys, stacks, g.Buckets = w.Bucket, append(keys, k), append(stacks, k.stack), append(g.Buckets, w.Bucket)
		}
		w.G, w.labels = entry, labels{entry.Labels[JobLabel], entry.Labels[SlotLabel]}
		w.Members, w.Count = append(w.Members, w), w.Count+entry.Count
	}
	g.Classifier = classify.New(g.Dump.MainModule, stacks)
	for n, k := range g.Buckets {
		k.Class = g.Classifier.Classify(keys[n].stack, keys[n].state)
		for _, w := range k.Members {
			w.Phase = k.Rule
		}
	}
}

// Goroutine returns the goroutine with an id, or nil.
func (g *Graph) Goroutine(id uint64) *Wait {
	if id == 0 {
		return nil
	}
	if g.byID == nil {
		g.byID = make(map[uint64]*Wait, len(g.Waits))
		for i := range g.Waits {
			g.byID[g.Waits[i].G.ID] = &g.Waits[i]
		}
	}
	return g.byID[id]
}

// Whole reports whether anything follows from a goroutine's absence.
func (g *Graph) Whole() bool { return !g.Dump.Excerpt && !g.Dump.Partial() }
