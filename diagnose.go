package stuckdump

import (
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Diagnose says why the goroutines of a dump wait, with what to look at first at the front. An operation
// that is meant to end is stuck once it has lasted minWait. Idle connections, accept loops and the
// runtime's own goroutines are left out.
func Diagnose(dump *stackdump.Dump, minWait time.Duration) []diagnose.Finding {
	return diagnosis.Process(diagnosis.Input{Samples: []*stackdump.Dump{dump}, MinWait: minWait}).Findings
}
