package stackdump

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"html"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// A table holds one copy of each frame, stack, state and label set of an input,
// so that each is parsed once, and counts them against the limits.
type table struct {
	limit limits
	err   error // the first limit that was passed

	frames   []*knownFrame
	byPlace  map[string]*knownFrame // the first function seen at each file:line
	sharing  map[[2]string]*knownFrame
	stacks   map[string]*Stack
	states   map[string]*state
	labelled map[string]map[string]string
	key      []byte

	strings   strings.Builder
	knownSlab slab[knownFrame]
	textSlab  slab[frameText]
	stackSlab slab[Stack]
	frameSlab slab[Frame]
	argSlab   slab[uint64]

	goroutineCount, stackFrameCount, labelCount int
}

// A knownFrame is a Frame with the text that it was read from.
type knownFrame struct {
	Frame
	id     uint32
	symbol string
	// first is the first frame seen at its place, and has the texts of all that are there.
	first *knownFrame
	texts *frameText
}

// A state is a goroutine's wait reason or status.
type state struct {
	name   string
	leaked bool
	top    successors // at the innermost frame
}

func newTable(limit limits) *table {
	return &table{
		limit:    limit,
		byPlace:  make(map[string]*knownFrame, 100),
		sharing:  map[[2]string]*knownFrame{},
		stacks:   map[string]*Stack{},
		states:   map[string]*state{},
		labelled: map[string]map[string]string{},
	}
}

// frame returns the frame of a symbol at a place, which is "file:line" or empty.
func (t *table) frame(symbol, place []byte) *knownFrame {
	first := t.byPlace[string(place)]
	if first != nil {
		if first.symbol == string(symbol) {
			return first
		}
		if f := t.sharing[[2]string{string(symbol), string(place)}]; f != nil {
			return f
		}
	}
	f, fileAndLine := &t.knownSlab.take(1)[0], t.keep(place)
	f.id, f.symbol, f.first = uint32(len(t.frames)), t.keep(symbol), cmp.Or(first, f)
	colon := bytes.LastIndexByte(place, ':')
	line, _ := strconv.Atoi(fileAndLine[colon+1:])
	f.Frame = newFrame(f.symbol, fileAndLine[:max(colon, 0)], line)
	if first == nil {
		t.byPlace[fileAndLine] = f
	} else {
		t.sharing[[2]string{f.symbol, fileAndLine}] = f
	}
	t.frames = append(t.frames, f)
	t.withinFrames(len(t.frames))
	return f
}

// stack returns the Stack of the frames with these ids. The creator may be nil.
func (t *table) stack(ids []uint32, creator *knownFrame, elided bool) *Stack {
	var outerEnd uint32
	if creator != nil {
		outerEnd = (creator.id + 1) << 1
	}
	if elided {
		outerEnd |= 1
	}
	key := binary.LittleEndian.AppendUint32(t.key[:0], outerEnd)
	for _, id := range ids {
		key = binary.LittleEndian.AppendUint32(key, id)
	}
	t.key = key
	if s := t.stacks[string(key)]; s != nil {
		return s
	}
	s := &t.stackSlab.take(1)[0]
	s.Frames, s.Elided = t.frameSlab.take(len(ids)), elided
	for i, id := range ids {
		s.Frames[i] = t.frames[id].Frame
	}
	if creator != nil {
		s.CreatedBy = creator.Frame
	}
	t.stacks[t.keep(key)] = s
	t.countStackFrames(len(ids))
	return s
}

var stateMarks = strings.NewReplacer(" (scan)", "", " (durable)", "", " (leaked)", "")

// status reads text such as "select, 5 minutes, locked to thread".
func (t *table) status(text []byte) (s *state, wait time.Duration, locked bool) {
	name, details := text, []byte(nil)
	if comma := bytes.IndexByte(text, ','); comma >= 0 {
		name, details = text[:comma], text[comma:]
		if minutes, end := lex.ReadDecimal(details, min(len(", "), len(details))); lex.HasAt(details, end, " minute") {
			wait, details = time.Duration(min(minutes, math.MaxInt64/uint64(time.Minute)))*time.Minute, details[end:]
		}
	}
	if s = t.states[string(name)]; s == nil {
		s = &state{name: stateMarks.Replace(string(name)), leaked: lex.Contains(name, "(leaked)")}
		t.states[string(name)] = s
	}
	return s, wait, len(details) > len(" minutes") && lex.Contains(details, "locked to thread")
}

// labels reads a label set. It reports false if the text is damaged.
func (t *table) labels(text []byte) (map[string]string, bool) {
	if len(text) == 0 {
		return nil, true
	}
	if labels, ok := t.labelled[string(text)]; ok {
		return labels, true
	}
	whole := string(text)
	labels, ok := parseLabels(whole)
	if !ok {
		// In CSV and HTML, quotes can be all that is escaped, so that nothing else has shown it.
		labels, ok = parseLabels(html.UnescapeString(strings.ReplaceAll(whole, `""`, `"`)))
	}
	if ok {
		t.labelled[whole] = labels
		t.countLabels(len(labels))
	}
	return labels, ok
}

// keep copies text into memory that is allocated for many strings at a time.
func (t *table) keep(text []byte) string {
	if t.strings.Cap()-t.strings.Len() < len(text) {
		t.strings = strings.Builder{}
		t.strings.Grow(max(len(text), 4<<10))
	}
	t.strings.Write(text)
	return t.strings.String()[t.strings.Len()-len(text):]
}

// A slab allocates many small slices at a time: more at once, the more it has been asked for.
type slab[T any] struct {
	free  []T
	taken int
}

func (s *slab[T]) take(n int) []T {
	const fewest, most = 16, 2 << 10
	if s.taken += n; n > len(s.free) {
		s.free = make([]T, n+min(fewest+s.taken/4, most))
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}

func (s *slab[T]) clone(values []T) []T { return append(s.take(len(values))[:0], values...) }
