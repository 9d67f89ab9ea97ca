package kernel

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

// Resources sets Facts.Resource for each goroutine that waits on a file, pipe, file lock or child
// of process pid. It names a child; FindOwners names the other processes.
func Resources(pid int, read ReadFunc, waits []Wait) {
	t := target{procDir(pid), read, sync.OnceValue(func() int { return procID(pid) }), sync.OnceValue(func() map[int]int { return children(pid) })}
	var inSyscall, asleep []Wait
	for _, w := range waits {
		switch state := w.Goroutine.State; {
		case state == "syscall":
			inSyscall = append(inSyscall, w)
		case state == "IO wait" && w.FD >= 0:
			writing := slices.ContainsFunc(w.Goroutine.Stack.Frames, func(f stackdump.Frame) bool {
				return f.Func == "internal/poll.(*pollDesc).waitWrite"
			})
			w.Goroutine.Facts.Resource = t.file(w.FD, writing)
		case pausesBriefly(w.Goroutine):
			asleep = append(asleep, w)
		}
	}
	t.findSyscalls(inSyscall)
	t.findPolledLocks(asleep)
}

// A target is the process whose waits are being named.
type target struct {
	dir  string
	read ReadFunc
	// These are worked out only if they are needed.
	id       func() int
	children func() map[int]int
}

// A call is the system call that a thread is blocked in.
type call struct {
	number uint64
	args   [6]uint64
	sp     uint64
}

// parseCall reads /proc/PID/task/TID/syscall, which has fewer words for a thread that is in no call.
func parseCall(text string) (c call, ok bool) {
	words := strings.Fields(text)
	if len(words) != 9 {
		return c, false
	}
	c.number, _ = strconv.ParseUint(words[0], 10, 64)
	for i := range c.args {
		c.args[i], _ = strconv.ParseUint(words[1+i], 0, 64)
	}
	c.sp, _ = strconv.ParseUint(words[7], 0, 64)
	return c, true
}

// syscallFrames bounds the stack that a system call takes below the pointer that the runtime saves on entering it.
const syscallFrames = 256

// findSyscalls pairs threads with goroutines by the stack pointer, since Go makes a system call on
// the goroutine's own stack. Unlike a thread id, that holds across pid namespaces.
func (t target) findSyscalls(waits []Wait) {
	// The goroutine that receives signals is in a call for ever, and most programs have no other.
	waits = slices.DeleteFunc(waits, func(w Wait) bool {
		return !slices.ContainsFunc(w.Goroutine.Stack.Frames, func(f stackdump.Frame) bool { return strings.Contains(f.Func, "Syscall") })
	})
	if len(waits) == 0 {
		return
	}
	for tid := range numbered(t.dir + "/task") {
		thread := threadDir(t.dir, tid)
		text := readText(thread + "/syscall")
		c, ok := parseCall(text)
		i := slices.IndexFunc(waits, func(w Wait) bool { return c.sp <= w.SP && w.SP-c.sp < syscallFrames })
		if !ok || i < 0 {
			continue
		}
		// If the call has returned meanwhile, its descriptor or its path may be another's by now.
		if r := t.resourceOf(c, thread); r != nil && readText(thread+"/syscall") == text {
			waits[i].Goroutine.Facts.Resource = r
		}
	}
}

func (t target) resourceOf(c call, thread string) *stackdump.Resource {
	first, second := int(int32(c.args[0])), int(int32(c.args[1]))
	switch c.number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_GETDENTS64, unix.SYS_IOCTL:
		return t.file(first, false)
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_FTRUNCATE, unix.SYS_FALLOCATE:
		return t.file(first, true)
	case unix.SYS_FLOCK:
		return t.lockedFile(first)
	case unix.SYS_FCNTL:
		if second == unix.F_SETLKW || second == unix.F_OFD_SETLKW {
			return t.lockedFile(first)
		}
	case unix.SYS_OPENAT, unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_READLINKAT, sysFstatat:
		return t.namedFile(first, c.args[1], c.args[2], thread)
	case unix.SYS_WAIT4:
		return t.child(first)
	case unix.SYS_WAITID:
		switch first {
		case unix.P_PIDFD:
			return childResource(lastNumber(field(descriptor{t.dir, second}.info(), "Pid:"), 10))
		case unix.P_PID:
			return t.child(second)
		}
		return t.child(anyChild)
	}
	return nil
}

// file names the file or pipe behind a descriptor, and returns nil for a socket or anything else with no path.
func (t target) file(fd int, writing bool) *stackdump.Resource {
	d := descriptor{t.dir, fd}
	name := d.target()
	if inode := inodeOf(name, "pipe"); inode != 0 {
		return &stackdump.Resource{Kind: stackdump.Pipe, Inode: inode, Writing: writing}
	}
	if !path.IsAbs(name) {
		return nil
	}
	inode, fileType := d.stat()
	if fileType == unix.S_IFIFO {
		return &stackdump.Resource{Kind: stackdump.Pipe, Path: name, Inode: inode, Writing: writing}
	}
	return &stackdump.Resource{Kind: stackdump.File, Path: name, Inode: inode}
}

func (t target) lockedFile(fd int) *stackdump.Resource {
	r := t.file(fd, false)
	if r != nil {
		r.Kind = stackdump.FileLock
	}
	return r
}

// namedFile names the file of a call that takes a directory and a path. It does not look the path
// up, which could hang as the call has.
func (t target) namedFile(dirFD int, nameAt, flags uint64, thread string) *stackdump.Resource {
	name := t.cString(nameAt)
	if name == "" {
		return nil
	}
	if !path.IsAbs(name) {
		dir := descriptor{t.dir, dirFD}.target()
		if dirFD == unix.AT_FDCWD {
			dir, _ = os.Readlink(t.dir + "/cwd")
		}
		name = path.Join(dir, name)
	}
	if at := readText(thread + "/wchan"); at == "wait_for_partner" || at == "fifo_open" {
		return &stackdump.Resource{Kind: stackdump.Pipe, Path: name, Writing: flags&unix.O_ACCMODE == unix.O_WRONLY}
	}
	return &stackdump.Resource{Kind: stackdump.File, Path: name}
}

// cString reads in aligned pieces, so that none crosses into a page that may be unmapped.
func (t target) cString(addr uint64) string {
	const piece = 256
	var text []byte
	for len(text) < unix.PathMax {
		buf := make([]byte, piece-addr%piece)
		if !t.read(addr, buf) {
			break
		}
		if before, _, ended := bytes.Cut(buf, []byte{0}); ended {
			return string(append(text, before...))
		}
		text, addr = append(text, buf...), addr+uint64(len(buf))
	}
	return ""
}
