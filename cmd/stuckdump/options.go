package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/internal/logtext"
)

const (
	maxSources = 1000
	maxSamples = 100
	// watchInterval is the default of --interval with --watch.
	watchInterval = 5 * time.Second
)

//go:embed usage.txt
var usage string

type options struct {
	inspect.Options
	format         string
	all            bool
	watch, version bool
	ignore         ignoreFlags
	access         access
}

func (o *options) flagSet() *flag.FlagSet {
	fs := flag.NewFlagSet("stuckdump", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	duration := func(d *time.Duration, name string, preset time.Duration) {
		*d = preset
		fs.Func(name, "", func(s string) (err error) {
			if *d, err = time.ParseDuration(s); err != nil || *d < 0 {
				return errors.New("want a time such as 500ms, 30s or 5m")
			}
			return nil
		})
	}
	// A header is checked later, because the flag package would quote a bad one.
	header := func(s string) error {
		o.access.headers = append(o.access.headers, s)
		return nil
	}
	fs.StringVar(&o.format, "format", "text", "")
	fs.BoolVar(&o.all, "all", false, "")
	duration(&o.MinWait, "min-wait", time.Minute)
	fs.Func("ignore", "", o.ignore.add)
	fs.Func("pid", "", o.addProcesses)
	fs.BoolVar(&o.watch, "watch", false, "")
	fs.IntVar(&o.Samples, "samples", 2, "")
	duration(&o.Interval, "interval", time.Second)
	duration(&o.PauseBudget, "pause-budget", 200*time.Millisecond)
	duration(&o.Timeout, "timeout", 10*time.Second)
	fs.Func("header", "", header)
	fs.Func("H", "", header)
	fs.StringVar(&o.access.ca, "ca", "", "")
	fs.StringVar(&o.access.cert, "cert", "", "")
	fs.StringVar(&o.access.key, "key", "", "")
	fs.StringVar(&o.Access.UnixSocket, "unix-socket", "", "")
	fs.BoolVar(&o.version, "version", false, "")
	return fs
}

func parseOptions(args []string) (*options, error) {
	o := new(options)
	fs := o.flagSet()
	// The flag package stops at the first source, so start it again after each.
	for len(args) > 0 {
		if err := fs.Parse(args); err != nil {
			return nil, fmt.Errorf("%w; see stuckdump --help", err)
		}
		rest := fs.Args()
		if used := len(args) - len(rest); len(rest) == 0 || used > 0 && args[used-1] == "--" {
			o.Args = append(o.Args, rest...)
			break
		}
		o.Args, args = append(o.Args, rest[0]), rest[1:]
	}
	if o.version {
		return o, nil
	}
	o.format = strings.ToLower(o.format)
	given := map[string]bool{}
	fs.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if o.watch && !given["interval"] {
		o.Interval = watchInterval
	}
	if err := o.check(given); err != nil {
		return nil, err
	}
	// What is named twice is read once, or it would count as two replicas and be paused as two.
	o.Args, o.PIDs, o.Programs = distinct(o.Args), distinct(o.PIDs), distinct(o.Programs)
	o.Ignore = o.ignore.matcher()
	return o, o.access.load(&o.Access)
}

func (o *options) check(given map[string]bool) error {
	switch n := len(o.Args) + len(o.PIDs) + len(o.Programs); {
	case n == 0:
		return errors.New("no source; give host:port, a URL, a file, - for standard input or --pid PID, or see stuckdump --help")
	case n > maxSources:
		return fmt.Errorf("%d sources are more than the limit of %d; read them in batches with --format json, then open those reports together", n, maxSources)
	case o.Samples < 1 || o.Samples > maxSamples:
		return fmt.Errorf("--samples is %d; give a number from 1 to %d", o.Samples, maxSamples)
	case o.Timeout == 0:
		return errors.New("--timeout is 0, in which nothing can answer; give a time such as 10s")
	case o.watch && o.format != "text" && o.format != "json":
		return fmt.Errorf("--watch writes alerts, which have no --format %q; use text or json", o.format)
	case o.watch && o.Interval == 0:
		return errors.New("--interval is 0, with which --watch would take a whole CPU; give a time such as 5s")
	case o.watch && given["samples"]:
		return errors.New("--watch samples until it is stopped; leave out --samples")
	}
	return nil
}

// addProcesses takes a value of --pid: a program's name, or ids as $(pgrep …) lists them.
func (o *options) addProcesses(value string) error {
	ids := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if strings.Trim(strings.Join(ids, ""), "+-0123456789") != "" {
		o.Programs = append(o.Programs, value)
		return nil
	}
	errBadID := errors.New("want a process id, as pgrep prints it, or a program's name")
	if len(ids) == 0 {
		return errBadID
	}
	for _, id := range ids {
		pid, err := strconv.Atoi(id)
		if err != nil || pid <= 0 {
			return errBadID
		}
		o.PIDs = append(o.PIDs, pid)
	}
	return nil
}

func distinct[T comparable](list []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(list, func(item T) bool {
		again := seen[item]
		seen[item] = true
		return again
	})
}

// readLines returns the lines of a flag's @FILE, trimmed, in whatever encoding an editor saved it.
func readLines(path string) ([]string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(logtext.Decode(f, logtext.DefaultLimits))
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines, err
}
