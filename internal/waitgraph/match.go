package waitgraph

// A matcher finds the goroutines of runs.
type matcher struct {
	*Graph
	byRunID map[uint64]*Wait
	// candidates carry a run's labels and are, or may be, inside some run.
	candidates map[labels]candidate
}

// A candidate is the goroutine that labels point to. It is nil if they point to several that differ.
type candidate struct {
	wait *Wait
	// sure is set if it has RunFunc on its stack, rather than a stack that is cut short.
	sure bool
}

func newMatcher(g *Graph) *matcher {
	m := &matcher{Graph: g, byRunID: map[uint64]*Wait{}, candidates: map[labels]candidate{}}
	for _, k := range g.Buckets {
		if len(k.Runs) == 0 && !k.Stack.Elided {
			continue
		}
		for _, w := range k.Members {
			identified := false
			for _, at := range k.Runs {
				if id := w.G.Arg(at); id != 0 {
					m.byRunID[id], identified = w, true
				}
			}
			if !identified && w.labels.slot != "" {
				m.addCandidate(w.labels, candidate{w, len(k.Runs) > 0})
			}
		}
	}
	return m
}

func (m *matcher) addCandidate(key labels, n candidate) {
	switch rival, contested := m.candidates[key]; {
	case !contested, n.sure && !rival.sure:
		m.candidates[key] = n
	case n.sure == rival.sure && (rival.wait == nil || rival.wait.Class != n.wait.Class || n.wait.G.ID != 0):
		m.candidates[key] = candidate{sure: n.sure}
	}
}

// find returns the run's own goroutine, or nil.
func (m *matcher) find(run *Run) *Wait {
	if w := m.byRunID[run.ID]; w != nil {
		return w
	}
	if run.Goroutine != 0 && m.HasIDs {
		w := m.Goroutine(run.Goroutine)
		if w != nil && run.ID != 0 && !w.Stack.Elided && len(w.Runs) > 0 && !w.shows(0) {
			return nil // it has gone on to another run
		}
		return w
	}
	own := m.candidates[labels{run.Job, run.Slot}]
	if own.sure || len(run.Nested) == 0 {
		return own.wait
	}
	if w := m.hiddenBy(run.Nested, 2); w != nil {
		return w
	}
	return own.wait
}

// hiddenBy finds the goroutine that carries a nested run's labels and is at least depth runs deep.
// One that is less deep was started by the outer run, and is not its own.
func (m *matcher) hiddenBy(nested []Run, depth int) (found *Wait) {
	for i := range nested {
		w := m.candidates[labels{nested[i].Job, nested[i].Slot}].wait
		if w == nil || len(w.Runs) < depth && !w.Stack.Elided {
			w = m.hiddenBy(nested[i].Nested, depth+1)
		}
		if w != nil && found != nil && w != found {
			return nil
		}
		if w != nil {
			found = w
		}
	}
	return found
}

// assign marks the goroutines of the runs, and of those nested in them. It returns the former.
func (m *matcher) assign(runs []Run) []*Wait {
	found := make([]*Wait, len(runs))
	for i := range runs {
		run := &runs[i]
		if w := m.find(run); w != nil {
			found[i] = w
			if w.Run == nil || decides(run, w.Run) {
				w.Run = run
			}
		}
		if len(run.Nested) > 0 {
			m.assign(run.Nested)
		}
	}
	return found
}

// decides reports whether run, rather than other on the same goroutine, gives it its job and verdict.
func decides(run, other *Run) bool {
	if run.Overdue != other.Overdue {
		return run.Overdue
	}
	return run.Elapsed <= other.Elapsed
}

// adopt marks the goroutines that work for the assigned runs: the children that each waits for, and
// the calls that have its context. Labels outlive their run and its slot is reused, so they count
// only in a dump that has nothing else.
func (g *Graph) adopt() {
	byLabels, byID := map[labels]*Run{}, map[uint64]*Run{}
	for i := range g.Waits {
		w := &g.Waits[i]
		if w.Run == nil {
			continue
		}
		if g.HasIDs {
			byID[w.Run.ID] = w.Run
		} else {
			byLabels[labels{w.Run.Job, w.Run.Slot}] = w.Run
		}
		g.EachChild(w, func(child *Wait) { child.StartedBy, child.AwaitedByRun = w.Run, true })
	}
	for i := range g.Waits {
		switch w := &g.Waits[i]; {
		case w.StartedBy != nil || w.Background || len(w.Runs) > 0:
		case w.facts().Context != nil && len(w.facts().Context.Runs) > 0:
			w.StartedBy = byID[w.facts().Context.Runs[0]]
		case w.labels.slot != "":
			w.StartedBy = byLabels[w.labels]
		}
	}
}

// predates reports whether w was blocked before the run began.
func (w *Wait) predates(run *Run) bool {
	return run != nil && run.Elapsed > 0 && w.G.Wait > run.Elapsed+StampError
}

// Match finds the goroutine of each run, or nil, and marks the goroutines that work for them.
func (g *Graph) Match(runs []Run) []*Wait {
	if len(runs) == 0 {
		return nil
	}
	found := newMatcher(g).assign(runs)
	g.adopt()
	return found
}
