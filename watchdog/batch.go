package watchdog

import (
	"context"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/explain"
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

// A subject is a request with what the batch may read of its run without wd.mu.
type subject struct {
	*request
	facts diagnosis.Run
}

// newBatch needs wd.mu.
func newBatch(wd *Watchdog, requests []*request, now instant) *batch {
	b := &batch{wd: wd, began: now, subjects: make([]subject, len(requests))}
	for i, req := range requests {
		facts := liveRun{req.run, req.run.start}.facts(now)
		facts.Overdue, facts.Abort = req.run.late.overdue(), req.purpose == forReset
		b.subjects[i] = subject{req, facts}
	}
	return b
}

func (b *batch) has(p purpose) bool {
	return slices.ContainsFunc(b.subjects, func(s subject) bool { return s.purpose == p })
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
	if b.wd.noMemory == nil && len(b.subjects) <= maxStacksOnly && b.has(forPreview) {
		before += capture.CPUTime(b.diagnoseStacks)
	}
	var spent capture.Result
	if len(b.subjects) > 0 {
		spent = q.take(context.Background(), capture.Request{
			Goroutines: goroutinesOf(b.subjects), PauseBudget: b.pauseBudget, NoReset: !b.has(forReset), Answer: b.diagnose,
		})
	}
	spent.CPU += before
	b.wd.locked(func(now instant) { q.finish(b, spent, now) })
}

func goroutinesOf(subjects []subject) []capture.Goroutine {
	goroutines := make([]capture.Goroutine, len(subjects))
	for i, s := range subjects {
		goroutines[i] = s.run.goroutine
	}
	return goroutines
}

// diagnoseStacks reads nothing but the runs' own stacks, which is quick and waits for no other capture.
// If it fails, they are no worse off.
func (b *batch) diagnoseStacks() {
	_ = panics.Catch(func() {
		dump, err := b.wd.captures.readStacks(goroutinesOf(b.subjects))
		if err != nil {
			return
		}
		found := b.diagnoseRuns(dump)
		b.wd.locked(func(instant) {
			for _, s := range b.subjects {
				if s.finding != nil || found[s.run].Finding == nil {
					continue
				}
				f := withEvidence(found[s.run].Finding, explain.OnlyOwnStack)
				s.record(result{finding: f, stackOnly: true})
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
	found := b.diagnoseRuns(dump)
	if b.sampling != nil {
		b.sampling.note(found, b.began, b.wd.now())
	}

	complete = true
	b.wd.locked(func(instant) {
		for _, s := range b.subjects {
			if seen := found[s.run]; s.record(result{finding: seen.Finding}) {
				s.owned, s.notOwned, complete = seen.Owned, seen.NotOwned, complete && seen.Complete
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
		req.finding = withEvidence(req.finding, explain.CaptureFailed(redact.Error(failure)))
	}
}

func withEvidence(f *diagnose.Finding, sentence string) *diagnose.Finding {
	f = new(*f) // Runs may share a finding.
	f.Evidence = append(slices.Clip(f.Evidence), sentence)
	return f
}

// diagnoseRuns diagnoses each subject's run, given the runs nested in it for the whole of the capture, and the bystanders.
func (b *batch) diagnoseRuns(dump *stackdump.Dump) map[*run]diagnosis.RunFinding {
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
	runs, indexOf := make([]diagnosis.Run, 0, len(b.subjects)), make(map[*run]int, len(b.subjects))
	for _, s := range b.subjects {
		if i, listed := indexOf[s.run]; listed {
			runs[i].Abort = runs[i].Abort || s.facts.Abort
			continue
		}
		s.facts.Nested, s.facts.Elapsed = within(s.run), s.facts.Elapsed+now.sub(b.began)
		indexOf[s.run], runs = len(runs), append(runs, s.facts)
	}
	for _, r := range b.bystanders(dump) {
		if _, listed := indexOf[r.run]; !listed {
			facts := r.facts(now)
			facts.Bystander = true
			runs = append(runs, facts)
		}
	}
	found, byRun := diagnosis.Runs(dump, runs), make(map[*run]diagnosis.RunFinding, len(indexOf))
	for r, i := range indexOf {
		byRun[r] = found[i]
	}
	return byRun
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
