package diagnose

import "github.com/stuckdump/stuckdump/stackdump"

// A matcher finds the goroutines of runs.
type matcher struct {
	*analysis
	byRunID map[uint64]*wait
	// nominees carry a run's labels and are, or may be, inside some run.
	nominees map[marks]nominee
}

// A nominee is the goroutine that labels point to. It is nil if they point to several that differ.
type nominee struct {
	wait *wait
	// sure is set if it has RunFunc on its stack, rather than a stack that is cut short.
	sure bool
}

func newMatcher(a *analysis) *matcher {
	m := &matcher{analysis: a, byRunID: map[uint64]*wait{}}
	inRuns := 0
	for _, k := range a.classes {
		if len(k.runs) > 0 && a.format != stackdump.Traceback {
			inRuns += len(k.members)
		}
	}
	m.nominees = make(map[marks]nominee, inRuns)
	for _, k := range a.classes {
		if len(k.runs) == 0 && !k.stack.Elided {
			continue
		}
		for _, w := range k.members {
			identified := false
			for _, at := range k.runs {
				if id := w.g.Arg(at); id != 0 {
					m.byRunID[id], identified = w, true
				}
			}
			if labels := w.marks; !identified && labels.slot != "" {
				m.nominate(labels, nominee{w, len(k.runs) > 0})
			}
		}
	}
	return m
}

func (m *matcher) nominate(labels marks, n nominee) {
	switch rival, contested := m.nominees[labels]; {
	case !contested, n.sure && !rival.sure:
		m.nominees[labels] = n
	case n.sure == rival.sure && (rival.wait == nil || rival.wait.class != n.wait.class || n.wait.g.ID != 0):
		m.nominees[labels] = nominee{sure: n.sure}
	}
}

// find returns the run's own goroutine, or nil.
func (m *matcher) find(run *Run) *wait {
	if run.Goroutine != 0 {
		return m.goroutine(run.Goroutine)
	}
	if w := m.byRunID[run.ID]; w != nil {
		return w
	}
	own := m.nominees[marks{run.Job, run.Slot}]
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
func (m *matcher) hiddenBy(nested []Run, depth int) (found *wait) {
	for i := range nested {
		w := m.nominees[marks{nested[i].Job, nested[i].Slot}].wait
		if w == nil || len(w.runs) < depth && !w.stack.Elided {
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
func (m *matcher) assign(runs []Run) []*wait {
	found := make([]*wait, len(runs))
	for i := range runs {
		run := &runs[i]
		if w := m.find(run); w != nil {
			found[i] = w
			if w.run == nil || decides(run, w.run) {
				w.run = run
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

// adopt marks the goroutines that work for the assigned runs: those that carry a run's labels, and
// the children that it waits for. A parent's id alone is not enough, since it outlives its runs.
func (a *analysis) adopt() {
	byMarks := map[marks]*Run{}
	for i := range a.waits {
		if w := &a.waits[i]; w.run != nil {
			byMarks[marks{w.run.Job, w.run.Slot}] = w.run
			a.eachChild(w, probable, func(child *wait) { child.startedBy, child.awaitedByRun = w.run, true })
		}
	}
	for i := range a.waits {
		if w := &a.waits[i]; w.startedBy == nil && !w.background && len(w.runs) == 0 {
			if labels := w.marks; labels.slot != "" && byMarks[labels] != nil && !w.predates(byMarks[labels]) {
				w.startedBy = byMarks[labels]
			}
		}
	}
}

// predates reports whether w was blocked before the run began.
func (w *wait) predates(run *Run) bool {
	return run != nil && run.Elapsed > 0 && w.g.Wait > run.Elapsed+stampError
}
