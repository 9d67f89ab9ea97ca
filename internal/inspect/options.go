package inspect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/endpoint"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Options say what to read and how, whether once or under --watch. Each is one of the command's flags.
type Options struct {
	// Args are addresses, paths, and "-" for standard input.
	Args []string
	// PIDs and Programs are processes on this host, by id and by name.
	PIDs     []int
	Programs []string

	MinWait time.Duration
	Ignore  func(function string) bool

	Samples                        int
	Interval, Timeout, PauseBudget time.Duration
	Access                         endpoint.Options
}

// Input is what the options mean for a diagnosis.
func (o *Options) Input() diagnosis.Input {
	return diagnosis.Input{MinWait: o.MinWait, Ignore: o.Ignore}
}

// AddressOf returns the endpoint that an argument names, if it names one. A file that exists wins over an address.
func AddressOf(arg string) (string, bool) {
	info, err := os.Stat(arg)
	if err == nil {
		return "unix:" + arg, info.Mode().Type() == fs.ModeSocket
	}
	return arg, endpoint.IsAddress(arg)
}

// ProcessName is what a process is called in reports and alerts.
func ProcessName(pid int) string { return fmt.Sprint("pid ", pid) }

// ExplainTimeout rewords err if it means that Timeout has passed.
func (o *Options) ExplainTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out with no complete answer in %v; check that it is up and reachable, or raise --timeout", o.Timeout)
	}
	return err
}

// HeldBackNote says why a dump is only a profile, and is empty if it is not for want of PauseBudget.
func (o *Options) HeldBackNote(dump *stackdump.Dump) string {
	if dump.HeldBack == "" {
		return ""
	}
	return fmt.Sprintf("held back to the profile, which has no wait times: %s, and --pause-budget is %v; raise it, or use --pid on that host",
		dump.HeldBack, o.PauseBudget)
}
