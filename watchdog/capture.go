package watchdog

import (
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/redact"
	"github.com/stuckdump/stuckdump/stackdump"
)

const ownersPatience = 150 * time.Millisecond

// A batchCapture is one capture, for all the looks that were waiting. It cannot be interrupted, so it
// has a goroutine of its own, which takes wd.mu only to hand over what it has found.
type batchCapture struct {
	wd           *Watchdog
	began        instant
	pauseBudget  time.Duration
	onlyPreviews bool
	// thorough is set if there is time to find the processes at the other end of a wait.
	thorough bool
	subjects []subject

	// With frugal set, most runs get the diagnosis of a sample. samples is the inspector's, which only a capture uses.
	frugal    bool
	samples   map[stackGroup]sample
	sampled   map[*run]stackGroup
	followers map[stackGroup][]*look
}

// A subject is the capture's own copy of a look.
type subject struct {
	look   *look
	run    *run
	missed *calendar
	facts  diagnosis.Run
}

// enlist needs wd.mu.
func (c *batchCapture) enlist(looks []*look, now instant) {
	c.subjects = make([]subject, len(looks))
	for i, l := range looks {
		c.subjects[i] = subject{look: l, run: l.run, missed: l.missed}
		if l.missed == nil {
			c.subjects[i].facts = liveRun{run: l.run, since: l.run.start}.facts(now)
			c.subjects[i].facts.Overdue, c.subjects[i].facts.Abort = l.run.late.overdue(), l.urgency == beforeReset
		}
	}
}

func (r liveRun) facts(now instant) diagnosis.Run {
	return diagnosis.Run{
		ID: r.id, Job: r.job.name, Slot: r.slotLabel(), Goroutine: r.goroutine.ID, Elapsed: now.sub(r.since), Deadline: r.limit.length,
		Earlier: r.sightings(),
	}
}

func (c *batchCapture) run() {
	in := &c.wd.inspector
	var result capture.Result
	if c.frugal {
		c.sampled, c.followers = map[*run]stackGroup{}, map[stackGroup][]*look{}
		result.CPU = capture.CPUTime(c.thin)
		c.wd.locked(func(instant) {
			c.serveFollowers()
			c.awaitSamples()
		})
	}
	if thinning := result.CPU; len(c.subjects) > 0 {
		result = in.take(context.Background(), capture.Request{Goroutines: c.goroutines(), PauseBudget: c.pauseBudget, Answer: c.diagnose})
		result.CPU += thinning
	}
	failure := ""
	if result.Err != nil {
		failure = redact.Error(result.Err)
	}
	c.wd.locked(func(now instant) {
		for _, l := range in.batch {
			l.noteFailure(failure)
		}
		in.finish(c, result, now)
	})
}

// noteFailure says why the look has no finding, or a poorer one than it might. failure is empty if the capture had none.
func (l *look) noteFailure(failure string) {
	switch {
	case l.finding == nil && failure == "":
		l.missing = notFound
	case l.finding == nil:
		l.missing = "capturing its stack failed: " + failure
	case failure != "":
		f := *l.finding
		f.Evidence = append(slices.Clip(f.Evidence), "The capture failed before it had everything: "+failure+".")
		l.finding = &f
	}
}

// goroutines returns those that the looks are about.
func (c *batchCapture) goroutines() []capture.Goroutine {
	c.chooseBlockers(nil)
	wanted := make([]capture.Goroutine, 0, len(c.subjects))
	for i := range c.subjects {
		s := &c.subjects[i]
		if s.run != nil {
			wanted = append(wanted, s.run.goroutine)
		}
		if s.missed == nil {
			if addr, ok := s.run.lend().Value(http.LocalAddrContextKey).(net.Addr); ok {
				s.facts.ServedAt = addr.String()
			}
		} else if start := s.missed.lastStart.Load(); start != nil {
			wanted = append(wanted, start.workers[:]...)
		}
	}
	return slices.DeleteFunc(wanted, func(g capture.Goroutine) bool { return g.ID == 0 })
}

// chooseBlockers finds the run in the way of each missed job. The dump may be nil.
func (c *batchCapture) chooseBlockers(dump *stackdump.Dump) {
	var w *workers
	for i := range c.subjects {
		s := &c.subjects[i]
		if s.missed == nil {
			continue
		}
		if w == nil {
			w = findWorkers(c.wd.runs.all(), dump, c.began)
		}
		blocker := w.inTheWayOf(s.missed)
		if s.run, s.facts = blocker.run, (diagnosis.Run{}); blocker.run != nil {
			s.facts = blocker.facts(c.wd.now())
		}
	}
}

// diagnose gives each look what the dump shows of its run, and reports whether a fuller dump could add nothing.
func (c *batchCapture) diagnose(dump *stackdump.Dump) (complete bool) {
	if c.thorough {
		ctx, cancel := context.WithTimeout(context.Background(), ownersPatience)
		// Without the sockets, whose owners take longer to find than all the rest.
		kernel.FindOwners(ctx, 0, &stackdump.Dump{Goroutines: dump.Goroutines})
		cancel()
	}
	c.chooseBlockers(dump)
	runs, indexOf := c.runsIn(dump)
	found := diagnosis.Runs(dump, runs)

	// A run that has returned may have left its goroutine and its slot to another before the dump was taken.
	c.noteSamples(func(r *run) *diagnose.Finding {
		if !r.shard.holds(r) {
			return nil
		}
		return found[indexOf[r]].Finding
	})

	complete = true
	c.wd.locked(func(instant) {
		for _, s := range c.subjects {
			if s.look.run != s.run {
				s.look.run, s.look.diagnosed = s.run, diagnosed{}
			}
			if s.run != nil && c.give(s.look, found[indexOf[s.run]]) {
				complete = complete && found[indexOf[s.run]].Complete
			}
		}
		c.serveFollowers()
	})
	return complete
}

// give hands a look what was seen of its run, and reports false if that has ended. It needs wd.mu.
func (c *batchCapture) give(l *look, seen diagnosis.RunFinding) bool {
	if !l.run.shard.holds(l.run) {
		return false
	}
	if l.notOwned = seen.NotOwned; seen.Finding != nil {
		l.diagnosed, l.owned = diagnosed{finding: seen.Finding, at: c.wd.lockedAt}, seen.Owned
		if l.missed == nil && !l.answered && l.run.late.finding == nil {
			l.run.late.diagnosed = l.diagnosed // in case the run returns before the capture does
		}
	}
	return true
}

// runsIn lists each subject once, with the runs nested in it for the whole of the capture, and then the bystanders.
func (c *batchCapture) runsIn(dump *stackdump.Dump) (runs []diagnosis.Run, indexOf map[*run]int) {
	nested := map[*run][]liveRun{}
	for _, r := range c.wd.runs.filter(func(r *run) bool { return r.outer != nil && r.start <= c.began }) {
		nested[r.outer] = append(nested[r.outer], r)
	}
	now := c.wd.now()
	var within func(*run) []diagnosis.Run
	within = func(outer *run) (inner []diagnosis.Run) {
		for _, r := range nested[outer] {
			facts := r.facts(now)
			facts.Nested = within(r.run)
			inner = append(inner, facts)
		}
		return inner
	}
	runs, indexOf = make([]diagnosis.Run, 0, len(c.subjects)), make(map[*run]int, len(c.subjects))
	for _, s := range c.subjects {
		if _, listed := indexOf[s.run]; s.run == nil || listed {
			continue
		}
		if s.facts.Nested = within(s.run); s.missed == nil {
			s.facts.Elapsed += now.sub(c.began)
		}
		indexOf[s.run], runs = len(runs), append(runs, s.facts)
	}
	for _, r := range c.bystanders(dump) {
		if _, listed := indexOf[r.run]; !listed {
			facts := r.facts(now)
			facts.Bystander = true
			runs = append(runs, facts)
		}
	}
	return runs, indexOf
}

// bystanders returns the runs that a subject may be waiting behind, so that their jobs are known with no help from labels.
func (c *batchCapture) bystanders(dump *stackdump.Dump) []liveRun {
	involved := map[uint64]bool{}
	for i := range dump.Goroutines {
		if g := &dump.Goroutines[i]; g.ID != 0 && g.Facts != nil && len(g.Facts.Holds)+len(g.Facts.Reaches) > 0 {
			involved[g.ID] = true
		}
	}
	if len(involved) == 0 {
		return nil
	}
	return c.wd.runs.filter(func(r *run) bool { return involved[r.goroutine.ID] && r.start <= c.began })
}
