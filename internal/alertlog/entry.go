package alertlog

import (
	"encoding/json"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/internal/logtext"
	"github.com/stuckdump/stuckdump/internal/words"
)

// An Entry is one alert, whatever its encoding was.
type Entry struct {
	// Fields has all but LoggerKeys.
	Fields map[string]slog.Value
	// Time is when it was logged, or zero if the log does not say.
	Time time.Time
	// Cut is set when its end is missing.
	Cut bool
}

var timeKeys = []string{"time", "ts", "timestamp", "@timestamp"}

// LoggerKeys are those that zap's and slog's encoders and common log agents write themselves.
var LoggerKeys = append([]string{"level", "severity", "msg", "message", "logger", "caller", "source", "stacktrace"}, timeKeys...)

type rawFields = map[string]logtext.Value

// ParseJSON reads an alert that is one JSON object.
func ParseJSON(data []byte) (Entry, error) {
	var members map[string]json.RawMessage
	err := json.Unmarshal(data, &members)
	fields := make(rawFields, len(members))
	for key, raw := range members {
		fields[key], _ = logtext.ReadValue(raw, 0, "")
	}
	return newEntry(fields), err
}

func newEntry(fields rawFields) Entry {
	e := Entry{Fields: make(map[string]slog.Value, len(fields)), Time: timeOf(fields)}
	for key, value := range fields {
		if !slices.Contains(LoggerKeys, key) {
			e.Fields[key] = typedValue(value)
		}
	}
	return e
}

// typedValue gives a JSON or logfmt value its type. What it cannot read stays text.
func typedValue(value logtext.Value) slog.Value {
	s := value.Text
	if value.Quoted {
		return slog.StringValue(s)
	}
	if s == "true" || s == "false" {
		return slog.BoolValue(s == "true")
	}
	// An id such as 007 or 12e34 must keep its spelling.
	if n, err := strconv.ParseInt(s, 10, 64); err == nil && strconv.FormatInt(n, 10) == s {
		return slog.Int64Value(n)
	}
	if n, err := strconv.ParseFloat(s, 64); err == nil && slog.Float64Value(n).String() == s && strings.Contains(s, ".") {
		return slog.Float64Value(n)
	}
	return slog.StringValue(s)
}

// alertFields returns the fields if they are those of an alert, or else nil. A logger's group or a
// log store's export may have put a prefix before each key, which is taken off.
func alertFields(fields rawFields, isEvent func(string) bool) rawFields {
	prefix, found := "", false
	for key, value := range fields {
		p, ok := strings.CutSuffix(key, "event")
		if !ok || !isEvent(value.Text) || fields[p+"incident"].Text == "" || fields[p+"job"].Text+fields[p+"summary"].Text == "" {
			continue
		}
		if !found || len(p) < len(prefix) || len(p) == len(prefix) && p < prefix {
			prefix, found = p, true
		}
	}
	switch {
	case !found:
		return nil
	case prefix == "":
		return fields
	}
	bare := rawFields{}
	for _, key := range timeKeys {
		bare[key] = fields[key]
	}
	for key, value := range fields {
		if key, ok := strings.CutPrefix(key, prefix); ok {
			bare[key] = value
		}
	}
	return bare
}

func timeOf(fields rawFields) time.Time {
	for _, key := range timeKeys {
		if t := parseTime(fields[key].Text); !t.IsZero() {
			return t
		}
	}
	return time.Time{}
}

var isoTime = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?)(?:Z|([+-]\d\d):?(\d\d))`)
})

// parseTime reads the time that s starts with, as any of zap's or slog's encoders writes it.
func parseTime(s string) time.Time {
	if m := isoTime().FindStringSubmatch(s); m != nil {
		zone := "Z"
		if m[3] != "" {
			zone = m[3] + ":" + m[4]
		}
		t, _ := time.Parse(time.RFC3339Nano, m[1]+"T"+m[2]+zone)
		return t
	}
	// A number counts seconds, or thousandths of them and so on: whichever gives a date of our era.
	number, _, _ := strings.Cut(s, "\t")
	n, _ := strconv.ParseFloat(number, 64)
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if seconds := n / perSecond; 1e9 <= seconds && seconds <= words.MaxSeconds {
			return time.Unix(0, 0).Add(words.Duration(seconds)).UTC()
		}
	}
	return time.Time{}
}
