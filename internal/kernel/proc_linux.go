package kernel

import (
	"iter"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ownDir is a variable so that a test can do without /proc.
var ownDir = "/proc/self"

// procDir is the /proc directory of process pid, or of this process if pid is 0.
func procDir(pid int) string {
	if pid == 0 {
		return ownDir
	}
	return "/proc/" + strconv.Itoa(pid)
}

// netDir has the tables of a process's network namespace. This process's first thread may have been left in another.
func netDir(pid int) string {
	if pid == 0 {
		return "/proc/thread-self/net"
	}
	return procDir(pid) + "/net"
}

// procID is the id under which /proc lists process pid. This process has another in a nested pid namespace.
func procID(pid int) int {
	if pid == 0 {
		link, _ := os.Readlink(procDir(0))
		pid, _ = strconv.Atoi(link)
	}
	return pid
}

// readText is empty for a file that cannot be read, which in /proc usually means that its process has gone.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// field returns the words after name on the first line of text that starts with it.
func field(text, name string) []string {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, name); ok {
			return strings.Fields(rest)
		}
	}
	return nil
}

// lastNumber returns the last of the words as a number, or 0.
func lastNumber(words []string, base int) int {
	if len(words) == 0 {
		return 0
	}
	n, _ := strconv.ParseInt(words[len(words)-1], base, 0)
	return int(n)
}

// numbered yields the processes, threads or descriptors in a directory, which it reads only as far as is needed.
func numbered(path string) iter.Seq[int] {
	return func(yield func(int) bool) {
		dir, err := os.Open(path)
		if err != nil {
			return
		}
		defer dir.Close()
		for err == nil {
			var names []string
			names, err = dir.Readdirnames(128)
			for _, name := range names {
				if n, err := strconv.Atoi(name); err == nil && !yield(n) {
					return
				}
			}
		}
	}
}

// A descriptor is one open file of the process whose /proc directory is dir.
type descriptor struct {
	dir string
	fd  int
}

// descriptors yields a process's descriptors with their targets, lowest first.
func descriptors(dir string) iter.Seq2[descriptor, string] {
	return func(yield func(descriptor, string) bool) {
		for fd := range numbered(dir + "/fd") {
			if d := (descriptor{dir, fd}); !yield(d, d.target()) {
				return
			}
		}
	}
}

func (d descriptor) link() string     { return d.dir + "/fd/" + strconv.Itoa(d.fd) }
func (d descriptor) infoPath() string { return d.dir + "/fdinfo/" + strconv.Itoa(d.fd) }
func (d descriptor) info() string     { return readText(d.infoPath()) }

// target is a path, a name such as "pipe:[5123]", or "" if the descriptor is not open.
func (d descriptor) target() string {
	target, _ := os.Readlink(d.link())
	return target
}

// stat answers from the kernel's cache, since asking the server of a dead network mount would hang.
func (d descriptor) stat() (inode uint64, fileType uint16) {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, d.link(), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &stat) != nil {
		return 0, 0
	}
	return stat.Ino, stat.Mode & unix.S_IFMT
}

// inodeOf reads a target such as "socket:[5123]", and returns 0 if it is of another kind.
func inodeOf(target, kind string) uint64 {
	digits, ok := strings.CutPrefix(target, kind+":[")
	if !ok {
		return 0
	}
	inode, _ := strconv.ParseUint(strings.TrimSuffix(digits, "]"), 10, 64)
	return inode
}
