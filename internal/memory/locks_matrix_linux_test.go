//go:build matrix

package memory

import (
	"context"
	"fmt"
	"go/version"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/locks"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/scenario"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestHoldersInEveryRelease(t *testing.T) {
	for _, goCommand := range strings.Fields(os.Getenv("STUCKDUMP_GO_COMMANDS")) {
		cmd := exec.Command(goCommand, "version")
		cmd.Env = append(os.Environ(), "GOENV=off", "GOFLAGS=", "GOROOT=", "GOTOOLCHAIN=local")
		cmd.Dir = t.TempDir()
		release := layout.Release(strings.Fields(string(must(cmd.Output())))[2])
		if version.Compare(release, "go1.16") < 0 {
			continue // it cannot compile the scenes
		}
		t.Run(release, func(t *testing.T) {
			share := checkHolders(t, release, scenario.Build{Go: goCommand}, 1)
			if supported := version.Compare(release, fmt.Sprint("go1.", locks.OldestRelease)) >= 0; supported && share < leastShare || !supported && share > 0 {
				t.Errorf("found %.0f%% of holders", 100*share)
			}
		})
	}
}

func TestHoldersInEveryBuildMode(t *testing.T) {
	for name, b := range map[string]scenario.Build{
		"pie":                {Flags: []string{"-buildmode=pie"}},
		"race":               {Flags: []string{"-race"}, Env: []string{"CGO_ENABLED=1"}},
		"cover":              {Flags: []string{"-cover", "-covermode=atomic"}},
		"newer processors":   {Env: []string{"GOAMD64=v3", "GOARM64=v8.2"}},
		"partly unoptimized": {Flags: []string{"-gcflags=-N -l"}},
	} {
		t.Run(name, func(t *testing.T) {
			if share := checkHolders(t, layout.Release(runtime.Version()), b, 1); share < leastShare {
				t.Errorf("found %.0f%% of holders", 100*share)
			}
		})
	}
}

func TestNoFreeLockIsHeldInRcloneUnderLoad(t *testing.T) {
	dir := t.TempDir()
	socket := filepath.Join(dir, "socket")
	cmd := exec.Command("rclone", "serve", "webdav", ":memory:", "--addr", "unix://"+socket, "--vfs-cache-mode", "full", "--cache-dir", dir, "--config", os.DevNull)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32, DialContext: dial}}
	defer client.CloseIdleConnections()
	var load sync.WaitGroup
	defer load.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for worker := range 32 {
		load.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				method := []string{"PUT", "GET", "PUT", "DELETE"}[i%4]
				request := must(http.NewRequestWithContext(ctx, method, fmt.Sprint("http://rclone/file", worker%8), strings.NewReader("text")))
				if response, err := client.Do(request); err != nil {
					time.Sleep(10 * time.Millisecond)
				} else {
					_, _ = io.Copy(io.Discard, response.Body)
					response.Body.Close()
				}
			}
		})
	}
	auditHolds(t, cmd.Process.Pid, 300)
}

// auditHolds stops a child again and again, so that its stacks and its locks are of one moment,
// and fails if a goroutine's code says that it holds a lock which is free, or is another's.
func auditHolds(t *testing.T, pid, looks int) {
	p := must(Open(pid))
	defer p.Close()
	var goroutines, holds int
	lines := map[stackdump.Frame]bool{}
	for range looks {
		time.Sleep(20 * time.Millisecond)
		if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
			t.Fatal(err)
		}
		_ = unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED, nil)
		writers := map[uint64]stackdump.Frame{}
		visitHolds(t, p, func(g *proc.Goroutine, held []stackdump.HeldLock) {
			if g.OnCPU {
				return // its frames may be those of a moment ago
			}
			goroutines++
			for _, h := range held {
				holds, lines[h.At] = holds+1, true
				if len(locks.Confirm(p.reader.Heap.U64, []stackdump.HeldLock{h})) == 0 {
					t.Errorf("a goroutine in state %s is said to hold a free lock, %+v, at %v", g.State, h, g.Trace.Stack.Frames)
				} else if other, taken := writers[h.Addr]; taken && !h.Shared {
					t.Errorf("one lock is held from both %v and %v", other, h.At)
				} else if !h.Shared {
					writers[h.Addr] = h.At
				}
			}
		})
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	if t.Logf("%s: %d goroutines read, %d holds, taken at %d lines", p.reader.Version, goroutines, holds, len(lines)); holds == 0 {
		t.Error("no lock was ever found held")
	}
}
