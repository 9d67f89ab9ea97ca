package explain

import (
	"strconv"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Link is one step of a chain in a line: who, what it has, and what it is doing.
func Link(l waitgraph.Link) string {
	to := l.To
	var b strings.Builder
	if !l.Proven() {
		b.WriteString("likely ")
	}
	switch job := to.Job(); {
	case to == l.From:
		b.WriteString("its own goroutine")
	case job != "" && !to.LeftOver() && (len(to.Runs) > 0 || job != l.From.Job()):
		b.WriteString("job " + strconv.Quote(job))
	case to.G.ID != 0:
		b.WriteString("goroutine " + strconv.FormatUint(to.G.ID, 10))
	default:
		b.WriteString("a goroutine")
	}
	b.WriteString(words.Around(", which ", role(l), "") + ": " + to.Phase.What + ", in " + located(to.Site))
	if at := to.Reach + 1; at < len(to.Symbols) && to.Symbols[at].Origin == classify.User {
		b.WriteString(", called by " + located(to.Stack.Frames[at]))
	}
	return b.String()
}

func role(l waitgraph.Link) string {
	switch {
	case l.Lock != nil && l.Lock.Pending:
		return "is queued to write at " + describe.ShortLocation(l.Lock.At)
	case l.Lock != nil && l.Lock.Shared:
		return "took the read lock at " + describe.ShortLocation(l.Lock.At)
	case l.Lock != nil:
		return "took the lock at " + describe.ShortLocation(l.Lock.At)
	case l.Via == diagnose.ViaConnection:
		return "is writing to the same connection"
	case l.Via == diagnose.ViaSharedCall:
		return "is making the shared call"
	case l.Via == diagnose.ViaHandler:
		return "is serving a request"
	case l.Via == diagnose.ViaPool:
		return "holds a place in the pool"
	}
	return uses[l.Use]
}

var uses = map[stackdump.Use]string{
	stackdump.Sends: "is to send on the channel", stackdump.Receives: "is to receive from the channel",
	stackdump.Closes: "is to close the channel", stackdump.Signals: "is to signal",
	stackdump.Releases: "owes a Done", stackdump.Dequeues: "is to take the request from its queue",
}
