package stackdump

import (
	"bytes"
	"time"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// nativeSymbol stands for C code that has no name, and unknownSymbol for a call whose line is lost.
var (
	nativeSymbol  = []byte("non-Go function")
	unknownSymbol = []byte("?")
)

// A tracebackBuilder makes goroutines of the rows of one process's tracebacks.
// It needs no blank lines and no indentation, since logs keep neither.
type tracebackBuilder struct {
	table *table
	// The goroutines are gathered in chunks, where append would copy a long slice five times over.
	chunks     [][]Goroutine
	goroutines []Goroutine   // the last chunk, and all of them once they are being divided into samples
	marks      []mark        // one for each goroutine
	times      []sampledAt   // in order of index
	crashes    map[int]Crash // by the index of the first goroutine
	backwards  int           // headers that a place follows directly, as in a log sorted newest first
	startLost  bool          // frames have come, and no header yet

	phase   phase
	current Goroutine
	mark    mark
	frames  []frameID
	args    []uint64
	guess   *successors
	creator frameID

	// pending is the kind of the row that awaits its place: callRow, creatorRow or noRow.
	pending       rowKind
	pendingSymbol []byte
	pendingNumber uint64
}

const chunkSize = 256

type phase uint8

const (
	between    phase = iota // frames now belong to a goroutine whose header is lost
	collecting              // they belong to the current goroutine
	ignoring                // they are an ancestor's, or no goroutine's
)

// A mark is what the text showed about a goroutine, besides the Goroutine itself.
type mark uint16

const (
	afterText    mark = 1 << iota // other text came before its header
	ofThread                      // it is in a thread's own traceback, after the dump proper
	lockedThread                  // it may be a call from C, which has no creator
	elided
	unavailable
	damaged
	afterHeadless  // it is the first goroutine, and frames with no header came before it
	beforeHeadless // frames with no header, or a broken header, follow it
	besideCut      // somebody marked a cut in it, or after it
	dropped        // it is in no dump
)

type sampledAt struct {
	index int
	time  time.Time
}

// begin starts a goroutine.
func (b *tracebackBuilder) begin(header *row, m mark) {
	b.end()
	state, wait, locked := b.table.status(header.name)
	labels, ok := b.table.labels(header.labels)
	if !ok {
		m |= damaged
	}
	if b.startLost {
		m, b.startLost = m|afterHeadless, false
	}
	if locked {
		m |= lockedThread
	}
	b.current = Goroutine{ID: header.number, Count: 1, State: state.name, Wait: wait, Labels: labels, Leaked: state.leaked}
	b.phase, b.mark, b.guess = collecting, m, &state.top
	b.frames, b.args, b.creator = b.frames[:0], b.args[:0], 0
}

// end finishes the current goroutine, if there is one.
func (b *tracebackBuilder) end() {
	if b.phase == collecting {
		b.settlePending()
		if len(b.frames) == 0 && b.mark&unavailable == 0 && b.current.ID != 0 {
			b.mark |= damaged
		}
		b.current.Stack = b.table.stack(b.frames, b.creator, b.mark&(elided|unavailable|damaged) != 0)
		b.current.Args = b.table.argSlab.clone(b.args)
		if len(b.goroutines) == chunkSize {
			b.chunks, b.goroutines = append(b.chunks, b.goroutines), make([]Goroutine, 0, chunkSize)
		}
		b.goroutines = append(b.goroutines, b.current)
		b.marks = append(b.marks, b.mark)
		b.table.count(&b.table.limit.goroutines, 1)
	}
	b.phase, b.pending = between, noRow
}

// loseGoroutine records a goroutine whose header could not be read, and passes over its frames.
func (b *tracebackBuilder) loseGoroutine() {
	b.end()
	b.phase = ignoring
	if len(b.marks) == 0 {
		b.startLost = true
	} else {
		b.marks[len(b.marks)-1] |= beforeHeadless
	}
}

// markCut records that somebody left out lines here.
func (b *tracebackBuilder) markCut() {
	switch {
	case b.phase == collecting && !b.pastMain():
		b.mark |= besideCut | elided
	case b.phase == collecting:
		b.mark |= besideCut
	case len(b.marks) > 0:
		b.marks[len(b.marks)-1] |= besideCut
	}
}

// add takes any row but a header. unread is the line before it, if that was no row.
func (b *tracebackBuilder) add(r *row, unread []byte) {
	if b.phase == collecting && r.kind == callRow && b.pastMain() && !lex.HasAt(r.name, 0, "runtime.") {
		b.end()
	}
	switch {
	case r.kind == brokenHeaderRow, b.phase == between && r.kind == placeRow && r.certain:
		b.loseGoroutine()
	case r.kind == ancestorRow, r.kind == asideRow:
		b.end()
		b.phase = ignoring
	case b.phase == collecting:
		b.collect(r, unread)
	}
}

func (b *tracebackBuilder) collect(r *row, unread []byte) {
	switch r.kind {
	case callRow, creatorRow:
		b.settlePending()
		b.pending, b.pendingNumber = r.kind, r.number
		b.pendingSymbol = append(b.pendingSymbol[:0], r.name...)
	case placeRow:
		b.addPlace(r, unread)
	case nativePlaceRow:
		// With no name above it, it is the end of a broken line.
		if name := bytes.TrimSpace(unread); len(name) > 0 {
			b.push(b.table.frame(name, r.place), 0)
		}
	case nativeFrameRow:
		b.push(b.table.frame(nativeSymbol, nil), 0)
	case elidedRow:
		b.mark |= elided
	case unavailableRow:
		b.mark |= unavailable
	}
}

func (b *tracebackBuilder) addPlace(r *row, unread []byte) {
	var call row
	if b.pending == noRow && call.read(unread, lex.SkipIndent(unread, 0)) && call.kind == creatorRow {
		b.collect(&call, nil)
	}
	pending := b.pending
	b.pending = noRow
	switch pending {
	case callRow:
		b.push(b.table.frame(b.pendingSymbol, r.place), b.pendingNumber)
		return
	case creatorRow:
		b.creator, b.current.Parent = b.table.frame(b.pendingSymbol, r.place), b.pendingNumber
		b.end()
		return
	}
	// A place shows that the line before was a call, though its symbol is too odd to tell by itself.
	if open := bytes.LastIndexByte(unread, '('); open > 0 && call.readArgs(unread, open) {
		b.push(b.table.frame(bytes.TrimSpace(unread[:open]), r.place), call.number)
	} else if r.certain {
		b.backwards += lex.CountOf(len(b.frames) == 0 && len(unread) == 0)
		b.mark |= damaged
		b.push(b.table.frame(unknownSymbol, r.place), 0)
	}
}

// settlePending keeps what is known of a call or creator whose place never came.
func (b *tracebackBuilder) settlePending() {
	if b.pending == noRow {
		return
	}
	b.mark |= damaged
	if b.pending == callRow {
		b.push(b.table.frame(b.pendingSymbol, nil), b.pendingNumber)
	}
	b.pending = noRow
}

func (b *tracebackBuilder) push(id frameID, arg uint64) {
	if b.table.within(&b.table.limit.depth, len(b.frames)+1) {
		b.frames, b.args = append(b.frames, id), append(b.args, arg)
	}
}

// pastMain reports whether the main goroutine has had its last frame, unless the runtime's follow.
// Having no creator, it has nothing else to show its end.
func (b *tracebackBuilder) pastMain() bool {
	return b.current.ID == 1 && len(b.frames) > 0 && b.table.frames[b.frames[len(b.frames)-1]].Func == "main.main"
}
