package stackdump

import (
	"bytes"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/lex"
)

var (
	cutWords  = []string{"snip", "snipped", "omitted", "truncated", "elided", "skipped", "trimmed"}
	plainText = lex.NewCharset(lex.LetterChars + lex.DigitChars + "_ ")
)

// isCutMark reports whether a line is what people write in the place of lines that they leave out, or what grep does.
func isCutMark(line []byte) bool {
	const longestLine, longestLeadIn = 100, 30
	if line = bytes.TrimSpace(line); len(line) > longestLine {
		return false
	}
	text := bytes.TrimLeft(line, " \t[(<{/#*~-")
	if string(line) == "--" || slices.ContainsFunc([]string{"...", ". . .", "…", "⋮"}, func(dots string) bool { return lex.HasAt(text, 0, dots) }) {
		return true
	}
	// The word may follow a count of anything, or else a few other words.
	counted := lex.HasAt(text, lex.Digits.Skip(text, 0), " ")
	at := 0
	for word := range bytes.SplitSeq(text[:plainText.Skip(text, 0)], []byte(" ")) {
		if slices.ContainsFunc(cutWords, func(cut string) bool { return bytes.EqualFold(word, []byte(cut)) }) {
			return true
		}
		if at += len(word) + 1; !counted && (at > longestLeadIn || lex.Letters.Skip(word, 0) < len(word)) {
			break
		}
	}
	return false
}

// isExcerpt reports whether a traceback lacks what a whole one has: the main goroutine,
// and the goroutine or thread that wrote it.
func isExcerpt(d *Dump) bool {
	// A reader of memory is not among the goroutines, and people do not paste more than this by hand.
	const few = 10
	isMain := func(g Goroutine) bool {
		return g.ID == 1 || strings.HasPrefix(g.Stack.CreatedBy.Func, "_rt0_") // it was not always the first
	}
	isWriter := func(g Goroutine) bool { return g.ID == 0 || g.State == "running" || g.State == "syscall" }
	switch n := len(d.Goroutines); {
	case !slices.ContainsFunc(d.Goroutines, isMain):
		return true
	case d.Crash.Kind == Deadlock:
		return false
	default:
		return n == 1 || n < few && !slices.ContainsFunc(d.Goroutines, isWriter)
	}
}

// outermost lists the functions that a stack with no creator can rightly end in.
var outermost = []string{"main.main", "runtime.main", "runtime.goexit", "runtime.runfinq", "runtime.runFinalizers", "runtime.runCleanups"}

// lacksOuterEnd reports whether a goroutine's text stops before its outermost frame.
func lacksOuterEnd(g *Goroutine, m mark) bool {
	frames := g.Stack.Frames
	if g.Stack.CreatedBy.Func != "" || g.ID == 0 || len(frames) == 0 || m&(lockedThread|damaged) != 0 {
		return false
	}
	outer := frames[len(frames)-1].Func
	starting := g.ID == 1 && strings.Contains(outer, ".init")
	return !starting && !slices.Contains(outermost, outer)
}

// markCutStacks sets Elided on the stacks that lack their outer end. In the last goroutine, that is a cut input.
func markCutStacks(d *Dump, marks []mark) {
	printsCreators := slices.ContainsFunc(d.Goroutines, func(g Goroutine) bool { return g.Stack.CreatedBy.Func != "" })
	if !printsCreators && !d.Excerpt {
		return
	}
	cut := map[*Stack]*Stack{}
	for i := range d.Goroutines {
		g := &d.Goroutines[i]
		if !lacksOuterEnd(g, marks[i]) {
			continue
		}
		if cut[g.Stack] == nil {
			cut[g.Stack] = &Stack{Frames: g.Stack.Frames, Elided: true}
		}
		g.Stack = cut[g.Stack]
		if printsCreators && i == len(marks)-1 && marks[i]&besideCut == 0 {
			marks[i] |= damaged
		}
	}
}
