package uses

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A role is what is made of a call of a function.
type role uint8

const (
	followed role = iota
	ignored
	// callsOnce is followed, unless its sync.Once is done.
	callsOnce
	// callsLater is given a closure to defer or to start.
	callsLater
	// The rest are operations on their first argument.
	sends
	receives
	// tryReceives has the channel as its second argument.
	tryReceives
	selects
	closes
	signals
	adds
	acquires
	releases
)

var roles = map[string]role{
	"runtime.chansend1": sends, "runtime.selectnbsend": sends,
	"runtime.chanrecv1": receives, "runtime.chanrecv2": receives, "runtime.selectnbrecv": tryReceives,
	"runtime.selectgo": selects, "runtime.closechan": closes,

	"sync.(*Once).doSlow":   callsOnce,
	"sync.(*WaitGroup).Add": adds,
	"sync.(*Cond).Signal":   signals, "sync.(*Cond).Broadcast": signals,

	"golang.org/x/sync/semaphore.(*Weighted).Acquire":    acquires,
	"golang.org/x/sync/semaphore.(*Weighted).TryAcquire": acquires,
	"golang.org/x/sync/semaphore.(*Weighted).Release":    releases,
}

var simpleUses = [...]stackdump.Use{
	sends: stackdump.Sends, receives: stackdump.Receives, closes: stackdump.Closes, signals: stackdump.Signals,
	acquires: stackdump.Acquires, releases: stackdump.Releases,
}

// quietPackages, with those under them, use no channel or WaitGroup of their caller's.
var quietPackages = []string{
	"bufio", "bytes", "compress", "context", "crypto", "encoding", "errors", "fmt", "hash", "internal", "log", "math", "mime",
	"net/netip", "net/textproto", "net/url", "os", "path", "reflect", "regexp", "runtime", "sort", "strconv", "strings",
	"sync/atomic", "syscall", "text", "time", "unicode", "vendor",
	"github.com/stuckdump/stuckdump/watchdog",
}

func (r *Reader) roleOf(f *flow.Function) role {
	known, ok := r.roles[f.Entry]
	if !ok {
		known = findRole(f)
		r.roles[f.Entry] = known
	}
	return known
}

func findRole(f *flow.Function) role {
	name, pkg := f.Name, dumpops.NewFrame(f.Name, "", 0).Package
	switch {
	case roles[name] != followed:
		return roles[name]
	case f.Role == flow.Starts, f.Role == flow.Defers, f.Role == flow.DefersRecord:
		return callsLater
	case f.Role != flow.Ordinary,
		pkg == "sync" && !strings.Contains(name, "Once") && !strings.Contains(name, "WaitGroup).Done") && !strings.Contains(name, "WaitGroup).Go"),
		slices.ContainsFunc(quietPackages, func(quiet string) bool { return pkg == quiet || strings.HasPrefix(pkg, quiet+"/") }):
		return ignored
	}
	return followed
}
