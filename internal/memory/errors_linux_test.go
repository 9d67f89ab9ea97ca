package memory

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"go.uber.org/goleak"

	"github.com/stuckdump/stuckdump/internal/memory/memorytest"
)

const childVariable = "STUCKDUMP_ATTACH_CHILD"

// actAsChild lets the test binary stand in for a container runtime, or for a process with few rights.
func actAsChild() {
	switch os.Getenv(childVariable) {
	case "container":
		loopback := must(unix.NewIfreq("lo"))
		loopback.SetUint16(unix.IFF_UP)
		must(0, unix.IoctlIfreq(must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)), unix.SIOCSIFFLAGS, loopback))
		must(0, unix.Chroot(os.Args[1]))
		panic(unix.Exec(os.Args[2], os.Args[2:], nil))
	case "seccomp":
		forbidDebugging()
	case "seccomp-control":
		forbidDebugging()
		_, _ = Read(context.Background(), os.Getpid())
		os.Exit(0)
	case "capabilities":
		if must(unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)) == 1 {
			panic("the file's capabilities had no effect")
		}
	case "reader":
		dump, err := Read(context.Background(), must(strconv.Atoi(os.Args[1])))
		if err != nil {
			fmt.Print(err)
		} else {
			fmt.Printf("%d goroutines; %+v", dump.Len(), dump.Sockets)
		}
		os.Exit(0)
	}
}

func wantOneLine(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line with %q", err, phrase)
		}
	}
}

func TestNoSuchProcess(t *testing.T) {
	for _, pid := range []int{1<<22 + 1, 0, -1} { // the kernel's ids end at 1<<22
		_, err := Read(t.Context(), pid)
		wantOneLine(t, err, "no such process", "check the id")
	}
}

func TestNotAGoProgram(t *testing.T) {
	cmd := exec.Command("sh", "-c", `read question; printf '\0'; read more`)
	_, err := Read(t.Context(), memorytest.Start(t, cmd).PID)
	wantOneLine(t, err, "not a Go program", "check the id")
}

// kill ends a target and leaves it a zombie.
func kill(pid int) {
	must(0, unix.Kill(pid, unix.SIGKILL))
	for errors.Is(unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
}

func TestExitedBefore(t *testing.T) {
	target := start(t, plainBinary(), "quiet")
	kill(target.PID)
	_, err := Read(t.Context(), target.PID)
	wantOneLine(t, err, "has exited", "new id")
}

// onCheck calls a function whenever the reader looks at its context, which it does between batches.
type onCheck struct {
	context.Context
	call func()
}

func (c onCheck) Err() error { c.call(); return c.Context.Err() }

func TestExitedMidway(t *testing.T) {
	target := start(t, plainBinary(), "many", "4000")
	var batches int
	dump, err := Read(onCheck{t.Context(), func() {
		if batches++; batches == 3 {
			kill(target.PID)
		}
	}}, target.PID)
	if wantOneLine(t, err, "has exited", "new id"); dump != nil {
		t.Error("half a dump was returned")
	}
}

func TestContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	// A large process is copied by a second goroutine, which has to end too.
	for _, args := range [][]string{{"quiet"}, {"many", "4000"}} {
		pid := start(t, plainBinary(), args...).PID
		before := goleak.IgnoreCurrent()
		_, err := Read(ctx, pid)
		if wantOneLine(t, err, "more time"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		goleak.VerifyNone(t, before)
	}
}

func TestAsAnotherUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("changing user needs root")
	}
	const owner, stranger = 60001, 60002
	as := func(id uint32, cmd *exec.Cmd, capabilities ...uintptr) *exec.Cmd {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}, AmbientCaps: capabilities}
		return cmd
	}
	reader := filepath.Join(scratch, "reader")
	must(0, exec.Command("cp", must(os.Executable()), reader).Run())
	target := memorytest.Start(t, as(owner, exec.Command(strippedBinary(), "quiet")))
	readAs := func(id uint32, capabilities ...uintptr) string {
		cmd := as(id, exec.Command(reader, strconv.Itoa(target.PID)), capabilities...)
		cmd.Env = append(os.Environ(), childVariable+"=reader", "GORACE=atexit_sleep_ms=0")
		output, err := cmd.Output()
		if os.IsPermission(err) {
			t.Skip("root here lacks a capability to pass on")
		}
		return string(must(output, err))
	}
	wantOneLine(t, errors.New(readAs(stranger)), "permission denied", "CAP_SYS_PTRACE")
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(scope) > 0 && scope[0] != '0' {
		wantOneLine(t, errors.New(readAs(owner)), "permission denied", "ptrace_scope")
	} else if got := readAs(owner); !strings.Contains(got, "Peer:"+target.Peer) {
		t.Errorf("its own user got: %s", got)
	}
	if got := readAs(stranger, unix.CAP_SYS_PTRACE); !strings.Contains(got, " goroutines;") {
		t.Errorf("a stranger with CAP_SYS_PTRACE got: %s", got)
	}
	if got := readAs(stranger, unix.CAP_SYS_PTRACE, unix.CAP_DAC_READ_SEARCH); !strings.Contains(got, "Peer:"+target.Peer) {
		t.Errorf("a stranger with CAP_DAC_READ_SEARCH as well got: %s", got)
	}
}
