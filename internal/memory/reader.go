package memory

import (
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/locks"
	"github.com/stuckdump/stuckdump/internal/memory/objects"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
)

// A reader makes dumps of one program.
type reader struct {
	*proc.Program
	// pid is 0 for this process.
	pid     int
	objects *objects.Inspector
	locks   *locks.Inspector
}

func newReader(p *proc.Program, pid int) *reader {
	return &reader{p, pid, objects.New(p), locks.New(p)}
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
