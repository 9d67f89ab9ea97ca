package kernel_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The test binary plays every other process in these tests, so that they need no other program.
const roleVariable = "STUCKDUMP_ROLE"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// command runs the test binary in dir under a name, which is also its role.
func command(dir, name string) *exec.Cmd {
	link := filepath.Join(dir, name)
	_ = os.Symlink(must(os.Executable()), link) // it may be there from an earlier one
	cmd := exec.Command(link, "-test.run=^TestRole$")
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), roleVariable+"="+name), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return cmd
}

// play starts cmd, waits until it is ready, and returns its id. It ends with the test.
func play(t *testing.T, cmd *exec.Cmd) int {
	t.Helper()
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	if err := cmd.Start(); os.IsPermission(err) {
		t.Skip("making a namespace needs CAP_SYS_ADMIN")
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { stdin.Close(); _ = cmd.Process.Kill(); _ = cmd.Wait() })
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		t.Fatalf("%s said %q: %v", cmd.Path, line, err)
	}
	return cmd.Process.Pid
}

func open(name string) *os.File { return must(os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)) }

func flock(name string) *os.File {
	f := open(name)
	must(0, unix.Flock(int(f.Fd()), unix.LOCK_EX))
	return f
}

func lockByte(name string, cmd int, offset int64) *os.File {
	f := open(name)
	must(0, unix.FcntlFlock(f.Fd(), cmd, &unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}))
	return f
}

func TestRole(t *testing.T) {
	var kept []any
	switch os.Getenv(roleVariable) {
	case "":
		t.Skip("this is for the other tests to run")
	case "holder":
		must(0, os.WriteFile("followed.log", []byte("one line\n"), 0o600))
		kept = []any{
			flock("flock"), flock("polled.db"), flock("reopened"), flock("followed.log"),
			lockByte("posix", unix.F_SETLK, 1), lockByte("ofd", unix.F_OFD_SETLK, 1),
			must(os.OpenFile("opened.fifo", os.O_RDWR, 0)),
			must(net.Listen("unix", "peer.sock")),
		}
	case "bystander":
		kept = []any{open("flock"), flock("other"), lockByte("posix", unix.F_SETLK, 0), lockByte("ofd", unix.F_OFD_SETLK, 0)}
	case "taker":
		must(0, unix.Flock(3, unix.LOCK_EX))
		os.Exit(0)
	case "reaper":
		go onAnyChild()
	case "waiter":
		for _, wait := range waits {
			go wait()
		}
	}
	fmt.Println("ready")
	must(io.Copy(io.Discard, os.Stdin))
	runtime.KeepAlive(kept)
	os.Exit(0)
}

var waits = []func(){
	onFlock, onInheritedFlock, onPOSIX, onOFD, retryOpenFile, waitForLock, followLog, sleepIdly,
	openFIFO, readFIFO, onChild, onChildByID, readPipe, writePipe, onUnixPeer,
}

func onFlock()          { flock("flock") }
func onInheritedFlock() { flock("inherited") }
func onPOSIX()          { lockByte("posix", unix.F_SETLKW, 1) }
func onOFD()            { lockByte("ofd", unix.F_OFD_SETLKW, 1) }
func openFIFO()         { must(os.Open("unopened.fifo")) }
func readFIFO()         { must(must(os.Open("opened.fifo")).Read(make([]byte, 1))) }
func onUnixPeer()       { must(must(net.Dial("unix", "peer.sock")).Read(make([]byte, 1))) }

func retryOpenFile() {
	for f := open("polled.db"); unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil; {
		time.Sleep(time.Second)
	}
}

type lockFile struct{ path string }

//go:noinline
func (l *lockFile) try() bool {
	f := open(l.path)
	defer f.Close()
	return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
}

// waitForLock has the file closed between tries.
func waitForLock() {
	for l := (&lockFile{filepath.Join(must(os.Getwd()), "reopened")}); !l.try(); {
		<-time.After(time.Second)
	}
}

// followLog sleeps with a file open that another process has locked, and wants no lock.
func followLog() {
	for f := open("followed.log"); ; time.Sleep(time.Second) {
		must(io.Copy(io.Discard, f))
	}
}

// sleepIdly has the name of a locked file in hand, and is not about to try anything.
func sleepIdly() {
	name := filepath.Join(must(os.Getwd()), "polled.db")
	time.Sleep(time.Hour)
	must(os.Stat(name))
}

// startChild starts a child that lasts as long as this process.
func startChild(name string) (*exec.Cmd, io.Writer, io.Reader) {
	cmd := command(must(os.Getwd()), name)
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	must(0, cmd.Start())
	return cmd, stdin, stdout
}

func onChild() {
	cmd, _, _ := startChild("child")
	must(0, cmd.Wait())
}

func onChildByID() {
	cmd, stdin, _ := startChild("child-by-id")
	for _, err := unix.Wait4(cmd.Process.Pid, nil, 0, nil); err != nil; {
		_, err = unix.Wait4(cmd.Process.Pid, nil, 0, nil)
	}
	runtime.KeepAlive(stdin)
}

func onAnyChild() {
	_, stdin, _ := startChild("only-child")
	for _, err := unix.Wait4(-1, nil, 0, nil); err != nil; {
		_, err = unix.Wait4(-1, nil, 0, nil)
	}
	runtime.KeepAlive(stdin)
}

func readPipe() {
	_, stdin, stdout := startChild("pipe-writer")
	must(io.ReadAll(stdout))
	runtime.KeepAlive(stdin)
}

func writePipe() {
	r, w, err := os.Pipe()
	must(0, err)
	cmd := command(must(os.Getwd()), "pipe-reader")
	cmd.ExtraFiles = []*os.File{r}
	stdin := must(cmd.StdinPipe())
	must(0, cmd.Start())
	r.Close()
	must(w.Write(make([]byte, 1<<20)))
	runtime.KeepAlive(stdin)
}
