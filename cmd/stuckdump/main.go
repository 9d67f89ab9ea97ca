package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
)

const (
	exitOK = iota
	exitStuck
	exitError
)

// version is set by the linker in release archives.
var version string

func main() {
	// With SIGPIPE ignored, `stuckdump … | head` still exits with its verdict.
	signal.Ignore(syscall.SIGPIPE)
	// The first Ctrl-C ends the reading and reports what there is. A second one kills.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop)

	status, err := run(ctx, os.Args[1:])
	if err != nil {
		complain(err.Error())
		status = exitError
	}
	os.Exit(status)
}

func run(ctx context.Context, args []string) (int, error) {
	opts, err := parseOptions(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return exitOK, nil
	case err != nil:
		return exitError, err
	case opts.version:
		fmt.Println("stuckdump", buildVersion(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
		return exitOK, nil
	case opts.watch:
		return exitOK, runWatch(ctx, opts)
	}
	out, err := newOutput(opts)
	if err != nil {
		return exitError, err
	}
	sources := opts.Sources(out.keep)
	if opts.format == "dump" && len(sources) > 1 {
		return exitError, errSeveralDumps(len(sources))
	}
	// Someone who pastes a dump into the terminal must not have it written over.
	pasting := isTerminal(os.Stdin) && slices.Contains(opts.Args, "-")
	r := readShowingProgress(ctx, sources, takesEscapes(os.Stderr) && !pasting)
	return exitStatus(r), out.write(r)
}

func exitStatus(r *report.Report) int {
	switch {
	case slices.ContainsFunc(r.Sources, func(s report.Source) bool { return s.Error != "" }):
		return exitError
	case slices.ContainsFunc(r.Findings, func(f diagnose.Finding) bool { return f.Verdict == diagnose.Stuck }):
		return exitStuck
	}
	return exitOK
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
