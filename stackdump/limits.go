package stackdump

import "github.com/stuckdump/stuckdump/internal/logtext"

// limits bound the time and memory that one input can cost. docs/inputs.md states them.
type limits struct {
	logtext.Limits
	protoBytes                                                                         int64
	protoRecords, protoNumbers, goroutines, depth, distinctFrames, stackFrames, labels limit
}

// A limit is the most that there may be of something, and how to say that there is more.
type limit struct {
	most      int
	complaint string
	counted   int
}

var defaultLimits = limits{
	Limits:     logtext.DefaultLimits,
	protoBytes: 128 << 20,

	// Samples, locations, functions, strings and mappings.
	protoRecords: limit{most: 3_000_000, complaint: "the profile has over %d records"},
	// Bytes of location ids and counts.
	protoNumbers: limit{most: 50_000_000, complaint: "the profile's stacks take over %d bytes"},
	// Those that a profile counts together are one.
	goroutines:     limit{most: 5_000_000, complaint: "it has over %d goroutines"},
	depth:          limit{most: 10_000, complaint: "a stack has over %d frames"},
	distinctFrames: limit{most: 2_000_000, complaint: "it has over %d different frames"},
	stackFrames:    limit{most: 30_000_000, complaint: "its different stacks have over %d frames in all"},
	// Summed over the distinct sets.
	labels: limit{most: 10_000_000, complaint: "it has over %d labels"},
}

const (
	// maxCount bounds a profile's counts, so that no sum of them overflows.
	maxCount = 1<<31 - 1
	// pprofCut is the size at which pprof's debug=2 handler cuts a dump, with no mark of the cut.
	pprofCut = 64 << 20
	// profileDepth is the most frames that a profile keeps of one stack.
	profileDepth = 128
)

// within reports whether n is within a limit, and otherwise fails the parse.
func (t *table) within(l *limit, n int) bool {
	if n > l.most && t.err == nil {
		t.err = logtext.TooLarge(l.complaint, l.most)
	}
	return n <= l.most
}

// count adds n to what is held to a limit.
func (t *table) count(l *limit, n int) {
	l.counted += n
	t.within(l, l.counted)
}
