//go:build amd64 || arm64

package memory

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

const (
	// maxVectors is the kernel's IOV_MAX.
	maxVectors = 1024
	// maxGap is less than a page, so a gap lies in pages that are wanted anyway.
	maxGap = 1024
)

var errNoProcess = errors.New("there is no such process: check the id, and from a container share the target's process namespace")

// A remote is the memory of another process. Several goroutines may Gather at once.
type remote struct {
	pid int
	dir string
	// maps stays tied to the program that was running when it was opened, and is empty once that is gone.
	maps *os.File
	// refusal is set if the kernel stops allowing reads.
	refusal atomic.Pointer[error]
}

// vectors are the arguments of one system call.
type vectors struct {
	to   []unix.Iovec
	from []unix.RemoteIovec
	// ends has, for each span, how many bytes must be copied for it to be whole.
	ends    []int
	discard [maxGap]byte
}

var spareVectors = sync.Pool{New: func() any { return new(vectors) }}

func openRemote(pid int) (*remote, error) {
	p := &remote{pid: pid, dir: "/proc/" + strconv.Itoa(pid)}
	var err error
	if p.maps, err = os.Open(p.dir + "/maps"); err != nil {
		return nil, p.explain(err)
	}
	return p, nil
}

func (p *remote) close() { p.maps.Close() }

// explain turns the kernel's refusal into a cause and a remedy.
func (p *remote) explain(err error) error {
	const kernelThread = 0x00200000 // PF_KTHREAD
	stat, statErr := os.ReadFile(p.dir + "/stat")
	// After the name come the state and, six fields on, the flags.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) > 6 {
		if flags, _ := strconv.ParseUint(fields[6], 10, 64); flags&kernelThread != 0 {
			return errors.New("it is a kernel thread, not a Go program: check the id")
		} else if fields[0] == "Z" {
			return ErrExited
		}
	}
	if _, err := os.Stat("/proc/self"); err != nil {
		return errors.New("/proc is not mounted: mount it, or " + proc.OtherWays)
	}
	switch {
	case errors.Is(err, os.ErrPermission):
		return p.noPermission()
	case errors.Is(statErr, os.ErrNotExist):
		return errNoProcess
	case errors.Is(err, unix.ESRCH):
		return ErrExited
	}
	return fmt.Errorf("%w: %s", err, proc.OtherWays)
}

func (p *remote) noPermission() error {
	const remedy = "run stuckdump as root or with CAP_SYS_PTRACE"
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	switch level := strings.TrimSpace(string(scope)); level {
	case "3":
		return errors.New("permission denied to everyone by kernel.yama.ptrace_scope=3: " + proc.OtherWays)
	case "1", "2":
		return fmt.Errorf("permission denied, and kernel.yama.ptrace_scope is %s: %s", level, remedy)
	}
	if os.Geteuid() == 0 {
		return errors.New("permission denied, even to root: add CAP_SYS_PTRACE to this container, and check its seccomp and AppArmor profiles")
	}
	if info, err := os.Stat(p.dir); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); int(owner.Uid) != os.Geteuid() || int(owner.Gid) != os.Getegid() {
			return fmt.Errorf("permission denied: %s, or as its user %d and group %d", remedy, owner.Uid, owner.Gid)
		}
	}
	return errors.New("permission denied, although it is this user's: " + remedy)
}

// verify returns an error unless all that was read so far came from one live program.
func (p *remote) verify() error {
	refusal := *cmp.Or(p.refusal.Load(), new(error))
	if _, err := p.maps.ReadAt(make([]byte, 1), 0); errors.Is(err, io.EOF) || errors.Is(refusal, unix.ESRCH) {
		if explained := p.explain(unix.ESRCH); !errors.Is(explained, errNoProcess) {
			return explained
		}
		return ErrExited
	}
	if refusal != nil {
		return p.explain(refusal)
	}
	return nil
}

func (p *remote) Gather(spans []space.Span) {
	v := spareVectors.Get().(*vectors)
	defer spareVectors.Put(v)
	for len(spans) > 0 {
		batch := spans[:min(len(spans), maxVectors/2)]
		copied := p.copy(v, batch)
		// The kernel stops at the first span that it cannot copy. Go on after that one.
		for i := range batch {
			batch[i].OK, spans = len(batch[i].Buf) == 0 || copied >= v.ends[i], spans[1:]
			if !batch[i].OK {
				break
			}
		}
	}
}

// copy makes one system call and returns the number of bytes copied. The kernel pins the pages of
// each range anew, so spans that are close together, as gs are, become one range with gaps.
func (p *remote) copy(v *vectors, spans []space.Span) int {
	v.to, v.from, v.ends = v.to[:0], v.from[:0], v.ends[:0]
	var total int
	var next uint64
	receive := func(buf []byte) {
		if len(buf) > 0 {
			to := unix.Iovec{Base: &buf[0]}
			to.SetLen(len(buf))
			v.to, total = append(v.to, to), total+len(buf)
			v.from[len(v.from)-1].Len += len(buf)
		}
	}
	for _, s := range spans {
		if len(s.Buf) > 0 {
			if gap := s.Addr - next; len(v.from) > 0 && gap <= maxGap {
				receive(v.discard[:gap])
			} else {
				v.from = append(v.from, unix.RemoteIovec{Base: uintptr(s.Addr)})
			}
			receive(s.Buf)
			next = s.Addr + uint64(len(s.Buf))
		}
		v.ends = append(v.ends, total)
	}
	if total == 0 || p.refusal.Load() != nil {
		return 0
	}
	copied, err := unix.ProcessVMReadv(p.pid, v.to, v.from, 0)
	if err != nil && !errors.Is(err, unix.EFAULT) {
		p.refusal.Store(new(err))
	}
	return max(copied, 0)
}

func (p *remote) executable() string {
	path, _ := os.Readlink(p.dir + "/exe")
	return path
}

func (p *remote) images() ([]*proc.Image, error) {
	maps, err := io.ReadAll(p.maps)
	if err != nil {
		return nil, p.explain(err)
	}
	return proc.ParseImages(string(maps), p.executable()), nil
}

// debugInfo opens the image's file through /proc, which finds it in any mount namespace, and
// finds an executable even after it has been deleted.
func (p *remote) debugInfo(img *proc.Image) (layout.Facts, error) {
	path := p.dir + "/exe"
	if img.Path != p.executable() {
		path = p.dir + "/root" + img.Path
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("its binary cannot be opened (%w)", errors.Unwrap(err))
	}
	defer file.Close()
	return layout.FromDWARF(file)
}

// clock returns what the process's runtime.nanotime would, which differs in another time namespace.
func (p *remote) clock() time.Duration {
	return monotonic{}.Now() - clockOffset("/proc/self") + clockOffset(p.dir)
}

func clockOffset(dir string) time.Duration {
	offsets, _ := os.ReadFile(dir + "/timens_offsets")
	var seconds, nanoseconds time.Duration
	_, _ = fmt.Sscanf(string(offsets), "monotonic %d %d", &seconds, &nanoseconds) // none before Linux 5.6
	return seconds*time.Second + nanoseconds
}
