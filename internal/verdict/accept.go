package verdict

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// acceptLines has, for each function near a call of Accept, the last line at which it is in one or has
// started a goroutine that is.
func acceptLines(g *waitgraph.Graph) map[string]int {
	lines := map[string]int{}
	for _, k := range g.Buckets {
		if k.Park == rules.OnAccept {
			for _, f := range append(slices.Clone(nearSite(k)), k.Stack.CreatedBy) {
				lines[f.Func] = max(lines[f.Func], f.Line)
			}
		}
	}
	return lines
}

// nearSite are the frames from the one that asked for the wait to the site's caller.
func nearSite(k *waitgraph.Bucket) []stackdump.Frame {
	return k.Stack.Frames[k.Inner:max(k.Inner, min(k.Reach+2, len(k.Stack.Frames)))]
}

// waitsToAccept reports whether w waits for its turn to accept a connection, which lasts for as long as none comes.
func (j *Judge) waitsToAccept(w *waitgraph.Wait) bool {
	if !queued(w) && w.Park != rules.OnSend || w.Described {
		return false
	}
	for i, f := range nearSite(w.Bucket) {
		if j.acceptLines[f.Func] > f.Line || w.Park != rules.OnLock && w.Symbols[w.Inner+i].Method() == "Accept" {
			return true
		}
	}
	// To hold a lock across Accept is a fault, if it keeps anything but another Accept waiting.
	links := j.Cause(w).Links
	return w.Park != rules.OnLock && !w.Serving && len(links) > 0 && links[0].To.Park == rules.OnAccept
}
