package diagnose

import (
	"strings"

	"github.com/stuckdump/stuckdump/stackdump"
)

// A park is the way in which the runtime holds a goroutine, whatever library asked for it.
// A rule's is a set.
type park uint32

const (
	onRead park = 1 << iota // these four are sockets
	onWrite
	onDial
	onAccept
	onSend
	onReceive
	onSelect
	onCond
	onLock
	onWaitGroup
	onSleep
	onFile
	onProcess
	onCgo
	onSyscall
	onCPU
	onCoroutine // either side of iter.Pull
	onNever     // an empty select
	onNilReceive
	onNilSend
	onHidden // debug=1 does not tell a channel operation from a spin
	onUnknown

	onSocket  = onRead | onWrite
	onChannel = onSend | onReceive | onSelect
	onNothing = onNever | onNilReceive | onNilSend
)

// admits reports whether a goroutine that is parked as p is parked in one of the ways.
func (ways park) admits(p park) bool {
	if ways == 0 {
		return p != onCPU
	}
	return ways&p != 0 || p == onHidden && ways&onChannel != 0
}

var primitivePackages = set("runtime sync time syscall iter internal/sync internal/poll golang.org/x/sys/unix golang.org/x/sys/windows")

// isPrimitive reports whether a function only parks its caller, rather than being what the caller waits in.
func isPrimitive(s *symbol) bool {
	return primitivePackages[s.pkg] && !strings.HasPrefix(s.name, "sync.(*Once)") && !strings.HasPrefix(s.name, "sync.Once") ||
		strings.HasPrefix(s.pkg, "internal/runtime/") || strings.HasPrefix(s.pkg, "internal/syscall/")
}

// parksByFrame is searched from the outermost primitive frame inwards, since Cond.Wait takes a lock
// and everything ends in the same few runtime functions.
var parksByFrame = map[string]park{
	"runtime.chansend": onSend, "runtime.chansend1": onSend,
	"runtime.chanrecv": onReceive, "runtime.chanrecv1": onReceive, "runtime.chanrecv2": onReceive,
	"runtime.selectgo": onSelect, "runtime.block": onNever, "runtime.coroswitch": onCoroutine,
	"sync.(*Cond).Wait": onCond, "sync.(*WaitGroup).Wait": onWaitGroup, "time.Sleep": onSleep,
	"sync.(*Mutex).Lock": onLock, "sync.(*Mutex).lockSlow": onLock, "internal/sync.(*Mutex).lockSlow": onLock,
	"sync.(*RWMutex).Lock": onLock, "sync.(*RWMutex).RLock": onLock,
}

// parksByState is matched by prefix, in order.
var parksByState = []struct {
	state string
	park  park
}{
	{"chan receive (nil chan)", onNilReceive}, {"chan send (nil chan)", onNilSend}, {"select (no cases)", onNever},
	{"chan receive", onReceive}, {"chan send", onSend}, {"select", onSelect}, {"sleep", onSleep}, {"coroutine", onCoroutine},
	{"sync.Cond.Wait", onCond}, {"sync.WaitGroup.Wait", onWaitGroup}, {"sync.Mutex", onLock}, {"sync.RWMutex", onLock},
}

var (
	// The collector's holds on a goroutine that wants to run count as running.
	runningStates = set("running runnable preempted copystack GC")
	fileCalls     = set(`read write pread pwrite readv writev open openat openat2 creat close flock fcntl fcntlflock
		fsync fdatasync sync syncfs stat lstat fstat fstatat statx statfs getdents readdirent readlink rename renameat
		unlink unlinkat mkdir mkdirat mount unmount ftruncate fallocate readfile writefile createfile lockfileex flushfilebuffers`)
	processCalls = frames{"os.(*Process).Wait", "os.(*Process).wait", "syscall.Wait4", "golang.org/x/sys/unix.Wait4", "golang.org/x/sys/unix.Waitid", "syscall.forkExec"}
)

// parkOf works out how a goroutine is held. inner are its leading primitive frames.
func parkOf(symbols []*symbol, inner int, state string, format stackdump.Format) park {
	if p := ioPark(symbols, inner); p != 0 {
		return p
	}
	for _, known := range parksByState {
		if strings.HasPrefix(state, known.state) {
			return known.park
		}
	}
	for i := inner - 1; i >= 0; i-- {
		if p := parksByFrame[symbols[i].name]; p != 0 {
			return p
		}
	}
	if p := callPark(symbols, inner); p != 0 {
		return p
	}
	first, _, _ := strings.Cut(state, " ")
	switch {
	case runningStates[first]:
		return onCPU
	case state == "syscall":
		return onSyscall
	case state != "":
		return onUnknown
	case format == stackdump.ProfileText && inner > 0 && symbols[0].pkg == "iter":
		return onCoroutine
	case format == stackdump.ProfileText:
		return onHidden
	case len(symbols) == 0 || symbols[0].name == "runtime.gopark":
		return onUnknown
	}
	return onCPU
}

// ioPark recognises a wait in internal/poll, which serves sockets and files on every system.
func ioPark(symbols []*symbol, inner int) park {
	if inner == 0 || inner == len(symbols) || symbols[inner-1].pkg != "internal/poll" {
		return 0
	}
	socket := symbols[inner].pkg == "net"
	writing := false
	for _, s := range symbols[:inner+1] {
		switch name := s.local(); {
		case s.name == "net.(*netFD).connect" || name == "(*FD).ConnectEx":
			return onDial
		case name == "(*FD).Accept":
			return onAccept
		case name == "(*FD).Close" && socket:
			return onUnknown
		case s.pkg == "internal/poll":
			writing = writing || strings.Contains(name, "Write") || name == "splicePump" || strings.EqualFold(name, "SendFile")
			socket = socket || name == "SendFile" || name == "spliceDrain" // also when a file asks for them
		}
	}
	switch {
	case !socket:
		return onFile
	case writing:
		return onWrite
	}
	return onRead
}

// callPark recognises a call out of Go. On Windows and macOS system calls go through C too.
func callPark(symbols []*symbol, inner int) park {
	call := ""
	for _, s := range symbols[:inner] {
		if s.pkg == "syscall" || strings.Contains(s.pkg, "/syscall/") || strings.HasPrefix(s.pkg, "golang.org/x/sys/") {
			call = s.local()
		}
	}
	caller := &symbol{}
	if inner < len(symbols) {
		caller = symbols[inner]
	}
	switch {
	case call == "":
		if strings.Contains(caller.name, "._Cfunc_") || strings.Contains(caller.name, "._C2func_") || (frames{"runtime.cgocall"}).among(symbols[:inner]) {
			return onCgo
		}
		return 0
	case processCalls.among(symbols[:inner]) || strings.HasPrefix(caller.name, "os.(*Process)."):
		return onProcess
	case caller.pkg == "os" || fileCalls[strings.ToLower(call)]:
		return onFile
	}
	return onSyscall
}
