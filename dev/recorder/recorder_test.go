package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/dev/recorder/internal/server"
)

// fixTimeout also bounds a case's set-up in many clients, so it leaves room for a busy machine.
const fixTimeout = 2 * time.Second

func TestMain(m *testing.M) {
	playIfSubject()
	defer server.StopPrograms()
	m.Run()
}

// TestCases checks each saved truth against the library as it is now, what a watchdog says of it, and that each fix ends its hang.
func TestCases(t *testing.T) {
	// t.Parallel would run only as many at once as there are CPUs.
	slots := make(chan struct{}, atOnce)
	var running sync.WaitGroup
	for _, c := range allCases() {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(c.name, func(t *testing.T) { testCase(t, c) })
		})
	}
	running.Wait()
}

func testCase(t *testing.T, c hangCase) {
	r, err := record(t.Context(), c, script{Watch: true})
	if errors.Is(err, exec.ErrNotFound) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	got := r.Truth
	got.Site = asInMain(path.Base(got.Site))
	if want := savedTruth(t, c.name); got != want {
		t.Errorf("the recording is out of date:\n  now %+v\nsaved %+v", got, want)
	}
	checkFromMemory(t, c, r)
	if !r.HasFix {
		return
	}
	t.Run("fix", func(t *testing.T) {
		seen, err := runSubject(t.Context(), c, script{Timeout: fixTimeout})
		if err != nil {
			t.Fatalf("the fix did not end the hang: %v", err)
		}
		if seen.Blocked < fixTimeout/10 {
			t.Errorf("the call returned %s after only %v, so it was not the timeout that ended it", seen.Err, seen.Blocked)
		}
		t.Logf("returned after %v: %s", seen.Blocked.Round(time.Millisecond), seen.Err)
	})
}

func savedTruth(t *testing.T, name string) (saved truth) {
	text, err := os.ReadFile(filepath.Join(recordedDir, name, "truth.json"))
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestEachRecordingHasOneCase(t *testing.T) {
	var cases, recorded []string
	for _, c := range allCases() {
		cases = append(cases, c.name)
	}
	slices.Sort(cases)
	entries, err := os.ReadDir(recordedDir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() {
			recorded = append(recorded, entry.Name())
		}
	}
	if !slices.Equal(cases, recorded) {
		t.Errorf("   cases %v\nrecorded %v", cases, recorded)
	}
}

func TestMatching(t *testing.T) {
	cases, err := matching([]string{"smtp-greeting", "smtp-*"})
	if err != nil || len(cases) != 3 || cases[0].name != "smtp-greeting" {
		t.Errorf("got %d cases and %v, want each of the 3 SMTP cases once", len(cases), err)
	}
	if _, err := matching([]string{"smtp-*", "smpt"}); err == nil || !strings.Contains(err.Error(), `"smpt"`) {
		t.Errorf("got %v, want an error that names the misspelt case", err)
	}
}
