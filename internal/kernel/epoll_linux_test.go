package kernel

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

func TestPollIsWhatTheTracebackShows(t *testing.T) {
	l := listen(t, "tcp", "127.0.0.1:0")
	idle, _ := connect(t, l)
	client, _ := connect(t, l)
	start(client.Read, 1)
	eventually(t, "a goroutine waits on the socket's Poll", func() bool { return waiters()[socketOf(t, client).Poll] == 1 })
	if s := socketOf(t, idle); s.Poll == 0 || waiters()[s.Poll] != 0 {
		t.Errorf("an idle connection has Poll %#x, with waiters %v", s.Poll, waiters())
	}
}

func TestDirection(t *testing.T) {
	for _, tc := range []struct{ network, address string }{
		{"tcp", "127.0.0.1:0"},
		{"tcp", "[::1]:0"},
		{"unix", filepath.Join(t.TempDir(), "s")},
		{"unix", "@stuckdump-test-" + strconv.Itoa(os.Getpid())},
	} {
		t.Run(tc.network, func(t *testing.T) {
			l, err := net.Listen(tc.network, tc.address)
			if err != nil {
				t.Skip(err)
			}
			defer l.Close()
			connect(t, l)
			var listeners, inbound, outbound int
			for _, s := range observed() {
				switch address := l.Addr().String(); {
				case s.Network != tc.network || (s.TCP != nil) != (tc.network == "tcp"):
				case s.Local == address && s.Listening && !s.Inbound && s.Peer == "":
					listeners++
				case s.Local == address && s.Inbound:
					inbound++
				case s.Peer == address && !s.Inbound && !s.Listening:
					outbound++
				}
			}
			if listeners != 1 || inbound != 1 || outbound != 1 {
				t.Errorf("want a listener and a socket each way, got %+v", observed())
			}
		})
	}
}

func TestInboundOnAWildcardListener(t *testing.T) {
	sockets := []stackdump.Socket{
		{Network: "tcp", Local: "[::]:80", Listening: true},
		{Network: "tcp", Local: "127.0.0.1:81", Listening: true},
		{Network: "tcp", Local: "127.0.0.2:80", Peer: "127.0.0.3:5000"},
		{Network: "tcp", Local: "127.0.0.2:81", Peer: "127.0.0.3:5000"},
		{Network: "tcp", Local: "127.0.0.2:5000", Peer: "127.0.0.3:80"},
		{Network: "udp", Local: "127.0.0.2:80", Peer: "127.0.0.3:53"},
	}
	markInbound(sockets, t.TempDir())
	for i, s := range sockets {
		if s.Inbound != (i == 2) {
			t.Errorf("%+v", s)
		}
	}
}

func TestWhatTCPKnows(t *testing.T) {
	client, server := connect(t, listen(t, "tcp", "127.0.0.1:0"))
	must(server.Write([]byte("hello")))
	must(client.Write([]byte("request")))
	eventually(t, "the request is acknowledged and the line has been quiet", func() bool {
		info := socketOf(t, client).TCP
		return info.Unacked == 0 && min(info.SinceReceived, info.SinceSent) >= 30*time.Millisecond
	})
	// The SYN takes one sequence number.
	if info := socketOf(t, client).TCP; info.State != "established" || info.BytesReceived != 5 || info.BytesAcked != 1+7 ||
		info.Unsent != 0 || info.WindowClosed || info.SinceReceived > time.Hour {
		t.Errorf("%+v", info)
	}
	must(io.ReadFull(server, make([]byte, 7)))
	server.Close()
	eventually(t, "the peer's close shows", func() bool { return socketOf(t, client).TCP.State == "close-wait" })
}

func TestOlderKernelsTCPInfo(t *testing.T) {
	k := unix.TCPInfo{State: unix.BPF_TCP_ESTABLISHED}
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&k)), unsafe.Offsetof(k.Snd_wnd))
	if decodeTCPInfo(raw).WindowClosed {
		t.Error("a window that the kernel does not report was taken to be closed")
	}
	if k.Notsent_bytes, k.Backoff = 100, 2; !decodeTCPInfo(raw).WindowClosed {
		t.Error("probing for a window was missed")
	}
	if info := decodeTCPInfo(raw[:unsafe.Offsetof(k.Bytes_acked)]); info != nil {
		t.Errorf("with no byte counts, got %+v", info)
	}
}

func TestPeerOfAConnectUnderWay(t *testing.T) {
	l := listen(t, "tcp", "127.0.0.1:0")
	// A full backlog drops further SYNs.
	if err := must(l.(syscall.Conn).SyscallConn()).Control(func(fd uintptr) { _ = unix.Listen(int(fd), 0) }); err != nil {
		t.Fatal(err)
	}
	defer must(net.Dial("tcp", l.Addr().String())).Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 3 {
		go func() {
			if c, err := new(net.Dialer).DialContext(ctx, "tcp", l.Addr().String()); err == nil {
				<-ctx.Done()
				c.Close()
			}
		}()
	}
	eventually(t, "a dial shows with its peer", func() bool {
		for _, s := range observed() {
			if s.Peer == l.Addr().String() && s.TCP.State == "syn-sent" {
				return s.TCP.SinceReceived == 0 && !s.TCP.WindowClosed && Reset(s) != nil
			}
		}
		return false
	})
}

func TestOnlySocketsThatLastedAreListed(t *testing.T) {
	l := listen(t, "tcp", "127.0.0.1:0")
	lasting, _ := connect(t, l)
	closed, _ := connect(t, l)
	reused := socketOf(t, closed)
	var opened net.Conn
	dump := must(Observe(func() (*stackdump.Dump, error) {
		closed.Close()
		opened, _ = connect(t, l)
		return emptyDump()
	}))
	for c, want := range map[net.Conn]bool{lasting: true, closed: false, opened: false} {
		if _, got := find(dump.Sockets, c.LocalAddr().String(), l.Addr().String()); got != want {
			t.Errorf("%v listed: %v, want %v", c.LocalAddr(), got, want)
		}
	}
	for _, s := range dump.Sockets {
		if s.FD == reused.FD || s.Poll == reused.Poll {
			t.Errorf("%+v has the identity of a closed socket", s)
		}
	}
}

func TestObserveLeavesThePendingErrorAndTheMode(t *testing.T) {
	client, server := connect(t, listen(t, "tcp", "127.0.0.1:0"))
	fd := socketOf(t, client).FD
	if err := server.(*net.TCPConn).SetLinger(0); err != nil {
		t.Fatal(err)
	}
	server.Close()
	eventually(t, "the reset arrives", func() bool { return socketOf(t, client).TCP.State == "close" })
	if must(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0))&unix.O_NONBLOCK == 0 {
		t.Error("the descriptor was made blocking")
	}
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, unix.ECONNRESET) {
		t.Errorf("the owner read %v", err)
	}
}

// forgetPoller makes Observe find the runtime's poller again, now and after the test.
func forgetPoller(t *testing.T) {
	ownPoller.Store(nil)
	t.Cleanup(func() { ownPoller.Store(nil) })
}

func TestUnexpectedPackingCostsOnlyPoll(t *testing.T) {
	forgetPoller(t)
	defer func(known []packing) { packings = known }(packings)
	packings = []packing{{23, 9}}
	client, _ := connect(t, listen(t, "tcp", "127.0.0.1:0"))
	dump := must(Observe(emptyDump))
	if s, ok := find(dump.Sockets, client.LocalAddr().String(), client.RemoteAddr().String()); !ok || s.Poll != 0 || s.TCP == nil {
		t.Errorf("found %v: %+v", ok, s)
	}
}

func TestWithoutProc(t *testing.T) {
	listen(t, "tcp", "127.0.0.1:0")
	forgetPoller(t)
	defer func(dir string) { ownDir = dir }(ownDir)
	ownDir = t.TempDir()
	if dump, err := Observe(emptyDump); err != nil || dump == nil || dump.Sockets != nil {
		t.Errorf("got %+v, %v", dump, err)
	}
}

func TestWithDescriptorsExhausted(t *testing.T) {
	client, _ := connect(t, listen(t, "tcp", "127.0.0.1:0"))
	s := socketOf(t, client)
	forgetPoller(t)
	var limit unix.Rlimit
	if err := errors.Join(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit), unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1, Max: limit.Max})); err != nil {
		t.Fatal(err)
	}
	dump, observeErr := Observe(emptyDump)
	resetErr := Reset(s)
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if observeErr != nil || dump == nil || dump.Sockets != nil || !errors.Is(resetErr, unix.EMFILE) {
		t.Errorf("Observe gave %+v, %v; Reset gave %v", dump, observeErr, resetErr)
	}
	if len(must(Observe(emptyDump)).Sockets) == 0 {
		t.Error("the failure was remembered")
	}
}

func TestCaptureErrorPassesThrough(t *testing.T) {
	if _, err := Observe(func() (*stackdump.Dump, error) { return nil, io.ErrNoProgress }); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkObserve10000Sockets(b *testing.B) {
	l := listen(b, "tcp", "127.0.0.1:0")
	for range 5000 {
		connect(b, l)
	}
	for b.Loop() {
		if n := len(observed()); n <= 10000 {
			b.Fatalf("%d sockets", n)
		}
	}
}
