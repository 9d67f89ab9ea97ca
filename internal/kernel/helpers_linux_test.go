package kernel

import (
	"net"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/stuckdump/stuckdump/stackdump"
)

func TestMain(m *testing.M) {
	serveAsChild()
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listen(t testing.TB, network, address string) net.Listener {
	t.Helper()
	l := must(net.Listen(network, address))
	t.Cleanup(func() { l.Close() })
	return l
}

// connect returns both ends of a new connection to l.
func connect(t testing.TB, l net.Listener) (client, server net.Conn) {
	t.Helper()
	client = must(net.Dial(l.Addr().Network(), l.Addr().String()))
	server = must(l.Accept())
	t.Cleanup(func() { client.Close(); server.Close() })
	return client, server
}

func emptyDump() (*stackdump.Dump, error) { return &stackdump.Dump{}, nil }

func observed() []stackdump.Socket { return must(Observe(emptyDump)).Sockets }

func find(sockets []stackdump.Socket, local, peer string) (stackdump.Socket, bool) {
	for _, s := range sockets {
		if s.Local == local && s.Peer == peer {
			return s, true
		}
	}
	return stackdump.Socket{}, false
}

func socketOf(t testing.TB, c net.Conn) stackdump.Socket {
	t.Helper()
	s, ok := find(observed(), c.LocalAddr().String(), c.RemoteAddr().String())
	if !ok {
		t.Fatalf("no socket from %v to %v", c.LocalAddr(), c.RemoteAddr())
	}
	return s
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

var pollWait = regexp.MustCompile(`internal/poll\.runtime_pollWait\((0x[0-9a-f]+),`)

// waiters counts the goroutines in the runtime's own traceback by the poll descriptor that they wait on.
func waiters() map[uint64]int {
	buf := make([]byte, 4<<20)
	counts := map[uint64]int{}
	for _, m := range pollWait.FindAllSubmatch(buf[:runtime.Stack(buf, true)], -1) {
		counts[must(strconv.ParseUint(string(m[1]), 0, 64))]++
	}
	return counts
}

// start runs a blocking call and returns where its error will arrive.
func start(call func([]byte) (int, error), size int) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := call(make([]byte, size))
		result <- err
	}()
	return result
}

// startBlockedWrite writes more to c than a peer that never reads will take.
func startBlockedWrite(t testing.TB, c net.Conn) <-chan error {
	t.Helper()
	if err := c.(*net.TCPConn).SetWriteBuffer(4 << 10); err != nil {
		t.Fatal(err)
	}
	result := start(c.Write, 16<<20)
	eventually(t, "the window closes", func() bool {
		info := socketOf(t, c).TCP
		return info.WindowClosed && info.Unsent > 0
	})
	return result
}
