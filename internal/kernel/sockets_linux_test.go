package kernel

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func fdOf(c syscall.Conn) (fd int) {
	must(0, must(c.SyscallConn()).Control(func(n uintptr) { fd = int(n) }))
	return fd
}

func TestSocketsByNumber(t *testing.T) {
	file := must(os.Open(os.DevNull))
	defer file.Close()
	for _, at := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", filepath.Join(t.TempDir(), "s")}} {
		l := listen(t, at[0], at[1])
		client, server := connect(t, l)
		out, in := fdOf(client.(syscall.Conn)), fdOf(server.(syscall.Conn))
		got := Sockets(0, []int{out, fdOf(file), in, out, 1 << 20})
		if in < out {
			slices.Reverse(got)
		}
		if len(got) != 2 || got[0].FD != out || got[0].Peer != l.Addr().String() || got[0].Inbound || got[1].FD != in || !got[1].Inbound {
			t.Errorf("%s: got %+v", at[0], got)
		}
	}
}

func TestASocketFoundByNumberCanBeReset(t *testing.T) {
	client, _ := connect(t, listen(t, "tcp", "127.0.0.1:0"))
	read := start(client.Read, 1)
	must(0, Reset(Sockets(0, []int{fdOf(client.(*net.TCPConn))})[0]))
	wantBroken(t, "the read", <-read)
}
