package main

import (
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/stuckdump/stuckdump/report"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func takesEscapes(f *os.File) bool {
	return isTerminal(f) && os.Getenv("TERM") != "dumb" && enableEscapes(f)
}

func complain(message string) { fmt.Fprintln(os.Stderr, "stuckdump:", report.Printable(message)) }
