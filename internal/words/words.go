package words

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Printable returns s with its control characters spelled out as Go escapes, so that text from a
// dump, a server or a job's name cannot move a terminal's cursor, start a line or reorder one.
func Printable(s string) string {
	if !strings.ContainsFunc(s, IsControl) && utf8.ValidString(s) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// IsControl reports whether Printable spells r out.
func IsControl(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r > '~'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Plural is a count with its noun, such as "1,200 goroutines".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Thousands(n) + " " + noun
}

// Thousands is a number with its digits grouped, such as "1,200".
func Thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Thousands(n/1000), n%1000)
}

// Some lists the first few names and counts the rest.
func Some(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:limit], ", "), Thousands(len(names)-limit))
}

// JoinSet joins the parts that are not empty.
func JoinSet(sep string, parts ...string) string {
	out := ""
	for _, part := range parts {
		if out != "" && part != "" {
			out += sep
		}
		out += part
	}
	return out
}

// Around returns s between before and after, or nothing if s is empty.
func Around(before, s, after string) string {
	if s == "" {
		return ""
	}
	return before + s + after
}

// Roughly prints a duration to the precision that a reader cares about, and nothing for none.
func Roughly(d time.Duration) string {
	switch {
	case d <= 0:
		return ""
	case d >= 10*time.Second:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(10 * time.Millisecond)
	case d >= time.Millisecond:
		d = d.Round(time.Millisecond)
	}
	return d.String()
}

// Seconds is Roughly for a number of seconds, as JSON has them.
func Seconds(s float64) string { return Roughly(Duration(s)) }

// MaxSeconds is about the longest time.Duration.
const MaxSeconds = 9e9

// Duration is a number of seconds to the microsecond, and no more than MaxSeconds.
func Duration(seconds float64) time.Duration {
	return time.Duration(math.Round(min(seconds, MaxSeconds)*1e6)) * time.Microsecond
}
