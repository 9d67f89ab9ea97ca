package kernel

import (
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

// These bound the search for a polled lock, which is made for every dump.
const (
	maxLockDescriptors = 256
	maxPollers         = 64
)

// lockWord matches the name of a function that has to do with a lock, and not with a block or a clock.
var lockWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[^a-zA-Z])(f|file|try)?lock|Lock|Flock`) })

// findPolledLocks finds the goroutines that sleep between tries at a file lock, of which the kernel
// has no record. It takes a file that another process has locked, a goroutine with that file's name
// within reach, and one more sign: that the file is open and unused, or that the goroutine is in a
// function that is named for a lock.
func (t target) findPolledLocks(asleep []Wait) {
	if len(asleep) == 0 {
		return
	}
	named, others := splitByLockWord(asleep)
	unused := t.unusedFiles()
	if len(named) == 0 && len(unused) == 0 {
		return
	}
	var open, closed []*stackdump.Resource
	self := t.id()
	for _, q := range systemLocks() {
		if q.held.pid == self || q.awaitedBy(self) {
			continue
		}
		name, isOpen := unused[q.held.inode]
		lock := &stackdump.Resource{Kind: stackdump.FileLock, Path: name, Inode: q.held.inode, Polled: true}
		if isOpen {
			open = append(open, lock)
		} else if len(named) > 0 && len(closed) < maxPollers {
			if lock.Path = heldPath(q.held); lock.Path != "" {
				closed = append(closed, lock)
			}
		}
	}
	search := nameSearch{read: t.read, readsLeft: maxPollerReads}
	for _, w := range named[:min(len(named), maxPollers)] {
		w.Goroutine.Facts.Resource = search.nearby(w, slices.Concat(open, closed))
	}
	for _, w := range others[:min(len(others), maxPollers)] {
		w.Goroutine.Facts.Resource = search.inHand(w, open)
	}
}

// splitByLockWord parts the goroutines that are in a function named for a lock from the rest. Of the
// rest it keeps a few for each stack, those in time.Sleep first.
func splitByLockWord(asleep []Wait) (named, others []Wait) {
	const perStack = 4
	var selecting []Wait
	isNamed, seen := map[*stackdump.Stack]bool{}, map[*stackdump.Stack]int{}
	for _, w := range asleep {
		stack := w.Goroutine.Stack
		if seen[stack]++; seen[stack] == 1 {
			isNamed[stack] = slices.ContainsFunc(stack.Frames, func(f stackdump.Frame) bool {
				return !dumpops.InRuntime(f.Package) && strings.Contains(f.Func, "ock") && lockWord().MatchString(path.Base(f.Func))
			})
		}
		switch {
		case isNamed[stack]:
			named = append(named, w)
		case seen[stack] > perStack:
		case w.Goroutine.State == "sleep":
			others = append(others, w)
		default:
			selecting = append(selecting, w)
		}
	}
	return named, append(others, selecting...)
}

// unusedFiles has, by inode, the regular files that the process has opened and has neither locked, read nor written.
func (t target) unusedFiles() map[uint64]string {
	files, used := map[uint64]string{}, map[uint64]bool{}
	for d, name := range firstFiles(t.dir) {
		if strings.HasPrefix(name, "/sys/") || strings.HasPrefix(name, "/proc/") || d.fd <= unix.Stderr {
			continue
		}
		if inode, fileType := d.stat(); fileType == unix.S_IFREG {
			info := d.info()
			files[inode] = name
			used[inode] = used[inode] || lastNumber(field(info, "pos:"), 10) != 0 || field(info, "lock:") != nil
		}
	}
	maps.DeleteFunc(files, func(inode uint64, _ string) bool { return used[inode] })
	return files
}

// heldPath finds a locked file's name among its holder's descriptors.
func heldPath(lock fileLock) string {
	if lock.pid <= 0 {
		return ""
	}
	for d, name := range firstFiles(procDir(lock.pid)) {
		if inode, _ := d.stat(); inode == lock.inode {
			return name
		}
	}
	return ""
}

// firstFiles yields those of a process's lowest descriptors that have a path.
func firstFiles(dir string) iter.Seq2[descriptor, string] {
	return func(yield func(descriptor, string) bool) {
		left := maxLockDescriptors
		for d, name := range descriptors(dir) {
			if left--; left < 0 || path.IsAbs(name) && !yield(d, name) {
				return
			}
		}
	}
}
