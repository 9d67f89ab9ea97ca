package waitgraph

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/rules"
)

// findTransfers looks among the goroutines that a library's call has started for its own transfer.
func (g *Graph) findTransfers() {
	transfers := map[string]bool{}
	for _, k := range g.Buckets {
		if name := k.transfer(); name != "" {
			transfers[name] = true
		}
	}
	if len(transfers) == 0 {
		return
	}
	for _, k := range g.Buckets {
		at := slices.IndexFunc(k.Symbols, func(s *classify.Symbol) bool { return s.Closure() && transfers[classify.Enclosing(s.Name)] })
		starter := classify.Enclosing(k.Creator.Name)
		if at >= 0 {
			starter = classify.Enclosing(k.Symbols[at].Name) // a WaitGroup may have started it
		} else if !transfers[starter] {
			continue
		}
		for _, w := range k.Members {
			if caller := g.Goroutine(w.G.Parent); caller != nil && caller.transfer() == starter && (caller.IOWorker == nil || w.G.Wait < caller.IOWorker.G.Wait) {
				caller.IOWorker = w
			}
		}
	}
}

// transfer names the library function in which k waits for others to do its network I/O, if it does.
func (k *Bucket) transfer() string {
	if k.Park&(rules.OnChannel|rules.OnWaitGroup) == 0 || !k.Rule.Network() || k.Inner >= k.Reach {
		return ""
	}
	return classify.Enclosing(k.Symbols[k.Inner].Name)
}
