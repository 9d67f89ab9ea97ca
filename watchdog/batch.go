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
	"github.com/stuckdump/stuckdump/internal/panics"
	"github.com/stuckdump/stuckdump/internal/redact"
	"github.com/stuckdump/stuckdump/stackdump"
)

const ownersTimeout = 150 * time.Millisecond

// A batch is one capture, for all the requests that were waiting. It has a goroutine of its own,
// which takes wd.mu only to hand over what it has found.
type batch struct {
	wd           *Watchdog
	began        instant
	subjects     []subject
	pauseBudget  time.Duration
	onlyPreviews bool
	// findsOwners is set if there is time to find the processes at the other end of a wait.
	findsOwners bool
	sampling    *sampling // nil if every run is examined
}

// A subject is what a batch may read of a request without wd.mu.
type subject struct {
	req    *request
	run    *run
	missed *scheduledJob
	facts  diagnosis.Run
}

func (s subject) isPreview() bool { return s.req.purpose == forPreview }

// newBatch needs wd.mu.
func newBatch(wd *Watchdog, requests []*request, now instant) *batch {
	b := &batch{wd: wd, began: now, subjects: make([]subject, len(requests))}
	for i, req := range requests {
		s := &b.subjects[i]
		*s = subject{req: req, run: req.run, missed: req.missed}
		if r := req.run; req.missed == nil {
			s.facts = liveRun{r, r.start}.facts(now)
			s.facts.Overdue, s.facts.Abort = r.late.overdue(), req.purpose == forReset
		}
	}
	return b
}

func (r liveRun) facts(now instant) diagnosis.Run {
	return diagnosis.Run{
		ID: r.id, Job: r.job.name, Slot: r.slotLabel(), Goroutine: r.goroutine.ID, Elapsed: now.sub(r.since), Deadline: r.limit.length,
		Earlier: r.readNotes().progress,
	}
}

func (b *batch) run() {
	q := &b.wd.captures
	var before time.Duration
	if b.sampling != nil {
		before = capture.CPUTime(b.chooseSamples)
	}
	// A context's deadline does not wait for the capture.
	if b.wd.noMemory == nil && len(b.subjects) <= maxStacksOnly && slices.ContainsFunc(b.subjects, subject.isPreview) {
		before += capture.CPUTime(b.diagnoseStacks)
	}
	var spent capture.Result
	if len(b.subjects) > 0 {
		spent = q.take(context.Background(), capture.Request{Goroutines: b.goroutines(), PauseBudget: b.pauseBudget, Answer: b.diagnose})
	}
	spent.CPU += before
	b.wd.locked(func(now instant) { q.finish(b, spent, now) })
}

// goroutines returns those that the requests are about.
func (b *batch) goroutines() []capture.Goroutine {
	b.chooseBlockers(nil)
	wanted := make([]capture.Goroutine, 0, len(b.subjects))
	for i := range b.subjects {
		s := &b.subjects[i]
		if s.run != nil {
			wanted = append(wanted, s.run.goroutine)
		}
		if s.missed == nil {
			if addr, ok := s.run.values().Value(http.LocalAddrContextKey).(net.Addr); ok {
				s.facts.ServedAt = addr.String()
			}
		} else {
			workers := s.missed.recentWorkers()
			wanted = append(wanted, workers[:]...)
		}
	}
	return slices.DeleteFunc(wanted, func(g capture.Goroutine) bool { return g.ID == 0 })
}

// diagnoseStacks reads nothing but the runs' own stacks, which is quick and waits for no other capture.
// If it fails, they are no worse off.
func (b *batch) diagnoseStacks() {
	_ = panics.Catch(func() {
		dump, err := b.wd.captures.readStacks(b.goroutines())
		if err != nil {
			return
		}
		runs, indexOf := b.runsIn(dump)
		found := diagnosis.Runs(dump, runs)
		b.wd.locked(func(instant) {
			for _, s := range b.subjects {
				if s.missed != nil || s.req.finding != nil || found[indexOf[s.run]].Finding == nil {
					continue
				}
				f := withEvidence(found[indexOf[s.run]].Finding, "Only the run's own stack could be read in time, so what is behind its wait is not known.")
				s.req.record(result{finding: f, stackOnly: true})
			}
		})
	})
}

// diagnose gives each request what the dump shows of its run, and reports whether a fuller dump could add nothing.
func (b *batch) diagnose(dump *stackdump.Dump) (complete bool) {
	if b.findsOwners {
		ctx, cancel := context.WithTimeout(context.Background(), ownersTimeout)
		// Without the sockets, whose owners take longer to find than all the rest.
		kernel.FindOwners(ctx, 0, &stackdump.Dump{Goroutines: dump.Goroutines})
		cancel()
	}
	b.chooseBlockers(dump)
	runs, indexOf := b.runsIn(dump)
	found := diagnosis.Runs(dump, runs)
	if b.sampling != nil {
		b.sampling.note(func(r *run) *diagnose.Finding { return found[indexOf[r]].Finding }, b.began, b.wd.now())
	}

	complete = true
	b.wd.locked(func(instant) {
		for _, s := range b.subjects {
			if s.req.run != s.run {
				s.req.run, s.req.result = s.run, result{}
			}
			if s.run == nil {
				continue
			}
			if seen := found[indexOf[s.run]]; s.req.record(result{finding: seen.Finding}) {
				s.req.owned, s.req.notOwned, complete = seen.Owned, seen.NotOwned, complete && seen.Complete
			}
		}
		if b.sampling != nil {
			b.sampling.share()
		}
	})
	return complete
}

// record keeps what was seen of the request's run. It reports false if that has returned, since it may
// have left its goroutine and its slot to another before the dump was taken. It needs wd.mu.
func (req *request) record(res result) bool {
	r := req.run
	if !r.shard.holds(r) {
		return false
	}
	if res.finding != nil {
		req.result, req.at = res, r.job.wd.lockedAt
		if req.purpose != forMissedRun && !req.expired && !r.late.isFull() {
			r.late.result = req.result // in case the run returns before the capture does
		}
	}
	return true
}

// noteFailure says why the request has no finding, or a poorer one than it might. failure may be nil.
func (req *request) noteFailure(failure error) {
	switch {
	case req.finding == nil && failure == nil:
		req.missing = notFound
	case req.finding == nil:
		req.missing = "capturing its stack failed: " + redact.Error(failure)
	case failure != nil:
		req.finding = withEvidence(req.finding, "The capture failed before it had everything: "+redact.Error(failure)+".")
	}
}

func withEvidence(f *diagnose.Finding, sentence string) *diagnose.Finding {
	f = new(*f) // Runs may share a finding.
	f.Evidence = append(slices.Clip(f.Evidence), sentence)
	return f
}

// runsIn lists each subject once, with the runs nested in it for the whole of the capture, and then the bystanders.
func (b *batch) runsIn(dump *stackdump.Dump) (runs []diagnosis.Run, indexOf map[*run]int) {
	nested := map[*run][]liveRun{}
	for _, r := range b.wd.runs.filter(func(r *run) bool { return r.outer != nil && r.start <= b.began }) {
		nested[r.outer] = append(nested[r.outer], r)
	}
	now := b.wd.now()
	var within func(*run) []diagnosis.Run
	within = func(outer *run) (inner []diagnosis.Run) {
		for _, r := range nested[outer] {
			facts := r.facts(now)
			facts.Nested = within(r.run)
			inner = append(inner, facts)
		}
		return inner
	}
	runs, indexOf = make([]diagnosis.Run, 0, len(b.subjects)), make(map[*run]int, len(b.subjects))
	for _, s := range b.subjects {
		if _, listed := indexOf[s.run]; s.run == nil || listed {
			continue
		}
		if s.facts.Nested = within(s.run); s.missed == nil {
			s.facts.Elapsed += now.sub(b.began)
		}
		indexOf[s.run], runs = len(runs), append(runs, s.facts)
	}
	for _, r := range b.bystanders(dump) {
		if _, listed := indexOf[r.run]; !listed {
			facts := r.facts(now)
			facts.Bystander = true
			runs = append(runs, facts)
		}
	}
	return runs, indexOf
}

// bystanders returns the runs that a subject may be waiting behind, so that their jobs are known with no help from labels.
func (b *batch) bystanders(dump *stackdump.Dump) []liveRun {
	involved := map[uint64]bool{}
	for i := range dump.Goroutines {
		if g := &dump.Goroutines[i]; g.ID != 0 && g.Facts != nil && len(g.Facts.Holds)+len(g.Facts.Reaches) > 0 {
			involved[g.ID] = true
		}
	}
	if len(involved) == 0 {
		return nil
	}
	return b.wd.runs.filter(func(r *run) bool { return involved[r.goroutine.ID] && r.start <= b.began })
}
