package uses

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/stackdump"
)

// An operation is a function that uses one of its arguments.
type operation struct {
	use     stackdump.Use
	operand int
}

var operations = map[string]operation{
	"runtime.chansend1":    {stackdump.Sends, 0},
	"runtime.selectnbsend": {stackdump.Sends, 0},
	"runtime.chanrecv1":    {stackdump.Receives, 0},
	"runtime.chanrecv2":    {stackdump.Receives, 0},
	"runtime.selectnbrecv": {stackdump.Receives, 1},
	"runtime.closechan":    {stackdump.Closes, 0},

	addFunc:                  {stackdump.Acquires, 0},
	"sync.(*Cond).Signal":    {stackdump.Signals, 0},
	"sync.(*Cond).Broadcast": {stackdump.Signals, 0},

	"golang.org/x/sync/semaphore.(*Weighted).Acquire":    {stackdump.Acquires, 0},
	"golang.org/x/sync/semaphore.(*Weighted).TryAcquire": {stackdump.Acquires, 0},
	"golang.org/x/sync/semaphore.(*Weighted).Release":    {stackdump.Releases, 0},
}

const (
	// addFunc releases if its count is negative, as in Done.
	addFunc    = "sync.(*WaitGroup).Add"
	selectFunc = "runtime.selectgo"
	onceFunc   = "sync.(*Once).doSlow"
)

// quietPackages, with those under them, use no channel or WaitGroup of their caller's.
var quietPackages = []string{
	"bufio", "bytes", "compress", "context", "crypto", "encoding", "errors", "fmt", "hash", "internal", "log", "math", "mime",
	"net/netip", "net/textproto", "net/url", "os", "path", "reflect", "regexp", "runtime", "sort", "strconv", "strings",
	"sync/atomic", "syscall", "text", "time", "unicode", "vendor",
	"github.com/stuckdump/stuckdump/watchdog",
}

// isFollowed reports whether a function's code is worth reading.
func (r *Reader) isFollowed(f *flow.Function) bool {
	followed, ok := r.followed[f.Entry]
	if !ok {
		followed = f.Role == flow.Ordinary && operations[f.Name].use == 0 && !isQuiet(f.Name)
		r.followed[f.Entry] = followed
	}
	return followed
}

func isQuiet(name string) bool {
	pkg := dumpops.NewFrame(name, "", 0).Package
	return pkg == "sync" && !strings.Contains(name, "Once") && !strings.Contains(name, "WaitGroup).Done") && !strings.Contains(name, "WaitGroup).Go") ||
		slices.ContainsFunc(quietPackages, func(quiet string) bool { return pkg == quiet || strings.HasPrefix(pkg, quiet+"/") })
}
