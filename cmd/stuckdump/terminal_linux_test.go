package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const stuckPath = testdata + "/" + stuckFile

// onTerminal starts the command on a pseudo-terminal, and returns what appears on it.
func onTerminal(t *testing.T, env string, args ...string) (*exec.Cmd, *bufio.Reader) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	t.Cleanup(func() { screen.Close() })
	check(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	check(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer tty.Close()

	cmd := exec.CommandContext(t.Context(), "stuckdump", args...)
	cmd.Env = append(os.Environ(), "TERM=xterm", "NO_COLOR=", env)
	cmd.Stdout, cmd.Stderr = tty, tty
	check(cmd.Start())
	return cmd, bufio.NewReader(screen)
}

func finish(cmd *exec.Cmd, screen io.Reader) (shown string, status int) {
	text, _ := io.ReadAll(screen) // A terminal ends with EIO.
	_ = cmd.Wait()
	return string(text), cmd.ProcessState.ExitCode()
}

func interrupt(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
}

func TestColourOnATerminal(t *testing.T) {
	for env, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		shown, _ := finish(onTerminal(t, env, stuckPath))
		shown = strings.ReplaceAll(shown, eraseLine, "")
		if strings.Contains(shown, "\x1b[") != want || !strings.Contains(shown, "syncInvoices") {
			t.Errorf("with %s, want colour %t:\n%q", env, want, shown)
		}
	}
}

func TestNoBinaryGoesToATerminal(t *testing.T) {
	shown, status := finish(onTerminal(t, "NO_COLOR=", stuckPath, "--format", "pprof"))
	if status != exitError || !strings.Contains(shown, "> stuck.pb.gz") {
		t.Errorf("status %d, %q", status, shown)
	}
}

func TestProgressThenCtrlC(t *testing.T) {
	dead := httptest.NewServer(http.HandlerFunc(silent))
	t.Cleanup(dead.Close)
	cmd, screen := onTerminal(t, "NO_COLOR=1", stuckPath, dead.URL, "--timeout", "1h")
	for line := ""; !strings.Contains(line, "1 of 2 sources read, reading "+dead.URL); {
		var err error
		if line, err = screen.ReadString('\r'); err != nil {
			t.Fatalf("no progress was shown: %v", err)
		}
	}
	interrupt(t, cmd)
	shown, status := finish(cmd, screen)
	if status != exitError || strings.Count(shown, "interrupted") != 1 || !strings.Contains(shown, "syncInvoices") {
		t.Errorf("status %d, want what was read and one interruption:\n%s", status, shown)
	}
}

func TestCtrlCEndsAWaitForInput(t *testing.T) {
	fifo := t.TempDir() + "/fifo"
	if err := unix.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd, screen := onTerminal(t, "NO_COLOR=1", fifo)
	if _, err := screen.ReadString(':'); err != nil {
		t.Fatalf("no progress was shown: %v", err)
	}
	interrupt(t, cmd)
	if shown, status := finish(cmd, screen); status != exitError || !strings.Contains(shown, "interrupted") {
		t.Errorf("status %d, %q", status, shown)
	}
}

func TestOutputThatCannotBeWritten(t *testing.T) {
	r, closedPipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	readOnly, err := os.Open(stuckPath)
	if err != nil {
		t.Fatal(err)
	}
	for stdout, want := range map[*os.File]int{closedPipe: exitStuck, readOnly: exitError} {
		var stderr strings.Builder
		cmd := exec.Command("stuckdump", stuckPath)
		cmd.Stdout, cmd.Stderr = stdout, &stderr
		_ = cmd.Run()
		stdout.Close()
		if status := cmd.ProcessState.ExitCode(); status != want || (stderr.Len() > 0) != (want == exitError) {
			t.Errorf("to %s: status %d, %q; want status %d", stdout.Name(), status, stderr.String(), want)
		}
	}
}

func TestAFileNameStaysText(t *testing.T) {
	_, stderr, _ := stuckdump(t, nil, "a\x1b[2J\nb")
	if strings.Contains(stderr, "\x1b") || strings.Count(stderr, "\n") != 1 {
		t.Errorf("got %q", stderr)
	}
}
