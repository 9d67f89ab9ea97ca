// Package memorytest builds and runs the programs in testdata, for the tests and benchmarks that read
// another process: a target that answers questions, and scenes that hang in many known ways.
// Of this module it imports only space.
package memorytest

import (
	"bufio"
	"cmp"
	"embed"
	"fmt"
	"go/version"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Module is the target's module path.
const Module = "example.com/target"

//go:embed testdata
var sources embed.FS

// A Build is one way to build a program.
type Build struct {
	// Go is the go command; by default, the one on PATH.
	Go    string
	Flags []string
	Cgo   bool
}

// In builds the target in an empty directory, and returns the path of the result.
func (b Build) In(dir string) (string, error) {
	// Each release writes its own version in go.mod, and so compiles all that it can.
	return b.compile(dir, "target", []string{"mod", "init", Module})
}

// StartScenes builds the scenes with a release such as "go1.26.0", and runs them until the test ends.
// It returns the process id once all have started.
func (b Build) StartScenes(tb testing.TB, release string) int {
	tb.Helper()
	dir, module := tb.TempDir(), "module scenes\n\ngo "+strings.TrimPrefix(release, "go")+"\n"
	if b.Flags = append(b.Flags, "-trimpath"); version.Compare(release, "go1.26") >= 0 {
		module, b.Flags = module+"\nrequire golang.org/x/sync v0.25.0\n", append(b.Flags, "-mod=mod")
	}
	writeErr := os.WriteFile(filepath.Join(dir, "go.mod"), []byte(module), 0o600)
	path, err := b.compile(dir, "scenes")
	if err := cmp.Or(writeErr, err); err != nil {
		tb.Fatal(err)
	}
	return Start(tb, exec.Command(path)).PID
}

// compile builds one of the programs, after any other go commands.
func (b Build) compile(dir, program string, commands ...[]string) (string, error) {
	files, err := fs.Sub(sources, "testdata/"+program)
	if err := cmp.Or(err, os.CopyFS(dir, files)); err != nil {
		return "", err
	}
	for _, args := range append(commands, append([]string{"build", "-o", program}, b.Flags...)) {
		cmd := exec.Command(cmp.Or(b.Go, "go"), args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=", "GOWORK=off")
		if b.Go != "" {
			cmd.Env = append(cmd.Env, "GOENV=off", "GOROOT=", "GOTOOLCHAIN=local")
		}
		if b.Cgo {
			cmd.Env = append(cmd.Env, "CGO_ENABLED=1", "CC="+cmp.Or(os.Getenv("CC"), "cc"))
		}
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, output)
		}
	}
	return filepath.Join(dir, program), nil
}

// A Target is the program, running.
type Target struct {
	PID int
	// Peer is the address that main.readSocket waits on.
	Peer string
	tb   testing.TB
	in   io.Writer
	out  *bufio.Reader
}

// Start runs a command that is the target, until the test ends. Its arguments are "quiet",
// "spin", "churn", "deep FRAMES" or "many GOROUTINES".
func Start(tb testing.TB, cmd *exec.Cmd) *Target {
	tb.Helper()
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	cmd.Stderr = os.Stderr
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t := &Target{PID: cmd.Process.Pid, tb: tb, in: in, out: bufio.NewReader(out)}
	t.Peer = t.ask("peer")
	return t
}

func (t *Target) ask(question string) string {
	t.tb.Helper()
	_, writeErr := fmt.Fprintln(t.in, question)
	answer, readErr := t.out.ReadString(0)
	if err := cmp.Or(writeErr, readErr); err != nil {
		t.tb.Fatalf("asking the target for %s: %v", question, err)
	}
	return strings.TrimSuffix(answer, "\x00")
}

// Traceback returns the target's own debug=2 dump.
func (t *Target) Traceback() string { return t.ask("traceback") }

// Collect has the target collect garbage, which stamps its goroutines' waits.
func (t *Target) Collect() { t.ask("collect") }

// FindLeaks has a target of Go 1.27 or later mark its leaked goroutines.
func (t *Target) FindLeaks() { t.ask("leaks") }

// LongestStall returns the most that a 1 ms sleep of the target's overran since the last call.
func (t *Target) LongestStall() time.Duration {
	stall, err := time.ParseDuration(t.ask("stall"))
	if err != nil {
		t.tb.Fatal(err)
	}
	return stall
}
