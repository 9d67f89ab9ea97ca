package logfield

import (
	"log/slog"
	"slices"
	"strconv"
	"unicode/utf8"
)

const ellipsis = "…"

// Fit clips the longest strings among attrs, evenly, until all of them escape to at most budget bytes.
func Fit(attrs []slog.Attr, budget int) {
	sizes, total := make([]int, len(attrs)), 0
	for i, a := range attrs {
		if a.Value.Kind() == slog.KindString {
			sizes[i] = escapedLen(a.Value.String(), budget+1)
			total += sizes[i]
		}
	}
	if total <= budget {
		return
	}
	share := 0
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if share = budget / (len(sizes) - i); size > share {
			break
		}
		budget -= size
	}
	for i, a := range attrs {
		if sizes[i] > share {
			attrs[i].Value = slog.StringValue(Clip(a.Value.String(), share))
		}
	}
}

// Clip cuts s, between characters and with a mark, so that it escapes to at most limit bytes.
func Clip(s string, limit int) string {
	size, cut := 0, 0
	for i, r := range s {
		if size <= limit-len(ellipsis) {
			cut = i
		}
		if size += escapedRuneLen(r); size > limit {
			return s[:cut] + ellipsis
		}
	}
	return s
}

// escapedLen is the most that s takes in any of JSON's or Go's ways of quoting, counted up to limit.
func escapedLen(s string, limit int) int {
	size := 0
	for _, r := range s {
		if size += escapedRuneLen(r); size >= limit {
			return limit
		}
	}
	return size
}

func escapedRuneLen(r rune) int {
	if '?' <= r && r <= '~' && r != '\\' { // Most of any text, in few enough steps to be inlined.
		return 1
	}
	return escapedRareLen(r)
}

func escapedRareLen(r rune) int {
	switch r {
	case '"', '\\', '\n', '\r', '\t':
		return len(`\n`)
	case '<', '>', '&', utf8.RuneError:
		return len(`\u003c`)
	}
	switch {
	case ' ' <= r && r <= '~':
		return 1
	case strconv.IsPrint(r):
		return utf8.RuneLen(r)
	case r <= 0xffff:
		return len(`\u0000`)
	}
	return len(`\ud800\udc00`)
}
