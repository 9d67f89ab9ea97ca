package explain

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

var doubts = map[waitgraph.Doubt]string{
	waitgraph.NoRule:       "No rule describes this library: the wait is inferred from its own goroutine, which is blocked on a socket.",
	waitgraph.PhaseByCount: "The phase is inferred from the labels and the number of the library's own goroutines.",
	waitgraph.PhasesDiffer: "Some such calls are in another phase, and this dump does not say which: a full dump does.",
	waitgraph.DialMayBeCut: "The dump is partial, so this may be waiting for a dial that was cut off.",
}

var bases = map[waitgraph.Basis]string{
	waitgraph.SameObject:  "The holder is inferred: it is blocked inside a method of the very object whose lock this is.",
	waitgraph.FurtherOn:   "The holder is inferred: it is further on in the same function.",
	waitgraph.UsesPool:    "The root is inferred: it is blocked while it uses the pool.",
	waitgraph.InHandler:   "The root is inferred: it is in a handler, and not one of a server that still accepts connections.",
	waitgraph.StartedHere: "The root is inferred: it is a blocked goroutine that this call started.",
}

// Inferences is the evidence for what was inferred of a wait's chain, or for its having none. Some
// sentences may be empty.
func Inferences(g *waitgraph.Graph, c waitgraph.Chain) []string {
	evidence := []string{doubts[c.End.Doubt]}
	if i := slices.IndexFunc(c.Links, func(l waitgraph.Link) bool { return !l.Proven() }); i >= 0 {
		evidence = append(evidence, bases[c.Links[i].Basis])
	}
	if c.Cycle && !c.Proven() {
		what, _ := cycle(c)
		return append(evidence, "This looks like a deadlock: "+what+".")
	}
	cause := g.Cause(c.End)
	if cause.Unlinked == waitgraph.SeveralSuspects {
		sites := slices.Compact([]string{located(cause.Suspects[0].Site), located(cause.Suspects[1].Site)})
		return append(evidence, "Several goroutines could be what it waits for, such as those at "+strings.Join(sites, " and ")+".")
	}
	return append(evidence, blanks[cause.Unlinked])
}

var blanks = map[waitgraph.Unlinked]string{
	waitgraph.HolderNotShown: "Stacks alone do not say who holds the lock; the watchdog and --pid read that from memory.",
	waitgraph.MayHoldItself:  "It may hold the lock itself, in the method of the same type further out on its stack.",
	waitgraph.PoolUnused:     "No goroutine is seen using the pool, so this looks like a leak: something took a place and never gave it back.",
	waitgraph.PoolReentered:  "Those that hold the pool are waiting for it again, as a query inside a transaction or a Rows loop does.",
}
