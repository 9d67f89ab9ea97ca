package stackdump

import (
	"bytes"
	"encoding/binary"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// looksLikeProto reports whether the input starts as a profile does: with its time or a value type.
func looksLikeProto(head []byte) bool {
	const timeField, lastField = 9, 15
	field, body, rest, ok := cutProtoField(head)
	if ok && field == timeField && body == nil {
		field, body, _, ok = cutProtoField(rest)
	}
	return ok && field <= lastField && bytes.HasPrefix(body, []byte{0x08})
}

// cutProtoField splits off a message's first field. Its body is nil if it is a number.
func cutProtoField(data []byte) (field uint64, body, rest []byte, ok bool) {
	tag, n := binary.Uvarint(data)
	if n <= 0 {
		return 0, nil, nil, false
	}
	field, data = tag>>3, data[n:]
	value, n := binary.Uvarint(data)
	switch wireType := tag & 7; {
	case wireType == 1 && len(data) >= 8:
		return field, nil, data[8:], true
	case wireType == 5 && len(data) >= 4:
		return field, nil, data[4:], true
	case wireType == 0 && n > 0:
		return field, nil, data[n:], true
	case wireType == 2 && n > 0 && value <= uint64(len(data)-n):
		return field, data[n : n+int(value)], data[n+int(value):], true
	}
	return 0, nil, nil, false
}

// countProto holds a profile to the limits before the pprof library decodes it,
// which can turn two bytes of input into well over a hundred of memory.
func (t *table) countProto(data []byte) {
	const sampleField, locationField, commentField, labelField, lineField = 2, 4, 13, 3, 4
	lines := 0
	for field, body, rest, ok := cutProtoField(data); ok && t.err == nil; field, body, rest, ok = cutProtoField(rest) {
		t.count(&t.limit.protoRecords, 1+len(body)*lex.CountOf(field == commentField))
		if field != sampleField && field != locationField {
			continue
		}
		for inner, packed, more, ok := cutProtoField(body); ok; inner, packed, more, ok = cutProtoField(more) {
			switch {
			case field == sampleField && inner == labelField:
				t.count(&t.limit.labels, 1)
			case field == locationField && inner == lineField:
				lines++
			default:
				t.count(&t.limit.protoNumbers, max(1, len(packed)))
			}
		}
		t.within(&t.limit.distinctFrames, lines)
	}
}
