package report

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
	if !strings.ContainsFunc(s, isControl) && utf8.ValidString(s) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if isControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isControl(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r > '~'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// plural is a count with its noun, such as "1,200 goroutines".
func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return thousands(n) + " " + noun
}

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}

// some lists the first few names and counts the rest.
func some(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:limit], ", "), thousands(len(names)-limit))
}

// joinSet joins the parts that are not empty.
func joinSet(sep string, parts ...string) string {
	out := ""
	for _, part := range parts {
		if out != "" && part != "" {
			out += sep
		}
		out += part
	}
	return out
}

// around returns s between before and after, or nothing if s is empty.
func around(before, s, after string) string {
	if s == "" {
		return ""
	}
	return before + s + after
}

// roughly prints a duration to the precision that a reader cares about, and nothing for none.
func roughly(d time.Duration) string {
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

// maxSeconds is about the longest time.Duration.
const maxSeconds = 9e9

func fromSeconds(s float64) time.Duration {
	return time.Duration(math.Round(min(s, maxSeconds)*1e6)) * time.Microsecond
}
