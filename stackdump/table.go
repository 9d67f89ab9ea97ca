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

	frames     []*knownFrame
	byPlace    map[string]*knownFrame // the first function seen at each file:line
	sharing    map[[2]string]*knownFrame
	stacks     map[string]*Stack
	frameTexts map[string]*frameText
	states     map[string]*state
	labelled   map[string]map[string]string
	frameSlab  []knownFrame
	argSlab    []uint64
	key        []byte

	goroutineCount, stackFrameCount, labelCount int
}

// A knownFrame is a Frame with the text that it was read from.
type knownFrame struct {
	Frame
	id            uint32
	symbol, place string
}

// A state is a goroutine's wait reason or status.
type state struct {
	name   string
	leaked bool
	top    successors // at the innermost frame
}

func newTable(limit limits) *table {
	return &table{
		limit:      limit,
		byPlace:    make(map[string]*knownFrame, 100),
		sharing:    map[[2]string]*knownFrame{},
		frameTexts: map[string]*frameText{},
		stacks:     map[string]*Stack{},
		states:     map[string]*state{},
		labelled:   map[string]map[string]string{},
	}
}

// frame returns the frame of a symbol at a place, which is "file:line" or empty.
func (t *table) frame(symbol, place []byte) *knownFrame {
	first := t.byPlace[string(place)]
	if first != nil {
		if first.symbol == string(symbol) {
			return first
		}
		if f := t.sharing[[2]string{string(symbol), first.place}]; f != nil {
			return f
		}
	}
	text := string(symbol) + string(place)
	if len(t.frameSlab) == 0 {
		t.frameSlab = make([]knownFrame, 32)
	}
	f := &t.frameSlab[0]
	t.frameSlab = t.frameSlab[1:]
	*f = knownFrame{id: uint32(len(t.frames)), symbol: text[:len(symbol)], place: text[len(symbol):]}
	colon := bytes.LastIndexByte(place, ':')
	line, _ := strconv.Atoi(f.place[colon+1:])
	f.Frame = newFrame(f.symbol, f.place[:max(colon, 0)], line)
	if first == nil {
		t.byPlace[f.place] = f
	} else {
		t.sharing[[2]string{f.symbol, f.place}] = f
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
	s := &Stack{Frames: make([]Frame, len(ids)), Elided: elided}
	for i, id := range ids {
		s.Frames[i] = t.frames[id].Frame
	}
	if creator != nil {
		s.CreatedBy = creator.Frame
	}
	t.stacks[string(key)] = s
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

// args copies argument words into memory that is allocated for many goroutines at a time.
func (t *table) args(words []uint64) []uint64 {
	if len(words) == 0 {
		return nil
	}
	if len(words) > len(t.argSlab) {
		t.argSlab = make([]uint64, len(words)+min(16*t.goroutineCount, 8<<10))
	}
	n := copy(t.argSlab, words)
	kept := t.argSlab[:n:n]
	t.argSlab = t.argSlab[n:]
	return kept
}
