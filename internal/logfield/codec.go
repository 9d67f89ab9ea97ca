package logfield

import (
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Codec either writes variables as fields or sets them from fields, so that one list of calls
// serves both directions. A zero value is not written, and a missing field leaves its variable alone.
type Codec struct {
	out      *[]slog.Attr
	lookup   func(key string) string
	keepZero bool
}

// Writer returns a codec that appends to out. Each value is a string, a finite number or a bool.
func Writer(out *[]slog.Attr) Codec { return Codec{out: out} }

// Reader returns a codec that asks lookup for the text of each field, which is empty for a missing one.
func Reader(lookup func(key string) string) Codec { return Codec{lookup: lookup} }

// KeepZero returns a codec that, if keep is set, writes a zero value too.
func (c Codec) KeepZero(keep bool) Codec {
	c.keepZero = keep
	return c
}

// Omit returns a codec that, if omit is set, writes nothing.
func (c Codec) Omit(omit bool) Codec {
	if omit {
		c.out = nil
	}
	return c
}

// field writes value, or else returns the text to set the variable from, if there is any.
func (c Codec) field(key string, value slog.Value, zero bool) (text string, set bool) {
	if c.lookup != nil {
		text = c.lookup(key)
	} else if c.out != nil && (!zero || c.keepZero) {
		*c.out = append(*c.out, slog.Attr{Key: key, Value: value})
	}
	return text, text != ""
}

// Text is a string.
func (c Codec) Text(key string, p *string) {
	if text, set := c.field(key, slog.StringValue(*p), *p == ""); set {
		*p = text
	}
}

// ID is a number that must keep every digit.
func (c Codec) ID(key string, p *uint64) {
	if text, set := c.field(key, slog.Uint64Value(*p), *p == 0); set {
		*p, _ = strconv.ParseUint(text, 10, 64)
	}
}

// Count is a number of things.
func (c Codec) Count(key string, p *int) {
	if text, set := c.field(key, slog.IntValue(*p), *p == 0); set {
		*p = int(parseAmount(text, math.MaxInt32))
	}
}

// Flag is written only if it is true.
func (c Codec) Flag(key string, p *bool) {
	if text, set := c.field(key, slog.BoolValue(*p), !*p); set {
		*p = text == "true"
	}
}

// Answer is written whenever it is known, even if it is false.
func (c Codec) Answer(key string, p **bool) {
	if text, set := c.field(key, slog.BoolValue(*p != nil && **p), *p == nil); set {
		if answer, err := strconv.ParseBool(text); err == nil {
			*p = &answer
		}
	}
}

// Seconds is a length of time, to the microsecond.
func (c Codec) Seconds(key string, p *float64) {
	if text, set := c.field(key, slog.Float64Value(float64(words.Duration(*p).Microseconds())/1e6), !(*p > 0)); set {
		*p = parseAmount(text, words.MaxSeconds)
	}
}

// Duration is written as Seconds.
func (c Codec) Duration(key string, p *time.Duration) {
	seconds := p.Seconds()
	c.Seconds(key, &seconds)
	*p = words.Duration(seconds)
}

// Location is a frame's file:line.
func (c Codec) Location(key string, p *stackdump.Frame) {
	if text, set := c.field(key, slog.StringValue(describe.Location(*p)), p.File == ""); set {
		p.File, p.Line = parseLocation(text)
	}
}

// Lines is a list, with one item to a line.
func Lines[T any](c Codec, key string, p *[]T, format func(T) string, parse func(string) T) {
	var lines []string
	for _, item := range *p {
		lines = append(lines, strings.ReplaceAll(format(item), "\n", " "))
	}
	joined := strings.Join(lines, "\n")
	if text, set := c.field(key, slog.StringValue(joined), joined == ""); set {
		for line := range strings.SplitSeq(text, "\n") {
			*p = append(*p, parse(line))
		}
	}
}

// parseAmount reads a number as any log store prints it, and gives zero for one out of range.
func parseAmount(s string, limit float64) float64 {
	if n, _ := strconv.ParseFloat(s, 64); n > 0 && n <= limit {
		return n
	}
	return 0
}
