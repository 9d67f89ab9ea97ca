package endpoint

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

// leakInterval spaces the requests for the goroutineleak profile, each of which makes the process
// collect its garbage. The runtime keeps its marks, so the full dumps in between still have them.
const leakInterval = 10 * time.Minute

// MarkLeaks sets Leaked on the goroutines of a dump from Fetch that the runtime can prove will never
// wake. A process that has no such proof to give, as before Go 1.27, leaves the dump as it is.
// The budget is for a second full dump, which is needed if a stack has both leaked and live goroutines.
func (e *Endpoint) MarkLeaks(ctx context.Context, dump *stackdump.Dump, budget time.Duration) {
	if !e.ServesProfile() || time.Now().Before(e.nextLeakCheck) || !slices.ContainsFunc(dump.Goroutines, mayHaveLeaked) {
		return
	}
	e.nextLeakCheck = time.Now().Add(leakInterval)
	leaks, _, err := e.fetchDump(ctx, e.urlOf(e.profilePath+"leak", ""))
	if err != nil || dumpops.AdoptLeaks(dump, leaks) || dump.Pause > budget {
		return
	}
	marked, _, err := e.fetchDump(ctx, e.urlOf(e.profilePath, "debug=2"))
	if err != nil {
		return
	}
	leaked := map[uint64]stackdump.Goroutine{}
	for _, g := range marked.Goroutines {
		if g.Leaked {
			leaked[g.ID] = g
		}
	}
	for i := range dump.Goroutines {
		g := &dump.Goroutines[i]
		// One that has moved on since may have leaked in another wait.
		if later, ok := leaked[g.ID]; ok && later.State == g.State && later.Fingerprint == g.Fingerprint {
			g.Leaked = true
		}
	}
}

// mayHaveLeaked picks the waits that the runtime looks at. A profile does not give the state.
func mayHaveLeaked(g stackdump.Goroutine) bool {
	return !g.Leaked && (g.State == "" || strings.HasPrefix(g.State, "chan ") ||
		strings.HasPrefix(g.State, "select") || strings.HasPrefix(g.State, "sync."))
}
