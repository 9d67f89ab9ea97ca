package stackdump

import (
	"bytes"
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

	frames       []*Frame
	framesByText map[string]frameID
	frameTexts   map[string]*frameText // by their place
	stacks       map[string]*Stack
	states       map[string]*state
	labelled     map[string]map[string]string
	key          []byte

	strings   strings.Builder
	textSlab  slab[frameText]
	stackSlab slab[Stack]
	frameSlab slab[Frame]
	argSlab   slab[uint64]
}

// A frameID is an index into a table's frames. The first of those is the zero Frame, which stands for none.
type frameID uint32

// A state is a goroutine's wait reason or status.
type state struct {
	name   string
	leaked bool
	top    successors // at the innermost frame
}

func newTable(limit limits) *table {
	return &table{
		limit:        limit,
		framesByText: make(map[string]frameID, 100),
		frameTexts:   make(map[string]*frameText, 100),
		frames:       []*Frame{{}},
		stacks:       map[string]*Stack{},
		states:       map[string]*state{},
		labelled:     map[string]map[string]string{},
	}
}

// frame returns the frame of a symbol at a place, which is "file:line" or empty.
func (t *table) frame(symbol, place []byte) frameID {
	t.key = append(append(append(t.key[:0], symbol...), '\n'), place...)
	if id := t.framesByText[string(t.key)]; id != 0 {
		return id
	}
	text, id := t.keep(t.key), frameID(len(t.frames))
	fileAndLine, colon := text[len(symbol)+1:], bytes.LastIndexByte(place, ':')
	line, _ := strconv.Atoi(fileAndLine[colon+1:])
	f := &t.frameSlab.take(1)[0]
	*f = newFrame(text[:len(symbol)], fileAndLine[:max(colon, 0)], line)
	t.frames, t.framesByText[text] = append(t.frames, f), id
	t.within(&t.limit.distinctFrames, int(id))
	return id
}

// stack returns the Stack of these frames.
func (t *table) stack(ids []frameID, creator frameID, elided bool) *Stack {
	key := binary.LittleEndian.AppendUint32(t.key[:0], uint32(creator)<<1|uint32(lex.CountOf(elided)))
	for _, id := range ids {
		key = binary.LittleEndian.AppendUint32(key, uint32(id))
	}
	t.key = key
	if s := t.stacks[string(key)]; s != nil {
		return s
	}
	s := &t.stackSlab.take(1)[0]
	*s = Stack{Frames: t.frameSlab.take(len(ids)), CreatedBy: *t.frames[creator], Elided: elided}
	for i, id := range ids {
		s.Frames[i] = *t.frames[id]
	}
	t.stacks[t.keep(key)] = s
	t.count(&t.limit.stackFrames, len(ids))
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
		t.count(&t.limit.labels, len(labels))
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
