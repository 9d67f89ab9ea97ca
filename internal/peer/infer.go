package peer

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A population is the goroutines that wait on the network in one way at one site, on connections
// that the dump does not name. Their peer can only be inferred from the socket table.
type population struct {
	phase *rules.Rule
	count int
	// inRuns counts those that belong to a known run, and youngest and oldest are those runs' ages.
	inRuns           int
	youngest, oldest time.Duration
	// servedAt counts the runs by the address of the request that each serves.
	servedAt map[string]int

	inferred bool
	likely   Likely
}

type populationKey struct {
	site  stackdump.Frame
	phase *rules.Rule
}

type populations struct {
	bySite map[populationKey]*population
	// requests and readers count the goroutines that could explain a socket, by kind.
	requests, readers map[diagnose.Kind]int
	// claimed sockets are known to be some other goroutine's.
	claimed  map[*stackdump.Socket]bool
	outbound waitgraph.RecentPeers
	inbound  int
}

const (
	// quiet is how long a connection must have been silent to stand out from healthy traffic.
	quiet = time.Second
)

func (a *Finder) census() *populations {
	if a.populations != nil {
		return a.populations
	}
	p := &populations{
		bySite: map[populationKey]*population{}, requests: map[diagnose.Kind]int{}, readers: map[diagnose.Kind]int{},
		claimed: map[*stackdump.Socket]bool{},
	}
	a.populations = p
	for _, k := range a.graph.Buckets {
		var group *population
		for _, w := range k.Members {
			if w.Direct && !w.Background {
				p.claimed[w.Socket] = true
			}
			if w.Socket != nil || !w.Phase.Network() || w.Background && w.Run == nil && !w.Phase.Bounded() {
				continue
			}
			if key := (populationKey{k.Site, w.Phase}); group == nil || group.phase != w.Phase {
				if group = p.bySite[key]; group == nil {
					group = &population{phase: w.Phase, servedAt: map[string]int{}}
					p.bySite[key] = group
				}
			}
			p.add(group, w)
		}
	}
	for i := range a.graph.Dump.Sockets {
		if s := &a.graph.Dump.Sockets[i]; s.Inbound {
			p.inbound++
		} else if !s.Listening && s.Network != "udp" {
			p.outbound.Add(s)
		}
	}
	return p
}

func (p *populations) add(group *population, w *waitgraph.Wait) {
	group.count += w.G.Count
	if run := cmp.Or(w.Run, w.StartedBy); run != nil {
		if group.inRuns == 0 || run.Elapsed < group.youngest {
			group.youngest = run.Elapsed
		}
		group.inRuns, group.oldest = group.inRuns+w.G.Count, max(group.oldest, run.Elapsed)
		group.servedAt[run.ServedAt] += w.G.Count
	}
	if w.Phase.Bounded() {
		p.requests[w.Phase.Kind] += w.G.Count
	} else {
		p.readers[w.Phase.Kind] += w.G.Count
	}
}

// Infer infers the peer of a wait whose socket is not known.
func (a *Finder) Infer(w *waitgraph.Wait) Likely {
	if len(a.graph.Dump.Sockets) == 0 || w.Socket != nil || !w.Phase.Network() || w.Phase.Kind == diagnose.DNS || w.Phase.Inbound {
		return Likely{}
	}
	// Where a traceback names sockets, a call that has none is not on one of them. A blocking socket
	// is in no table: the runtime does not poll it.
	if w.Park == rules.OnSyscall || w.Poll >= 0 && w.G.Arg(w.Poll) != 0 && a.graph.NamesSockets() {
		return Likely{}
	}
	p := a.census()
	group := p.bySite[populationKey{w.Site, w.Phase}]
	if group == nil {
		return Likely{}
	}
	if !group.inferred {
		group.inferred, group.likely = true, p.infer(group, a.graph.Dump.Sockets, w.OneOf)
	}
	return group.likely
}

func (p *populations) infer(group *population, sockets []stackdump.Socket, oneOf *waitgraph.RecentPeers) Likely {
	kind := group.phase.Kind
	others := p.requests[kind] - group.count
	if !group.phase.Bounded() {
		others += max(p.readers[kind]-p.inbound, group.count)
	}
	// Only a population that is a fair share of the waiters can stand out, which also bounds the work.
	if (group.phase.Conn != rules.Shared || kind == diagnose.NetDial) && group.count*16 >= others {
		if likely := p.standsOut(group, others, sockets); likely.Socket != nil {
			return likely
		}
	}
	if oneOf == nil || oneOf.Unidentified() {
		oneOf = &p.outbound
	}
	s, rival := oneOf.First, oneOf.Second
	switch {
	case s == nil || s.Peer == "" || group.phase.Protocol == "" || kind == diagnose.NetDial || p.claimed[s] || !group.usedInRun(s):
	case rival == nil:
		return Likely{Socket: s, Basis: OnlyPeer}
	case !group.usedInRun(rival):
		return Likely{Socket: s, Basis: OnlyPeerInRun}
	}
	return Likely{}
}

// usedInRun reports whether a connection has carried data since the population's runs began.
func (group *population) usedInRun(s *stackdump.Socket) bool {
	return group.inRuns < group.count || group.oldest == 0 || waitgraph.Silence(s) <= group.oldest+waitgraph.CaptureSlack
}

// A candidate is the connections to one peer that look as the population's would.
type candidate struct {
	fitting  int
	silences []time.Duration
	quietest *stackdump.Socket
}

// standsOut picks the one peer that has about as many fitting connections as the population has
// goroutines, provided that other waiters explain those to any other peer, and cannot explain these.
func (p *populations) standsOut(group *population, others int, sockets []stackdump.Socket) Likely {
	threshold := quiet
	if group.inRuns > 0 {
		threshold = min(quiet, group.youngest/2)
	}
	byPeer, silent := map[string]*candidate{}, 0
	for i := range sockets {
		s := &sockets[i]
		if s.TCP == nil || s.Inbound || s.Listening || p.claimed[s] || !group.usedInRun(s) || !fits(s.TCP, group.phase) {
			continue
		}
		c := byPeer[s.Peer]
		if c == nil {
			c = &candidate{}
			byPeer[s.Peer] = c
		}
		c.fitting++
		if waitgraph.Silence(s) >= threshold || s.TCP.State == "syn-sent" {
			silent++
			c.silences = append(c.silences, waitgraph.Silence(s))
			if c.quietest == nil || waitgraph.Silence(s) > waitgraph.Silence(c.quietest) {
				c.quietest = s
			}
		}
	}
	var best *candidate
	for peer, c := range byPeer {
		// Callers in this same process wait on as many connections as the runs that serve them do.
		// The runs that are known stand for those that are not yet overdue.
		c.fitting -= group.servedAt[peer] * group.count / max(group.inRuns, 1)
		if c.quietest == nil || c.fitting*5 < group.count*4 || c.fitting > group.count+group.count/4+others {
			continue
		}
		if best != nil {
			return Likely{}
		}
		best = c
	}
	const pile = 20 // this many matching by chance is not credible
	if best == nil || silent-len(best.silences) > others+group.count/50 || best.fitting <= others && group.count < pile {
		return Likely{}
	}
	slices.Sort(best.silences)
	return Likely{
		Socket: best.quietest,
		Silent: best.silences[len(best.silences)/2],
		Basis:  SocketTable, Connections: best.fitting, Goroutines: group.count,
	}
}

// fits reports whether a connection is in the state that a wait in this phase leaves it in.
func fits(t *stackdump.TCPInfo, phase *rules.Rule) bool {
	switch {
	case phase.Kind == diagnose.NetDial || t.State == "syn-sent":
		return phase.Kind == diagnose.NetDial && t.State == "syn-sent"
	case phase.Kind == diagnose.NetWrite || t.Unsent > 0:
		return phase.Kind == diagnose.NetWrite && t.Unsent > 0
	case phase.MidAnswer:
		return false // it received last, as every idle connection did
	case !phase.Bounded():
		return true
	}
	const syn = 1
	if t.BytesReceived == 0 {
		// In most protocols but HTTP, the server may be the one to speak first.
		return t.BytesAcked > syn || t.Unacked > 0 || phase.Protocol != diagnose.HTTP
	}
	return t.SinceSent < t.SinceReceived
}
