// Recorder provokes hangs in real client libraries, and saves their dumps in testdata/recorded.
//
//	go run -trimpath .                 lists the cases
//	go run -trimpath . pgx-query       records one
//	go run -trimpath . 'redigo-*'      records those that match
//
// Each case runs in a process of its own, so that a dump holds the client and nothing else.
// The recorder is a module of its own to keep those libraries out of stuckdump's.
// docs/adding-a-rule.md shows how to add a case.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/stuckdump/stuckdump/dev/recorder/internal/server"
)

const (
	recordedDir = "../../testdata/recorded"
	// atOnce can exceed the number of CPUs, since a case spends its time blocked.
	atOnce = 8
)

func main() {
	playIfSubject()
	if len(os.Args) == 1 {
		for _, c := range allCases() {
			fmt.Printf("%-26s %s\n", c.name, c.note)
		}
		return
	}
	if err := recordMatching(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "recorder:", err)
		os.Exit(1)
	}
}

func recordMatching(patterns []string) error {
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		return errors.New("this build would put this machine's paths in the dumps; use go run -trimpath")
	}
	if _, err := os.Stat(filepath.Dir(recordedDir)); err != nil {
		return fmt.Errorf("looking for testdata: %w; run this in dev/recorder/", err)
	}
	cases, err := matching(patterns)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer server.StopPrograms()

	failures := make([]error, len(cases))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, c := range cases {
		group.Go(func() error {
			r, err := record(ctx, c, script{})
			if err == nil {
				err = r.save(filepath.Join(recordedDir, c.name))
			}
			if err != nil {
				failures[i] = fmt.Errorf("recording %s: %w", c.name, err)
				return nil
			}
			fmt.Printf("%-26s at %s; cancelling frees it: %t\n", c.name, r.Truth.Site, r.Truth.CtxFrees)
			return nil
		})
	}
	return errors.Join(append(failures, group.Wait())...)
}

func matching(patterns []string) ([]hangCase, error) {
	var cases []hangCase
	rest := allCases()
	for _, pattern := range patterns {
		before := len(cases)
		rest = slices.DeleteFunc(rest, func(c hangCase) bool {
			matches, _ := path.Match(pattern, c.name) // A malformed pattern matches nothing.
			if matches {
				cases = append(cases, c)
			}
			return matches
		})
		if len(cases) == before {
			return nil, fmt.Errorf("%q selects no case; run with no arguments for the list", pattern)
		}
	}
	return cases, nil
}
