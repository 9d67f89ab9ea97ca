package kernel_test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/stackdump"
)

// describeWaits has a line for each of the waits, by the name of its function.
func describeWaits(dump *stackdump.Dump, dir string) map[string]string {
	kinds := map[stackdump.ResourceKind]string{stackdump.File: "file", stackdump.Pipe: "pipe", stackdump.FileLock: "lock", stackdump.Child: "child"}
	lines := map[string]string{}
	for _, g := range dump.Goroutines {
		if !strings.HasSuffix(g.Stack.CreatedBy.Func, ".TestRole") {
			continue
		}
		var line string
		if g.Facts != nil && g.Facts.Resource != nil {
			r := g.Facts.Resource
			line = kinds[r.Kind] + " " + strings.TrimPrefix(r.Path, dir+"/")
			if r.Polled {
				line += " polled"
			}
			if r.Process != nil {
				line += " " + r.Process.Name
			}
		}
		for _, f := range g.Stack.Frames {
			if name, ok := strings.CutPrefix(f.Func, f.Package+"."); ok && strings.HasSuffix(f.Package, "kernel_test") {
				lines[""] = name
			}
		}
		lines[lines[""]] = strings.Join(strings.Fields(line), " ")
	}
	delete(lines, "")
	for _, s := range dump.Sockets {
		if s.PeerProcess != nil {
			lines["socket "+s.Peer] = s.PeerProcess.Name
		}
	}
	return lines
}

func TestAWaitForAnyChildNamesTheOnlyOne(t *testing.T) {
	dir := t.TempDir()
	pid := play(t, command(dir, "reaper"))
	var got string
	for deadline := time.Now().Add(time.Minute); got != "child only-child"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("got %q", got)
		}
		got = describeWaits(must(memory.Read(t.Context(), pid)), dir)["onAnyChild"]
	}
}

func TestResourcesAmongDecoys(t *testing.T) {
	want := map[string]string{
		"onFlock":          "lock flock holder",
		"onInheritedFlock": "lock inherited heir",
		"onPOSIX":          "lock posix holder",
		"onOFD":            "lock ofd holder",
		"retryOpenFile":    "lock polled.db polled holder",
		"waitForLock":      "lock reopened polled holder",
		"followLog":        "",
		"sleepIdly":        "",
		"openFIFO":         "pipe unopened.fifo",
		"readFIFO":         "pipe opened.fifo holder",
		"onChild":          "child child",
		"onChildByID":      "child child-by-id",
		"readPipe":         "pipe pipe-writer",
		"writePipe":        "pipe pipe-reader",
		"onUnixPeer":       "",
		"socket peer.sock": "holder",
	}
	for name, namespaces := range map[string]uintptr{"our pids": 0, "a pid namespace": syscall.CLONE_NEWPID} {
		t.Run(name, func(t *testing.T) {
			dir := must(filepath.EvalSymlinks(t.TempDir()))
			must(0, unix.Mkfifo(dir+"/unopened.fifo", 0o600))
			must(0, unix.Mkfifo(dir+"/opened.fifo", 0o600))
			play(t, command(dir, "bystander"))
			play(t, command(dir, "holder"))

			// As with flock(1) in a shell, the process that took the lock has gone, and another has it.
			inherited := open(dir + "/inherited")
			taker, heir := command(dir, "taker"), command(dir, "heir")
			taker.ExtraFiles, heir.ExtraFiles = []*os.File{inherited}, []*os.File{inherited}
			must(0, taker.Run())
			play(t, heir)
			inherited.Close()

			waiter := command(dir, "waiter")
			waiter.SysProcAttr.Cloneflags = namespaces
			pid := play(t, waiter)
			var got map[string]string
			for deadline := time.Now().Add(time.Minute); !maps.Equal(got, want); time.Sleep(100 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("got  %q\nwant %q", got, want)
				}
				dump := must(memory.Read(t.Context(), pid))
				kernel.FindOwners(t.Context(), pid, dump)
				got = describeWaits(dump, dir)
			}
		})
	}
}

func TestProcessBehindATCPPeer(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "0.0.0.0:0"} {
		l := must(net.Listen("tcp", address))
		client := must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", l.Addr().(*net.TCPAddr).Port)))
		defer client.Close()
		handOver := func(name string, socket *os.File) int {
			defer socket.Close()
			cmd := command(t.TempDir(), name)
			cmd.ExtraFiles = []*os.File{socket}
			return play(t, cmd)
		}
		peer := func() stackdump.Program {
			dump := &stackdump.Dump{}
			must(0, must(client.(syscall.Conn).SyscallConn()).Control(func(fd uintptr) { dump.Sockets = kernel.Sockets(0, []int{int(fd)}) }))
			kernel.FindOwners(t.Context(), 0, dump)
			if dump.Sockets[0].PeerProcess == nil {
				t.Fatalf("%s: no process is behind %+v", address, dump.Sockets[0])
			}
			return *dump.Sockets[0].PeerProcess
		}
		listener := handOver("listener", must(l.(*net.TCPListener).File()))
		if p := peer(); p.PID != listener || p.Name != "listener" || !strings.HasPrefix(runtime.Version(), p.GoVersion) || p.GoVersion == "" {
			t.Errorf("%s, before the accept: got %+v", address, p)
		}
		accepted := must(l.Accept())
		worker := handOver("worker", must(accepted.(*net.TCPConn).File()))
		accepted.Close()
		l.Close()
		if p := peer(); p.PID != worker {
			t.Errorf("%s, after the accept: got %+v", address, p)
		}
	}
}
