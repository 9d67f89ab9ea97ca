package kernel

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

const childVariable = "STUCKDUMP_SOCKETS_CHILD"

// serveAsChild makes the test binary a process that keeps a connection to itself until its input ends.
func serveAsChild() {
	switch os.Getenv(childVariable) {
	case "":
		return
	case "isolated":
		loopback := must(unix.NewIfreq("lo"))
		loopback.SetUint16(unix.IFF_UP)
		must(0, unix.IoctlIfreq(must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)), unix.SIOCSIFFLAGS, loopback))
	}
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	client, server := must(net.Dial("tcp", l.Addr().String())), must(l.Accept())
	must(server.Write([]byte("hello")))
	must(io.ReadFull(client, make([]byte, 5)))
	fmt.Println(client.LocalAddr(), l.Addr(), fdOf(client.(syscall.Conn)), fdOf(server.(syscall.Conn)))
	must(io.Copy(io.Discard, os.Stdin))
	l.Close()
	client.Close()
	server.Close()
	os.Exit(0)
}

func TestAnotherProcess(t *testing.T) {
	for _, network := range []string{"shared", "isolated"} {
		t.Run(network, func(t *testing.T) {
			child := exec.Command(must(os.Executable()))
			child.Env = append(os.Environ(), childVariable+"="+network, "GORACE=atexit_sleep_ms=0")
			if network == "isolated" {
				child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
			}
			stdin, stdout := must(child.StdinPipe()), must(child.StdoutPipe())
			if err := child.Start(); os.IsPermission(err) {
				t.Skip("making a network namespace needs CAP_SYS_ADMIN")
			} else if err != nil {
				t.Fatal(err)
			}
			defer func() { stdin.Close(); _ = child.Wait() }()
			var local, peer string
			var out, in int
			must(fmt.Fscan(stdout, &local, &peer, &out, &in))
			pid := child.Process.Pid
			// The table is for where pidfd_getfd is not to be had.
			fromTable := []stackdump.Socket{{FD: out, Inode: socketInode(pid, out)}, {FD: in, Inode: socketInode(pid, in)}}
			describeFromTable(pid, fromTable)
			markInbound(fromTable, netDir(pid))
			for way, sockets := range map[string][]stackdump.Socket{"copies": Sockets(pid, []int{0, out, in, 999}), "table": fromTable} {
				s, _ := find(sockets, local, peer)
				if s.FD != out || s.Inbound || s.TCP == nil || s.TCP.State != "established" || s.TCP.BytesReceived != 5 {
					t.Errorf("%s: got %+v with %+v", way, s, s.TCP)
				}
				if accepted, _ := find(sockets, peer, local); !accepted.Inbound || len(sockets) != 2 {
					t.Errorf("%s: the accepted end is %+v, of %d", way, accepted, len(sockets))
				}
			}
		})
	}
}
