package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

// maxScanned bounds the descriptors, of all processes together, that one search looks at.
const maxScanned = 100_000

// FindOwners names the processes behind the waits in a dump of process pid, as far as they can be seen:
// the peer of each socket on this host, each pipe's other end, and each file lock's holder.
// It goes through the descriptors of every process, so it is for a dump that will be reported.
func FindOwners(ctx context.Context, pid int, dump *stackdump.Dump) {
	s := ownerSearch{pid: procID(pid), locks: sync.OnceValue(systemLocks)}
	s.open = sync.OnceValue(func() map[string][]openFile { return listOpenFiles(ctx, s.pid, len(dump.Sockets) > 0) })
	program := memoize(otherProgram)
	peerOf := s.peers(netDir(pid))
	for i := range dump.Sockets {
		dump.Sockets[i].PeerProcess = program(peerOf(&dump.Sockets[i]))
	}
	ownerOf := memoize(func(r stackdump.Resource) int {
		if r.Kind == stackdump.Pipe {
			return s.otherEnd(r)
		}
		return s.holder(r)
	})
	for _, g := range dump.Goroutines {
		if g.Facts == nil {
			continue
		}
		if r := g.Facts.Resource; r != nil && r.Inode != 0 && (r.Kind == stackdump.Pipe || r.Kind == stackdump.FileLock) {
			r.Process = program(ownerOf(*r))
		}
	}
}

func memoize[K comparable, V any](compute func(K) V) func(K) V {
	known := map[K]V{}
	return func(key K) V {
		if _, ok := known[key]; !ok {
			known[key] = compute(key)
		}
		return known[key]
	}
}

// An ownerSearch finds the processes that have a socket or file open. It lists only what it comes to need.
type ownerSearch struct {
	pid   int
	open  func() map[string][]openFile
	locks func() []lockQueue
}

type openFile struct{ pid, fd int }

// listOpenFiles has the descriptors of every process by the last part of their targets, since the
// directories of one file differ between mount namespaces.
func listOpenFiles(ctx context.Context, waiter int, withSockets bool) map[string][]openFile {
	// The waiter comes last, since it may have more descriptors than all the others.
	pids := append(slices.DeleteFunc(slices.Collect(numbered("/proc")), func(pid int) bool { return pid == waiter }), waiter)
	open, left := map[string][]openFile{}, maxScanned
	for _, pid := range pids {
		for d, target := range descriptors(procDir(pid)) {
			if left--; left < 0 || ctx.Err() != nil {
				return open
			}
			if name := path.Base(target); withSockets || inodeOf(name, "socket") == 0 {
				open[name] = append(open[name], openFile{pid, d.fd})
			}
		}
	}
	return open
}

// having lists the processes that have a descriptor with a resource's name, if it also matches.
func (s ownerSearch) having(r stackdump.Resource, matches func(descriptor) bool) (pids []int) {
	for _, f := range s.open()[path.Base(cmp.Or(r.Path, fmt.Sprintf("pipe:[%d]", r.Inode)))] {
		if matches(descriptor{procDir(f.pid), f.fd}) {
			pids = append(pids, f.pid)
		}
	}
	return pids
}

// choose picks among processes that share a descriptor: another before the waiter itself, and the
// oldest, since the rest have usually inherited it. It returns 0 for none.
func (s ownerSearch) choose(pids []int) (best int) {
	if slices.Contains(pids, s.pid) {
		best = s.pid
	}
	oldest := math.MaxInt
	for _, pid := range pids {
		if pid == s.pid {
			continue
		}
		if st, ok := readStat(procDir(pid)); ok && st.start < oldest {
			best, oldest = pid, st.start
		}
	}
	return best
}

func (s ownerSearch) otherEnd(r stackdump.Resource) int {
	ours := unix.O_RDONLY
	if r.Writing {
		ours = unix.O_WRONLY
	}
	return s.choose(s.having(r, func(d descriptor) bool {
		inode, _ := d.stat()
		flags := field(d.info(), "flags:")
		return inode == r.Inode && flags != nil && lastNumber(flags, 8)&unix.O_ACCMODE != ours
	}))
}

// holder looks for the descriptor through which the lock is held. The kernel's own list has no pid
// for an OFD lock, and for a flock that a shell took it has that of a command long gone.
func (s ownerSearch) holder(r stackdump.Resource) int {
	lock, queued, listed := blocker(s.locks(), s.pid, r.Inode)
	pid := s.choose(s.having(r, func(d descriptor) bool {
		return slices.ContainsFunc(d.locks(), func(q lockQueue) bool { return q.held.inode == r.Inode && (!queued || q.held == lock) })
	}))
	// The list has the last word on a process whose descriptors we may not see.
	if _, err := os.Readlink(descriptor{procDir(lock.pid), 0}.link()); pid == 0 && listed && errors.Is(err, os.ErrPermission) {
		return lock.pid
	}
	return pid
}
