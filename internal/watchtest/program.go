package watchtest

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/report"
)

const programEnv = "STUCKDUMP_TEST_RUN_MAIN"

// Main is the TestMain of a test binary that can also be a program, for [RunProgram] and [Command].
func Main(m *testing.M, program func()) {
	if os.Getenv(programEnv) == "" {
		os.Exit(m.Run())
	}
	program()
}

// Command returns the command that runs the program given to [Main], until ctx ends.
func Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = append(os.Environ(), programEnv+"=1")
	return cmd
}

// RunProgram runs the program given to [Main] to its end, which must have this exit status.
// It returns the program's output, and the events that it logged as JSON on standard error.
func RunProgram(t *testing.T, status int) (string, *Events) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*Patience)
	defer cancel()
	cmd := Command(ctx)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("exit status %d (%v), want %d\n%s%s", cmd.ProcessState.ExitCode(), errors.Join(err, ctx.Err()), status, &stdout, &stderr)
	}
	t.Log(&stdout)

	events := &Events{tb: t}
	for line := range strings.Lines(stderr.String()) {
		var e report.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("reading %q as an alert: %v", line, err)
		}
		events.all = append(events.all, e)
	}
	return stdout.String(), events
}
