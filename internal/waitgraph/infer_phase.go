package waitgraph

import (
	"github.com/stuckdump/stuckdump/internal/rules"
)

// countHelpers decides by counting, where nothing links goroutines: w has such a helper if there is
// one for every caller, or for every caller with its labels.
func (g *Graph) countHelpers(w *Wait, h *rules.Helper, index *helperIndex) bool {
	if index.counts == nil {
		index.counts = tallyOf(index.all)
	}
	callers, own := g.callersOf(w.Row), w.labels
	// A started helper inherits its caller's labels. A connection keeps those of whoever dialled it.
	reused := h.Tie == rules.SameReceiver
	if index.counts.labelled[own] >= callers.labelled[own] || reused && index.counts.total >= callers.total {
		w.Doubt = PhaseByCount
		return true
	}
	if reused || index.counts.labelled[own] > 0 {
		w.Doubt = PhasesDiffer
	}
	return false
}

func (g *Graph) callersOf(row *rules.Rule) *tally {
	if g.callers[row] == nil {
		var callers []*Wait
		for _, k := range g.Buckets {
			if k.Row == row && !k.isWorker() {
				callers = append(callers, k.Members...)
			}
		}
		g.callers[row] = tallyOf(callers)
	}
	return g.callers[row]
}

// A tally counts goroutines, in all and by their labels.
type tally struct {
	total    int
	labelled map[labels]int
}

func tallyOf(waits []*Wait) *tally {
	t := &tally{labelled: map[labels]int{}}
	for _, w := range waits {
		t.total += w.G.Count
		t.labelled[w.labels] += w.G.Count
	}
	return t
}
