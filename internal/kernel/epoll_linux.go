package kernel

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

// Observe is for a process that cannot read its own memory. It reads the facts of all its sockets,
// and calls capture. It gives the dump those whose identity held from before the facts were read
// until after the capture. Any trouble costs sockets, never the capture.
func Observe(capture func() (*stackdump.Dump, error)) (*stackdump.Dump, error) {
	p := ownPoller.Load()
	if p == nil {
		if p = findPoller(); p == nil {
			return capture()
		}
		ownPoller.Store(p)
	}
	before := readRegistrations(p.fdinfo)
	sockets := Sockets(0, slices.Collect(maps.Keys(before)))
	dump, err := capture()
	if err != nil || dump == nil {
		return dump, err
	}
	// The runtime removes a registration before it reuses the poll descriptor or closes the
	// number. So one that is there both times tied the two together all along.
	after := readRegistrations(p.fdinfo)
	for _, s := range sockets {
		if r := before[s.FD]; r == after[s.FD] && r.inode == s.Inode {
			s.Poll = p.packing.pointer(r.data)
			dump.Sockets = append(dump.Sockets, s)
		}
	}
	return dump, nil
}

// A poller is the runtime's epoll descriptor, which lasts as long as the process.
type poller struct {
	fdinfo  string
	packing packing
}

// ownPoller is set once it is found. A failure is not kept, because a lack of descriptors passes.
var ownPoller atomic.Pointer[poller]

// A packing is a way to keep a pointer and a tag in one word, as the runtime's taggedPointer does.
type packing struct{ tagBits, alignBits uint }

// packings are those of most 64-bit systems, of riscv64 and of 32-bit ones. None is trusted until it yields a known address.
var packings = []packing{{24, 9}, {17, 9}, {32, 0}}

// unknownPacking has no room for a pointer, so it yields zero.
var unknownPacking = packing{tagBits: 64}

func (p packing) pointer(data uint64) uint64 { return data >> p.tagBits << p.alignBits }

// findPoller hands the runtime a socket of our own, and sees which epoll set it turns up in and
// how its poll descriptor is packed there.
func findPoller() *poller {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	unix.Close(pair[1])
	probe := os.NewFile(uintptr(pair[0]), "probe")
	defer probe.Close()
	for d, target := range descriptors(ownDir) {
		if target != "anon_inode:[eventpoll]" {
			continue
		}
		if r, ok := readRegistrations(d.infoPath())[pair[0]]; ok && r.inode == socketInode(0, pair[0]) {
			found := &poller{d.infoPath(), unknownPacking}
			for _, p := range packings {
				if p.pointer(r.data) == pollDescriptor(probe) {
					found.packing = p
				}
			}
			return found
		}
	}
	return nil
}

// pollDescriptor returns what a wait on f passes to runtime_pollWait, or 0 if os.File is not laid out as expected.
func pollDescriptor(f *os.File) uint64 {
	v := reflect.ValueOf(f)
	for _, field := range []string{"file", "pfd", "pd", "runtimeCtx"} {
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
			return 0
		}
		v = v.FieldByName(field)
	}
	if v.Kind() != reflect.Uintptr {
		return 0
	}
	return v.Uint()
}

// A registration is one descriptor in an epoll set.
type registration struct {
	inode uint64
	// data is the address of the runtime's poll descriptor, packed with a count of its reuses.
	data uint64
}

// runtimeEvents is what the runtime asks of each descriptor, and the two that the kernel adds.
const runtimeEvents = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET | unix.EPOLLERR | unix.EPOLLHUP

// readRegistrations returns, by descriptor, the runtime's rows in an epoll descriptor's fdinfo, such as
//
//	tfd:        7 events: 8000201d data: 3fb2c41a6f000001  pos:0 ino:5d21 sdev:9
func readRegistrations(path string) map[int]registration {
	rows := map[int]registration{}
	for line := range strings.Lines(readText(path)) {
		f := strings.Fields(line)
		if len(f) < 8 || f[0] != "tfd:" {
			continue
		}
		events, _ := strconv.ParseUint(f[3], 16, 32)
		data, _ := strconv.ParseUint(f[5], 16, 64)
		inode, _ := strconv.ParseUint(strings.TrimPrefix(f[7], "ino:"), 16, 64)
		if events == runtimeEvents {
			rows[lastNumber(f[:2], 10)] = registration{inode, data}
		}
	}
	return rows
}
