package waitgraph

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A childIndex has the goroutines that others may have started and be waiting for.
type childIndex struct {
	byParent map[uint64][]*Wait
	// Where a dump has no parents, children are known by their labels and the function that started them.
	// Those that a group started in a run are also listed with no function.
	byStarter map[startedIn][]*Wait
}

type startedIn struct {
	function string
	labels   labels
}

const errgroupPackage = "golang.org/x/sync/errgroup"

// groupStarters start a goroutine that their Wait waits for.
var groupStarters = rules.Frames{"sync.(*WaitGroup).Go", errgroupPackage + ".(*Group).Go", errgroupPackage + ".(*Group).TryGo", errgroupPackage + ".(*Group).add"}

func (g *Graph) childIndex() *childIndex {
	if g.children != nil {
		return g.children
	}
	g.children = &childIndex{byParent: map[uint64][]*Wait{}, byStarter: map[startedIn][]*Wait{}}
	for _, k := range g.Buckets {
		// Of plumbing, only a library's own network call is worth waiting for.
		if k.Background && (k.NearestDependency() == "" || k.Rule.Span == rules.Plumbing || !k.Rule.Network()) {
			continue
		}
		starter, grouped, started := k.starter(), k.inGroup(), !k.Background && !k.Main && len(k.Runs) == 0
		for _, w := range k.Members {
			if w.G.Parent != 0 {
				g.children.byParent[w.G.Parent] = append(g.children.byParent[w.G.Parent], w)
				continue
			}
			if key := (startedIn{starter, w.labels}); starter != "" && started {
				g.children.byStarter[key] = append(g.children.byStarter[key], w)
			}
			if key := (startedIn{"", w.labels}); grouped && w.labels.slot != "" && started {
				g.children.byStarter[key] = append(g.children.byStarter[key], w)
			}
		}
	}
	return g.children
}

// starter names the function that seems to have started the bucket's goroutines.
func (k *Bucket) starter() string {
	if k.Creator.Origin == classify.User {
		return classify.Enclosing(k.Creator.Name)
	}
	if at := k.Entry(); at >= 0 && k.Symbols[at].Closure() {
		return classify.Enclosing(k.Symbols[at].Name)
	}
	return ""
}

// inferChildren finds the blocked goroutines that the waiting call has started.
func (g *Graph) inferChildren(w *Wait) *Cause {
	if children := g.childIndex().byParent[w.G.ID]; len(children) > 0 {
		return g.chooseChildren(w, children)
	}
	if w.Foreign || w.inLibraryWait() {
		return &noCause
	}
	closures := g.childIndex().byStarter[startedIn{classify.Enclosing(w.Symbols[w.Reach].Name), w.labels}]
	if len(closures) == 0 && w.Park == rules.OnWaitGroup {
		closures = g.childIndex().byStarter[startedIn{"", w.labels}]
	}
	if len(closures) == 0 {
		return &noCause
	}
	return g.once(causeKey{bucket: w.Bucket, labels: w.labels}, func() *Cause {
		return g.chooseChildren(w, filter(closures, func(child *Wait) bool { return child.Site != w.Site && !w.sibling(child.Bucket) }))
	})
}

func (g *Graph) chooseChildren(w *Wait, children []*Wait) *Cause {
	joins := w.Park == rules.OnWaitGroup || w.Phase.Kind == diagnose.PoolWait
	// A main function that waits for a signal has started the whole program.
	if !joins && w.Main && len(w.Runs) == 0 && w.Job() == "" && (len(children) > 1 || !g.HasIDs) {
		return &noCause
	}
	fits := map[*Bucket]bool{}
	children = filter(children, func(child *Wait) bool {
		if _, known := fits[child.Bucket]; !known {
			fits[child.Bucket] = w.mayAwait(child.Bucket, joins)
		}
		return sameRun(w, child)
	})
	started := filter(children, func(child *Wait) bool { return fits[child.Bucket] })
	// A goroutine from a plain go statement may be beside the group, and one from its Go is in it.
	if grouped := filter(started, func(child *Wait) bool { return child.inGroup() }); joins && len(grouped) > 0 {
		return linkAll(grouped, w.via(), StartedHere)
	}
	// One that waits for another goroutine in the course of its work is no less likely than one on the network.
	waiting := filter(started, (*Wait).awaitsAnswer)
	if busy := g.atWork(started); len(busy) > 0 || !joins {
		started = busy
	}
	if len(started) == 0 {
		return &noCause
	}
	// A function that has returned may have started the one that it waits for.
	rivals := filter(children, func(child *Wait) bool {
		return !fits[child.Bucket] && !w.Described && w.Park != rules.OnCoroutine && w.calls(child.starter()) < 0 && child.Phase.Bounded()
	})
	for _, child := range slices.Concat(rivals, waiting, started) {
		if child.origin() != started[0].origin() {
			return &Cause{Unlinked: SeveralSuspects, Suspects: []*Wait{started[0], child}}
		}
	}
	if !started[0].givenSomething() {
		return &noCause
	}
	return linkAll(started, w.via(), StartedHere)
}

// givenSomething reports whether a goroutine can have been handed a channel or a group: it was started
// with a closure or an argument, or by a library.
func (w *Wait) givenSomething() bool {
	at := w.Entry()
	return at < 0 || w.Creator.Origin != classify.User || w.Symbols[at].Closure() || w.G.Arg(at) != 0 || w.G.Facts != nil
}

// calls is the position of the innermost of w's frames that is in a function or its closures, or -1.
func (w *Wait) calls(function string) int {
	return slices.IndexFunc(w.Names, func(name string) bool { return classify.Enclosing(name) == function })
}

// An origin is a go statement, as far as a dump shows it, and the function that it started.
type origin struct {
	statement stackdump.Frame
	entry     string
}

func (k *Bucket) origin() origin {
	if at := k.Entry(); at >= 0 {
		return origin{k.Stack.CreatedBy, k.Names[at]}
	}
	return origin{statement: k.Stack.CreatedBy}
}

func (k *Bucket) inGroup() bool {
	return groupStarters.Match(k.Creator.Name) || k.Creator.Name == "" && groupStarters.Among(k.Names[k.Entry()+1:])
}

// mayAwait reports whether the call in which w waits can have started child, and be waiting for it.
func (w *Wait) mayAwait(child *Bucket, joins bool) bool {
	switch {
	case w.Park == rules.OnCoroutine:
		return child.startedIn("iter")
	case w.inLibraryWait() && child.Creator.Pkg != w.Symbols[w.Anchor].Pkg:
		return false
	case w.Inner < len(w.Symbols) && w.Symbols[w.Inner].Pkg == errgroupPackage && !child.startedIn(errgroupPackage):
		return false
	case w.Park == rules.OnWaitGroup && w.Inner < w.Reach && !child.uses(w.Symbols[w.Inner].Pkg):
		return false // only a library's own code can get at its WaitGroup
	}
	at := w.calls(child.starter())
	if at < 0 && !child.inGroup() {
		at = w.calls(classify.Enclosing(child.Creator.Name))
	}
	// What a function outside the run started was there before the run.
	beforeRun := len(w.Runs) > 0 && at > w.Runs[0]
	return 0 <= at && at <= w.Reach || joins && child.inGroup() && !beforeRun
}

// uses reports whether the bucket's goroutines were started by a package, or are inside it.
func (k *Bucket) uses(pkg string) bool {
	return k.startedIn(pkg) || k.inGroup() || slices.ContainsFunc(k.Symbols, func(s *classify.Symbol) bool { return s.Pkg == pkg })
}

// startedIn reports whether a package started the bucket's goroutines, as far as a dump shows.
func (k *Bucket) startedIn(pkg string) bool {
	if k.Creator.Name != "" {
		return k.Creator.Pkg == pkg
	}
	return k.Stack.Elided || slices.ContainsFunc(k.Symbols[k.Entry()+1:], func(s *classify.Symbol) bool { return s.Pkg == pkg })
}

// inLibraryWait reports whether a rule says what w waits for, which is then none of its caller's children.
func (w *Wait) inLibraryWait() bool { return w.Described && w.Phase == w.Rule }

// sameRun reports whether nothing shows that a child is left over from an earlier run on its parent.
func sameRun(parent, child *Wait) bool {
	if child.predates(parent.Run) {
		return false
	}
	p, c := parent.labels, child.labels
	return len(child.Runs) > 0 || p.job == "" || c.job == "" || p.job == c.job && (p.slot == c.slot || p.slot == "" || c.slot == "")
}

// sibling reports whether k is itself a closure that was started beside other, as a pool's workers are.
func (k *Bucket) sibling(other *Bucket) bool {
	a, b := k.Entry(), other.Entry()
	return len(k.Runs) == 0 && a == k.Reach && b >= 0 && k.Symbols[a].Closure() &&
		!strings.HasPrefix(other.Symbols[b].Name, k.Symbols[a].Name+".")
}
