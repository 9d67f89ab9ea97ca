package logfield

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// maxFrameBytes bounds a function's name and a file's, so that one frame cannot crowd out a stack.
const maxFrameBytes = 400

// Stack is frames as Go prints them, in at most budget bytes once escaped. site tells which are the user's.
func (c Codec) Stack(key string, p *[]diagnose.Frame, site stackdump.Frame, budget int) {
	if text, set := c.field(key, slog.StringValue(formatStack(*p, budget)), len(*p) == 0); set {
		*p = parseStack(text, site)
	}
}

// Callers is frames, each with its location on one line.
func (c Codec) Callers(key string, p *[]stackdump.Frame) { Lines(c, key, p, formatCaller, parseCaller) }

// formatStack keeps the innermost frames and the user's of a stack that is too deep, and says how many are left out.
func formatStack(frames []diagnose.Frame, budget int) string {
	const gapBytes = len(`… 1000000000 frames left out\n`)
	budget -= 2 * gapBytes
	texts, sizes, total := make([]string, len(frames)), make([]int, len(frames)), 0
	for i, f := range frames {
		texts[i] = Clip(f.Func, maxFrameBytes) + "\n\t" + Clip(describe.Location(f.Frame), maxFrameBytes) + "\n"
		sizes[i] = escapedLen(texts[i], budget+1)
		total += sizes[i]
	}
	// A third of the budget is kept for the user's frames, unless everything fits.
	reserve := 0
	if total > budget {
		reserve = budget / 3
	}
	var out strings.Builder
	gap := 0
	writeGap := func() {
		if gap > 0 {
			fmt.Fprintf(&out, "%s %s left out\n", ellipsis, words.Plural(gap, "frame"))
			budget, gap = budget-gapBytes, 0
		}
	}
	for i, f := range frames {
		if sizes[i] > budget || !f.User && sizes[i] > budget-reserve {
			gap++
			continue
		}
		writeGap()
		out.WriteString(texts[i])
		budget -= sizes[i]
	}
	writeGap()
	return strings.TrimSuffix(out.String(), "\n")
}

// parseStack reads what formatStack wrote. An alert does not mark the user's frames, so those in
// package main and in the site's package are taken to be.
func parseStack(s string, site stackdump.Frame) []diagnose.Frame {
	var frames []diagnose.Frame
	sitePackage, symbol := describe.Package(site), ""
	for line := range strings.SplitSeq(s, "\n") {
		at, indented := strings.CutPrefix(line, "\t")
		if !indented {
			symbol = line
			continue
		}
		f := stackdump.Frame{Func: symbol}
		f.File, f.Line = parseLocation(at)
		f.Package = describe.Package(f)
		frames = append(frames, diagnose.Frame{Frame: f, User: f.Package == "main" || f.Package == sitePackage})
	}
	return frames
}

func formatCaller(f stackdump.Frame) string { return words.JoinSet(" ", f.Func, describe.Location(f)) }

// parseCaller cuts at the first space, since a path may have one and a function's name does not.
func parseCaller(s string) stackdump.Frame {
	symbol, at, _ := strings.Cut(s, " ")
	f := stackdump.Frame{Func: symbol}
	f.File, f.Line = parseLocation(at)
	return f
}

func parseLocation(s string) (file string, line int) {
	colon := strings.LastIndexByte(s, ':')
	if line, err := strconv.Atoi(s[colon+1:]); colon >= 0 && err == nil {
		return s[:colon], line
	}
	return s, 0
}
