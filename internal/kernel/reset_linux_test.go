package kernel

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

// resetWhenQuiet observes again while the last acknowledgements arrive, as a caller would.
func resetWhenQuiet(t *testing.T, c net.Conn) {
	t.Helper()
	eventually(t, "the connection is reset", func() bool {
		err := Reset(socketOf(t, c))
		if err != nil && !errors.Is(err, ErrChanged) {
			t.Fatal(err)
		}
		return err == nil
	})
}

func wantBroken(t *testing.T, who string, err error) {
	t.Helper()
	if !errors.Is(err, unix.ECONNRESET) && !errors.Is(err, unix.ENOTCONN) && !errors.Is(err, unix.EPIPE) {
		t.Errorf("%s got %v, want a broken connection", who, err)
	}
}

func wantWorking(t *testing.T, from, to net.Conn) {
	t.Helper()
	must(from.Write([]byte("x")))
	if _, err := to.Read(make([]byte, 1)); err != nil {
		t.Errorf("the connection was harmed: %v", err)
	}
}

func TestResetFreesBlockedCalls(t *testing.T) {
	for name, tc := range map[string]struct{ read, write, accepted bool }{
		"read":           {read: true},
		"write":          {write: true},
		"read and write": {read: true, write: true},
		"accepted":       {read: true, write: true, accepted: true},
	} {
		t.Run(name, func(t *testing.T) {
			c, peer := connect(t, listen(t, "tcp", "127.0.0.1:0"))
			if tc.accepted {
				c, peer = peer, c
			}
			calls := map[string]<-chan error{}
			if tc.read {
				calls["the reader"] = start(c.Read, 1)
			}
			if tc.write {
				calls["the writer"] = startBlockedWrite(t, c)
			}
			eventually(t, "the calls block", func() bool { return waiters()[socketOf(t, c).Poll] == len(calls) })
			resetWhenQuiet(t, c)
			for who, result := range calls {
				wantBroken(t, who, <-result)
			}
			wantBroken(t, "a read after the pending error was taken", <-start(c.Read, 1))
			_, err := io.Copy(io.Discard, peer)
			wantBroken(t, "the peer", err)
			if err := c.Close(); err != nil {
				t.Errorf("the owner could not close it: %v", err)
			}
		})
	}
}

func TestResetRefusesAfterTraffic(t *testing.T) {
	client, server := connect(t, listen(t, "tcp", "127.0.0.1:0"))
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		s := socketOf(t, client)
		wantWorking(t, ends[0], ends[1])
		if err := Reset(s); !errors.Is(err, ErrChanged) {
			t.Errorf("got %v", err)
		}
	}
	wantWorking(t, client, server)
}

func TestResetRefusesAReusedNumber(t *testing.T) {
	l := listen(t, "tcp", "127.0.0.1:0")
	old, _ := connect(t, l)
	stale := socketOf(t, old)
	old.Close()
	if err := Reset(stale); !errors.Is(err, ErrChanged) {
		t.Errorf("closed: got %v", err)
	}
	client, server := connect(t, l)
	// Everything but the inode fits the connection that now has the number.
	s := socketOf(t, client)
	s.Inode = stale.Inode
	if err := Reset(s); !errors.Is(err, ErrChanged) {
		t.Errorf("reused: got %v", err)
	}
	wantWorking(t, client, server)
}

func TestResetRefusesOtherSockets(t *testing.T) {
	tcp := listen(t, "tcp", "127.0.0.1:0")
	client, server := connect(t, listen(t, "unix", filepath.Join(t.TempDir(), "s")))
	receiver := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer receiver.Close()
	sender := must(net.Dial("udp", receiver.LocalAddr().String()))
	defer sender.Close()
	listener, _ := find(observed(), tcp.Addr().String(), "")
	stream, _ := find(observed(), "", server.LocalAddr().String())
	for network, s := range map[string]stackdump.Socket{"tcp": listener, "unix": stream, "udp": socketOf(t, sender)} {
		if err := Reset(s); s.Network != network || err == nil || errors.Is(err, ErrChanged) {
			t.Errorf("%s socket %+v: got %v", network, s, err)
		}
	}
	connect(t, tcp)
	wantWorking(t, client, server)
	wantWorking(t, sender, receiver)
}

func TestReleaseKeepsPOSIXLocks(t *testing.T) {
	file := must(os.Create(filepath.Join(t.TempDir(), "db")))
	defer file.Close()
	lock := func(command int, kind int16) int16 {
		request := unix.Flock_t{Type: kind}
		if err := unix.FcntlFlock(file.Fd(), command, &request); err != nil {
			t.Fatal(err)
		}
		return request.Type
	}
	lock(unix.F_SETLK, unix.F_WRLCK)
	duplicate := must(unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0))
	release(duplicate)
	if lock(unix.F_OFD_GETLK, unix.F_WRLCK) == unix.F_UNLCK {
		t.Fatal("the lock was dropped")
	}
	lock(unix.F_SETLK, unix.F_UNLCK)
	eventually(t, "the duplicate is closed", func() bool {
		_, err := unix.FcntlInt(uintptr(duplicate), unix.F_GETFD, 0)
		return err != nil
	})
}

func echoOnce(address string) error {
	c, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer c.Close()
	sent, got := []byte(c.LocalAddr().String()), make([]byte, len(c.LocalAddr().String()))
	for range 3 {
		if _, err := c.Write(sent); err != nil {
			return err
		}
		if _, err := io.ReadFull(c, got); err != nil {
			return err
		}
		if !bytes.Equal(sent, got) {
			return errors.New("wrong echo")
		}
	}
	return nil
}

func TestResetHarmsNoBystander(t *testing.T) {
	echo, silent := listen(t, "tcp", "127.0.0.1:0"), listen(t, "tcp", "127.0.0.1:0")
	go func() {
		for c, err := echo.Accept(); err == nil; c, err = echo.Accept() {
			go func() {
				defer c.Close()
				if _, err := io.Copy(struct{ io.Writer }{c}, struct{ io.Reader }{c}); err != nil {
					t.Errorf("a healthy server was harmed: %v", err)
				}
			}()
		}
	}()
	var stop atomic.Bool
	var healthy atomic.Int64
	var clients sync.WaitGroup
	others := 200
	if testing.Short() {
		others = 20
	}
	for range others {
		clients.Go(func() {
			for !stop.Load() {
				if err := echoOnce(echo.Addr().String()); err != nil {
					t.Errorf("a healthy client was harmed: %v", err)
					return
				}
				healthy.Add(1)
			}
		})
	}
	defer clients.Wait()
	defer stop.Store(true)
	var stale []stackdump.Socket
	for round := 0; round < 20 || healthy.Load() < 1000 && !t.Failed(); round++ {
		victim, server := connect(t, silent)
		result := start(victim.Read, 1)
		s := socketOf(t, victim)
		if round%2 == 1 {
			go victim.Close() // frees the number for a bystander while Reset is at work
		}
		if err := Reset(s); err != nil && (round%2 == 0 || !errors.Is(err, ErrChanged)) {
			t.Fatal(err)
		}
		if err := <-result; !errors.Is(err, net.ErrClosed) {
			wantBroken(t, "the victim", err)
		}
		victim.Close()
		server.Close()
		stale = append(stale, s)
		for _, s := range stale {
			if err := Reset(s); !errors.Is(err, ErrChanged) {
				t.Fatalf("stale evidence: got %v", err)
			}
		}
	}
	t.Logf("%d resets beside %d healthy connections", len(stale), healthy.Load())
}
