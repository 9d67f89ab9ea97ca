package logfield

import (
	"log/slog"
	"math"
	"slices"
	"time"
)

const (
	maxAttrs     = 32
	maxKeyBytes  = 64
	maxAttrDepth = 8
	// omittedKey counts the attributes past maxAttrs.
	omittedKey = "attrs_omitted"
)

// Flatten turns a user's attributes into flat fields that fit in budget bytes. Groups become dotted
// keys, a reserved key gets the prefix "attr_", and of two equal keys the later wins.
func Flatten(attrs []slog.Attr, reserved map[string]bool, budget int) []slog.Attr {
	list := attrList{reserved: reserved}
	list.add("", attrs, 0)
	for _, a := range list.attrs {
		budget -= escapedLen(a.Key, maxKeyBytes)
	}
	Fit(list.attrs, budget)
	if list.omitted > 0 {
		return append(list.attrs, slog.Int(omittedKey, list.omitted))
	}
	return list.attrs
}

type attrList struct {
	reserved map[string]bool
	attrs    []slog.Attr
	omitted  int
}

func (l *attrList) add(prefix string, attrs []slog.Attr, depth int) {
	for _, a := range attrs {
		value := a.Value.Resolve()
		switch {
		case value.Kind() != slog.KindGroup:
			if a.Key != "" {
				l.put(prefix+a.Key, scalar(value))
			}
		case depth == maxAttrDepth: // A LogValuer may contain itself.
			l.omitted++
		case a.Key == "":
			l.add(prefix, value.Group(), depth+1)
		default:
			l.add(prefix+a.Key+".", value.Group(), depth+1)
		}
	}
}

func (l *attrList) put(key string, value slog.Value) {
	if l.reserved[key] || key == omittedKey {
		key = "attr_" + key
	}
	key = Clip(key, maxKeyBytes)
	switch i := slices.IndexFunc(l.attrs, func(a slog.Attr) bool { return a.Key == key }); {
	case i >= 0:
		l.attrs[i].Value = value
	case len(l.attrs) < maxAttrs:
		l.attrs = append(l.attrs, slog.Attr{Key: key, Value: value})
	default:
		l.omitted++
	}
}

// scalar keeps what every encoder writes alike and in few bytes, and makes text of the rest.
func scalar(v slog.Value) slog.Value {
	switch v.Kind() {
	case slog.KindString, slog.KindInt64, slog.KindUint64, slog.KindBool:
		return v
	case slog.KindFloat64:
		// zap spells out every digit of a float, and JSON has no NaN.
		if size := math.Abs(v.Float64()); size == 0 || size >= 1e-9 && size < 1e21 {
			return v
		}
	case slog.KindTime:
		return slog.StringValue(v.Time().Format(time.RFC3339Nano))
	}
	return slog.StringValue(v.String())
}
