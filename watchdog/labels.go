package watchdog

import (
	"runtime/pprof"
	"strconv"
	"sync/atomic"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
)

// A labelSet is the opaque, immutable pointer that package pprof keeps in a context.
type labelSet = any

// A labelCache has the label sets of a job's recent slots.
type labelCache [16]atomic.Pointer[cachedLabels]

type cachedLabels struct {
	slot              *slot
	inherited, merged labelSet
}

func (c *labelCache) get(r *run) *cachedLabels {
	inherited := r.parent.Value(labelKey)
	entry := &c[r.slotNumber%uint32(len(c))]
	if cached := entry.Load(); cached != nil && cached.slot == r.slot && cached.inherited == inherited {
		return cached
	}
	own := pprof.Labels(diagnosis.JobLabel, r.job.name, diagnosis.SlotLabel, r.slotLabel())
	merged := pprof.WithLabels(r.parent, own).Value(labelKey)
	cached := &cachedLabels{r.slot, inherited, merged}
	entry.Store(cached)
	return cached
}

func (r *run) slotLabel() string { return strconv.FormatUint(uint64(r.slotNumber), 10) }
