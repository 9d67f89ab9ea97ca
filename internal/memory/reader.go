package memory

import (
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/locks"
	"github.com/stuckdump/stuckdump/internal/memory/objects"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

// An inspector finds out some of the Facts of goroutines. It lives as long as its program, so it
// may keep caches, which it must bound. It is called by one goroutine at a time.
type inspector interface {
	// Describe adds the facts of a goroutine that goes into the dump.
	Describe(g *proc.Goroutine, facts *stackdump.Facts)
	// Search returns what to call for every goroutine of the process, to find those that have to do
	// with the waits of some that were described. It returns nil if those need no search. A
	// goroutine that is given Holds or Reaches goes into the dump. The facts passed to it are empty.
	Search(waiters []stackdump.Goroutine) func(g *proc.Goroutine, facts *stackdump.Facts)
}

// A reader makes dumps of one program.
type reader struct {
	*proc.Program
	// pid is 0 for this process.
	pid        int
	objects    *objects.Inspector
	inspectors []inspector
}

func newReader(p *proc.Program, pid int) *reader {
	r := &reader{Program: p, pid: pid, objects: objects.New(p)}
	r.inspectors = []inspector{r.objects, locks.New(p)}
	return r
}

// begin starts a snapshot of the process, whose monotonic clock reads now.
func (r *reader) begin(now time.Duration) (*snapshot, error) {
	r.Begin(now)
	addresses, err := r.List()
	return &snapshot{reader: r, began: time.Now(), sockets: socketTable{}, addresses: addresses, byAddress: map[uint64]*entry{}}, err
}

// end lets go of what only one snapshot needs.
func (r *reader) end() {
	r.End()
	r.objects.End()
}
