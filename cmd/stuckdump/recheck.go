package main

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/report"
)

// recheck returns the command, made from args, that soonest settles whether the first wait that is
// too young to judge is stuck. There is none for a file, which cannot be looked at again.
func (o *options) recheck(args []string, r *report.Report) []string {
	young := slices.IndexFunc(r.Findings, func(f diagnose.Finding) bool { return f.TooYoung })
	if young < 0 || slices.ContainsFunc(o.Args, isSaved) {
		return nil
	}
	command := []string{"stuckdump", "--interval", o.leftToWait(&r.Findings[young]).String()}
	for i := 0; i < len(args); i++ {
		name, _, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch {
		case strings.HasPrefix(args[i], "-") && slices.Contains([]string{"interval", "samples", "header", "H"}, name):
			// What is printed may be pasted into a ticket, so it has no credentials.
			if name == "header" || name == "H" {
				command = append(command, "--header", "'NAME: VALUE'")
			}
			if !joined {
				i++
			}
		case slices.Contains(o.Args, args[i]) && strings.ContainsAny(args[i], "@?"):
			command = append(command, "URL")
		default:
			command = append(command, shellWord(args[i]))
		}
	}
	return command
}

// leftToWait is how far apart two new samples must be. An age that came from our own samples is
// lost with them, and only a run or a socket keeps one.
func (o *options) leftToWait(f *diagnose.Finding) time.Duration {
	age := time.Duration(f.WaitSeconds) * time.Second
	sampled := time.Duration(o.Samples-1)*o.Interval + time.Second
	if f.WaitApproximate || f.Peer == "" && f.Job == "" || age <= sampled {
		age = 0
	}
	return max(o.MinWait-age, time.Second)
}

func isSaved(source string) bool {
	_, live := inspect.AddressOf(source)
	return source == "-" || !live
}

func shellWord(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_@%+=:,./-", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
