package uses

import (
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/symtab"
)

const (
	wordSize = space.WordSize
	// maxWork bounds the code that is read in one snapshot, at a second or so.
	maxWork = 32 << 20
	// maxKept bounds the functions and steps that are kept from one to the next, at about 200 bytes each.
	maxKept = 1 << 16
	// methodsAt is where an itab has its methods.
	methodsAt = 24
)

// A Reader reads the code of one program. It is for one goroutine at a time.
type Reader struct {
	program *proc.Program
	// followed is by a function's entry, and plans by the pc at which they start.
	followed map[uint64]bool
	plans    map[uint64]*plan
	kept     int

	// These are of the snapshot that began at now.
	now   time.Duration
	code  *flow.Reader
	stack flow.Stack
	ahead Ahead
}

// NewReader returns a Reader that has yet to read any code.
func NewReader(p *proc.Program) *Reader {
	return &Reader{program: p, followed: map[uint64]bool{}, plans: map[uint64]*plan{}}
}

// CanRead reports whether the program passes arguments in registers. If not, all that is ahead is Open.
func (r *Reader) CanRead() bool {
	return r.program.Release >= 18 || r.program.Release == 17 && r.program.Table.Arch == symtab.AMD64
}

// begin returns CanRead.
func (r *Reader) begin() bool {
	if r.code == nil || r.now != r.program.Now {
		r.now, r.code = r.program.Now, flow.NewReader(flow.ProgramOf(r.program), maxWork)
		r.stack = flow.Stack{Arch: r.code.Arch, Memory: r.word}
	}
	if r.kept+len(r.followed) > maxKept {
		r.kept, r.followed, r.plans = 0, map[uint64]bool{}, map[uint64]*plan{}
	}
	r.ahead = Ahead{Uses: r.ahead.Uses[:0], Globals: r.ahead.Globals[:0], Open: !r.CanRead()}
	return r.CanRead()
}

// End lets go of all but the plans, which are what the next snapshot will ask for.
func (r *Reader) End() { r.code, r.stack, r.ahead = nil, flow.Stack{}, Ahead{} }

// Exhausted reports whether this snapshot has read all the code that it may.
func (r *Reader) Exhausted() bool { return r.code != nil && r.code.Exhausted() }

// word reads memory outside the stack.
func (r *Reader) word(addr uint64) uint64 {
	switch {
	case addr < space.PageSize:
		return 0
	case r.program.Types.Contains(addr):
		return r.program.Table.U64(addr)
	}
	return r.program.Heap.U64(addr)
}
