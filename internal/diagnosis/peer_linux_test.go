//nolint:errcheck // these calls are made to hang, and fail when the test ends
package diagnosis_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A host is a thread in a network namespace of its own. The sockets and the children that it makes are there too.
type host struct {
	*testing.T
	thread int
	work   chan func()
}

func newHost(t *testing.T) *host {
	h := &host{T: t, work: make(chan func())}
	t.Cleanup(func() { close(h.work) })
	made := make(chan error)
	var serve func()
	serve = func() {
		runtime.LockOSThread() // for good, so that the thread and its namespace end with the goroutine
		if h.thread = syscall.Gettid(); h.thread == os.Getpid() {
			// The main thread's namespace is the one that /proc/self shows.
			go serve()
			<-t.Context().Done()
			runtime.UnlockOSThread()
			return
		}
		made <- syscall.Unshare(syscall.CLONE_NEWNET)
		for fn := range h.work {
			fn()
		}
	}
	go serve()
	if err := <-made; err != nil {
		t.Skipf("cannot make a network namespace: %v", err)
	}
	return h
}

func (h *host) do(fn func()) {
	done := make(chan struct{})
	h.work <- func() { defer close(done); fn() }
	<-done
}

func (h *host) ip(commands ...string) {
	for _, command := range commands {
		var out []byte
		var err error
		h.do(func() { out, err = exec.Command("ip", strings.Fields(command)...).CombinedOutput() })
		if err != nil {
			h.Skipf("ip %s: %v: %s", command, err, out)
		}
	}
}

func followFeed(c net.Conn) { io.Copy(io.Discard, c) }

func TestAPeerThatVanishes(t *testing.T) {
	here, there := newHost(t), newHost(t)
	here.ip(fmt.Sprint("link add near type veth peer name far netns ", there.thread), "address add 192.0.2.1/24 dev near", "link set near up")
	there.ip("address add 192.0.2.2/24 dev far", "link set far up")
	var listener net.Listener
	var conn net.Conn
	there.do(func() { listener = must(net.Listen("tcp", "192.0.2.2:0")) })
	defer listener.Close()
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 100}}
	here.do(func() { conn = must(dialer.Dial("tcp", listener.Addr().String())) })
	defer conn.Close()
	go followFeed(conn)

	await := func(verdict diagnose.Verdict, state, next string) {
		t.Helper()
		eventually(t, func() string {
			findings := process(dumpOf(t, stackdump.Traceback)).Findings
			for _, f := range findings {
				if f.Peer == listener.Addr().String() && f.Verdict == verdict && strings.Contains(f.PeerState, state) && strings.Contains(f.NextStep, next) {
					t.Log(f.Summary)
					return ""
				}
			}
			return list(findings)
		})
	}
	await(diagnose.Waiting, "though its host answered a keep-alive probe", "")
	there.ip("address flush dev far")
	await(diagnose.Stuck, "unanswered probes): it is unreachable", "check that 192.0.2.2 is up")
}

func TestAPeerThatIsStopped(t *testing.T) {
	s := newScene(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	socket := must(listener.(*net.TCPListener).File())
	server := exec.Command("sleep", "600")
	server.ExtraFiles = []*os.File{socket}
	if err := server.Start(); err != nil {
		t.Skip(err)
	}
	s.after(func() { server.Process.Kill(); server.Wait() })
	socket.Close()
	listener.Close()
	s.start("quote", func(ctx context.Context) {
		fetch(ctx, s.client(&http.Transport{}), "http://"+listener.Addr().String(), nil)
	})

	await := func(verdict diagnose.Verdict, ending, next string) {
		t.Helper()
		eventually(t, func() string {
			dump := dumpOf(t, stackdump.Traceback)
			kernel.FindOwners(t.Context(), 0, dump)
			findings := process(dump).Findings
			for _, f := range findings {
				if f.Peer == listener.Addr().String() && f.Verdict == verdict && strings.HasSuffix(f.PeerState, ending) && strings.Contains(f.NextStep, next) {
					t.Log(f.Summary)
					return ""
				}
			}
			return list(findings)
		})
	}
	name := fmt.Sprintf("it is sleep (pid %d)", server.Process.Pid)
	await(diagnose.Waiting, name, "ps ")
	server.Process.Signal(syscall.SIGSTOP)
	await(diagnose.Stuck, name+", which is stopped by a signal", fmt.Sprint("kill -CONT ", server.Process.Pid))
}
