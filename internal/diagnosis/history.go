package diagnosis

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A History diagnoses one process from as many samples as it is given, in memory that does not grow
// with their number. It is for one goroutine at a time.
type History struct {
	input  Input
	seen   verdict.History
	latest *waitgraph.Graph
}

// NewHistory returns a history that starts with the input's samples.
func NewHistory(in Input) *History {
	h := &History{input: in, seen: verdict.History{MinWait: in.MinWait}}
	h.input.Samples = nil
	for _, dump := range in.Samples {
		h.Add(dump)
	}
	return h
}

// Add takes the next sample.
func (h *History) Add(dump *stackdump.Dump) {
	h.latest = waitgraph.New(dump)
	h.seen.Add(h.latest)
}

// Diagnose describes the latest sample.
func (h *History) Diagnose() Result {
	if h.latest == nil {
		return Result{}
	}
	h.latest.Match(h.input.Runs)
	result := newDiagnosis(h.latest).process(verdict.New(&h.seen, h.input.Ignore), h.input.MinWait)
	if p := h.latest.Dump.Program; p != nil && p.State.Suspended() {
		result.Findings = slices.Insert(result.Findings, 0, suspension(p, h.seen.Suspended()))
	}
	return result
}
