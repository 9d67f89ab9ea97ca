package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func takesEscapes(f *os.File) bool {
	return isTerminal(f) && os.Getenv("TERM") != "dumb" && enableEscapes(f)
}

// width is zero for what is not a terminal.
func width(f *os.File) int {
	columns, _, err := term.GetSize(int(f.Fd()))
	if err != nil {
		return 0
	}
	return columns
}

func complain(message string) { fmt.Fprintln(os.Stderr, "stuckdump:", words.Printable(message)) }

const eraseLine = "\r\x1b[K"

// readShowingProgress keeps one line on a terminal up to date. Quick work shows none.
func readShowingProgress(ctx context.Context, sources []inspect.Source, show bool) *report.Report {
	start, drawn := time.Now(), false
	r := inspect.Read(ctx, sources, func(unread []string) {
		if drawn = show; !show {
			return
		}
		var count string
		if len(sources) > 1 {
			count = fmt.Sprintf("%d of %d sources read, ", len(sources)-len(unread), len(sources))
		}
		line := fmt.Sprintf("%v: %sreading %s", time.Since(start).Truncate(time.Second), count, words.Printable(unread[0]))
		// A line that wraps cannot be erased.
		fmt.Fprintf(os.Stderr, "%s%.*s", eraseLine, cmp.Or(width(os.Stderr), len(line)+1)-1, line)
	})
	if drawn {
		fmt.Fprint(os.Stderr, eraseLine)
	}
	return r
}
