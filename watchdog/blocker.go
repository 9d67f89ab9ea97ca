package watchdog

import (
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

// requestBlocker asks which run is in a missed job's way. Until a capture shows more, it is the job's
// latest run if anything. It needs wd.mu.
func (s *scheduledJob) requestBlocker(now instant) {
	req := &request{purpose: forMissedRun, missed: s, wantAt: now, expireAt: now.add(cancelTimeout)}
	if own := s.current.Load(); own != nil && !own.exempt.Load() {
		req.run = own
	}
	if wd := s.job.wd; wd.runs.len() > 0 {
		wd.captures.add(req)
	} else {
		req.answer(now)
	}
}

// chooseBlockers finds the run in the way of each missed job. The dump may be nil.
func (b *batch) chooseBlockers(dump *stackdump.Dump) {
	var w *workers
	for i := range b.subjects {
		s := &b.subjects[i]
		if s.missed == nil {
			continue
		}
		if w == nil {
			w = findWorkers(b.wd.runs.all(), dump, b.began)
		}
		blocker := w.inTheWayOf(s.missed)
		if s.run, s.facts = blocker.run, (diagnosis.Run{}); blocker.run != nil {
			s.facts = blocker.facts(b.wd.now())
		}
	}
}

// workers says which run each goroutine is in.
type workers struct {
	oldestOf map[*Job]liveRun
	// outermost has the outermost run on each goroutine, or a zero one if it is alive and in none.
	outermost map[uint64]liveRun
	// entries has the function that each goroutine began in, which the workers of a pool share.
	entries map[uint64]string
}

func older(a, b liveRun) liveRun {
	if a.run == nil || b.run != nil && b.since < a.since {
		return b
	}
	return a
}

// findWorkers counts only the runs that began before the given time. The dump may be nil.
func findWorkers(live []liveRun, dump *stackdump.Dump, before instant) *workers {
	w := &workers{oldestOf: map[*Job]liveRun{}, outermost: map[uint64]liveRun{}, entries: map[uint64]string{}}
	unplaced := map[uint64]liveRun{}
	for _, r := range live {
		if r.since > before {
			continue
		}
		w.oldestOf[r.job] = older(w.oldestOf[r.job], r)
		if id := r.goroutine.ID; id != 0 {
			w.outermost[id] = older(w.outermost[id], r)
		} else {
			unplaced[r.id] = r
		}
	}
	if dump == nil || dump.Format != stackdump.Traceback {
		return w
	}
	for i := range dump.Goroutines {
		g := &dump.Goroutines[i]
		outermost := w.outermost[g.ID]
		for depth, frame := range g.Stack.Frames {
			if frame.Func == diagnosis.RunFunc {
				outermost = older(outermost, unplaced[g.Arg(depth)])
			}
		}
		w.outermost[g.ID] = outermost
		if frames := g.Stack.Frames; len(frames) > 0 {
			w.entries[g.ID] = frames[len(frames)-1].Func
		}
	}
	return w
}

// inTheWayOf takes evidence: the job's own run is still there, or the goroutine that ran it last is inside another run.
func (w *workers) inTheWayOf(missing *scheduledJob) liveRun {
	if own := w.oldestOf[missing.job]; own.run != nil && !own.exempt.Load() {
		return own
	}
	recent := missing.recentWorkers()
	last := recent[0].ID
	for _, worker := range recent {
		// A goroutine that is no worker, such as main, may have run the job once.
		if r, alive := w.outermost[worker.ID]; alive && r.run == nil && w.entries[worker.ID] == w.entries[last] {
			return liveRun{} // one of its workers is free, so the others are not what it waits for
		}
	}
	return w.outermost[last]
}
