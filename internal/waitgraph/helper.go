package waitgraph

import (
	"cmp"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A helperIndex holds the goroutines that match one helper of one rule.
type helperIndex struct {
	all []*Wait
	// linked has them by receiver, or by each goroutine that may have started them.
	linked map[uint64][]*Wait
	// incomplete is set if the dump lacks the receiver or the parent of any.
	incomplete bool
	recent     peer.Recent
	counts     *tally
}

// maxHelpers bounds those that are linked to one caller.
const maxHelpers = 64

// helperDepth is how many helpers may lie between a caller and the one that does its I/O.
const helperDepth = 4

func (g *Graph) helperIndex(h *rules.Helper) *helperIndex {
	if index := g.helpers[h]; index != nil {
		return index
	}
	index := &helperIndex{linked: map[uint64][]*Wait{}}
	g.helpers[h] = index
	for _, k := range g.Buckets {
		if !h.Matches(k.Names, k.Park) || k.isHelpedBy(h) {
			continue
		}
		positions := receivers(h, k)
		index.all = append(index.all, k.Members...)
		for _, w := range k.Members {
			if g.HasIDs && w.G.ID == 0 {
				continue // one of many that were left out because nothing ties it to the rest
			}
			switch h.Tie {
			case rules.SameReceiver:
				for _, at := range positions {
					index.add(w.G.Arg(at), w)
				}
				if w.connection != 0 {
					index.add(w.connection, w)
				}
			case rules.Started:
				index.add(w.G.Parent, w)
				parent := g.Goroutine(w.G.Parent)
				for depth := 0; parent != nil && parent.Background && parent.G.Parent != 0 && depth < helperDepth; depth++ {
					index.add(parent.G.Parent, w)
					parent = g.Goroutine(parent.G.Parent)
				}
			}
		}
	}
	for _, w := range index.all {
		index.recent.Add(w.Socket)
	}
	return index
}

// isHelpedBy reports whether k is a caller of h, which it may resemble: a helper is often its closure.
func (k *Bucket) isHelpedBy(h *rules.Helper) bool {
	for i := range k.Rule.Helpers {
		if &k.Rule.Helpers[i] == h {
			return !k.isWorker()
		}
	}
	return false
}

// isWorker reports whether k matches its row only because a caller started it with a closure.
func (k *Bucket) isWorker() bool {
	return k.Foreign && k.Anchor < len(k.Symbols) && k.Symbols[k.Anchor].Closure()
}

// receivers are the positions of the methods that h names in k, or else that of its first match.
func receivers(h *rules.Helper, k *Bucket) (positions []int) {
	for i, s := range k.Symbols {
		if s.Receiver() != "" && !s.Closure() && h.In.Match(s.Name) {
			positions = append(positions, i)
		}
	}
	if positions == nil {
		return []int{h.In.Index(k.Names)}
	}
	return positions
}

func (index *helperIndex) add(key uint64, w *Wait) {
	if key == 0 {
		index.incomplete = true
		return
	}
	index.linked[key] = append(index.linked[key], w)
}

// agreedSocket returns a socket whose peer is that of all the waits that have one, and whether it is the only one.
func agreedSocket(waits []*Wait) (socket *stackdump.Socket, only bool) {
	for _, w := range waits {
		switch {
		case w.Socket == nil:
		case socket != nil && socket.Peer != w.Socket.Peer:
			return nil, false
		case socket == nil:
			socket, only = w.Socket, true
		case socket != w.Socket:
			only = false
		}
	}
	return socket, only
}

// agreedConnection returns the connection of all the waits that have one, or zero.
func agreedConnection(waits []*Wait) (connection uint64) {
	for _, w := range waits {
		if connection = cmp.Or(connection, w.connection); w.connection != 0 && w.connection != connection {
			return 0
		}
	}
	return connection
}

// findHelpers sets the phase and the socket of each wait whose I/O other goroutines do.
func (g *Graph) findHelpers() {
	for _, k := range g.Buckets {
		if len(k.Rule.Helpers) > 0 {
			for _, w := range k.Members {
				g.applyHelpers(w)
			}
		}
	}
}

func (g *Graph) applyHelpers(w *Wait) {
	var (
		settled, tooMany bool
		helpers          []*Wait
	)
	for i := range w.Rule.Helpers {
		h := &w.Rule.Helpers[i]
		index := g.helperIndex(h)
		if len(index.all) == 0 {
			continue
		}
		proven, known := w.linkedHelpers(h, index)
		// Many callers may share many helpers, and then no one connection is singled out.
		if len(proven) > maxHelpers {
			proven, tooMany = proven[:maxHelpers], true
		}
		for _, helper := range proven {
			helper.Assists, helpers = true, append(helpers, helper)
			if h.Tie == rules.Started {
				helper.helps = w
			}
		}
		if settled {
			continue
		}
		switch {
		case h.Tie == rules.AnyOne:
			if w.OneOf = &index.recent; len(helpers) == 0 && w.Socket == nil {
				w.Socket = index.recent.Only()
			}
			settled = true
		case known:
			settled = len(proven) > 0
		case h.Phase != nil:
			settled = g.countHelpers(w, h, index)
		}
		if settled && h.Phase != nil {
			w.Phase = g.Classifier.Table.Amend(w.Rule, h.Phase)
			if w.Phase.Kind == diagnose.NetWrite && len(proven) == 1 {
				w.IOWorker = proven[0]
			}
		}
		if settled && h.Tie == rules.SameReceiver {
			break
		}
	}
	if !settled && g.Dump.Partial() && w.Rule.Kind == diagnose.PoolWait {
		w.Doubt = DialMayBeCut
	}
	// A caller may have given up on an earlier dial that still goes on, so all must agree.
	if w.Socket == nil && !tooMany {
		w.Socket, w.Direct = agreedSocket(helpers)
	}
	w.helpers = helpers
	if w.connection == 0 && !tooMany {
		w.connection = agreedConnection(helpers)
	}
}

// linkedHelpers returns the helpers that are proven to work for w, and whether the dump can tell.
func (w *Wait) linkedHelpers(h *rules.Helper, index *helperIndex) (proven []*Wait, known bool) {
	switch h.Tie {
	case rules.Started:
		proven = index.linked[w.G.ID]
		return proven, len(proven) > 0 || !index.incomplete && w.G.ID != 0
	case rules.SameReceiver:
		for i := w.Inner; i < w.Reach; i++ {
			if proven = index.linked[w.G.Arg(i)]; len(proven) > 0 {
				return proven, true
			}
		}
		if proven = index.linked[w.connection]; len(proven) > 0 {
			return proven, true
		}
		return nil, w.connection != 0 && h.On&rules.OnSocket != 0 && h.With == nil || !index.incomplete && w.G.Arg(w.Anchor) != 0
	}
	return nil, false
}
