package diagnosis

import (
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/explain"
	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// The marks by which a watchdog's run is found in a dump.
const (
	// RunFunc is on the stack of a run's own goroutine, once for each nested run.
	// Its first argument is the run's id.
	RunFunc = classify.RunFunc
	// JobLabel is the pprof label that holds the job's name.
	JobLabel = waitgraph.JobLabel
	// SlotLabel is the pprof label that tells apart the concurrent runs of a job. Slots are reused
	// and labels are inherited, so a slot only nominates a goroutine.
	SlotLabel = waitgraph.SlotLabel
)

// A Run is one execution of a job, as its watchdog knows it.
type Run = waitgraph.Run

// A Sample is an earlier reading of a run's goroutine, which shows whether it is advancing.
type Sample = waitgraph.Sample

// A RunFinding is the diagnosis of one run.
type RunFinding struct {
	// Finding has a Count of one. It is nil if the run's goroutine is not in the dump beyond doubt.
	// Runs may share one, so it must not be changed.
	Finding *diagnose.Finding
	// Owned are the connections that the dump proves the run, or a child it waits for, to be blocked on,
	// and that nothing else uses. Only these may be reset.
	Owned []stackdump.Socket
	// NotOwned says why Owned is empty, and what to change.
	NotOwned string
	// Complete is set unless the dump is an excerpt, and the rest of the process could change the answer.
	Complete bool
}

// Runs diagnoses the runs of a watchdog from a dump of its process. The result is aligned with runs.
func Runs(dump *stackdump.Dump, runs []Run) []RunFinding {
	d := newDiagnosis(waitgraph.New(dump))
	found := d.graph.Match(runs)
	// In a profile, runs that wait alike cannot be told apart, so they share a finding.
	type alike struct {
		likeness
		rootJob string
		doubt   waitgraph.Doubt
		peer    waitgraph.Peer
	}
	described := map[alike]*diagnose.Finding{}
	results := make([]RunFinding, len(runs))
	for i, w := range found {
		run := &runs[i]
		if run.Bystander {
			results[i].Complete = true
			continue
		}
		if w == nil {
			results[i] = RunFinding{NotOwned: explain.RunNotFound, Complete: !dump.Excerpt}
			continue
		}
		o := d.observe(w, run.Job)
		o.verdict = verdict.OfRun(d.graph, o.chain, run)
		end := o.chain.End
		key := alike{o.likeness(), end.Job(), end.Doubt, o.peer}
		f := described[key]
		if f == nil {
			f = new(d.finding(&o, 0))
			if w.G.ID == 0 {
				described[key] = f
			}
		}
		owned := d.graph.Owned(w, run)
		results[i] = RunFinding{Finding: f, Owned: owned.Sockets, NotOwned: explain.NotOwned(owned, dump), Complete: d.graph.Complete(w, run)}
	}
	return results
}
