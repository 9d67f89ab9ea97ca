package explain

import (
	"cmp"
	"strconv"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Link is one step of a chain in a line: who, what it has, and what it is doing.
func Link(l waitgraph.Link) string {
	to, who := l.To, "a goroutine"
	switch job := to.Job(); {
	case to == l.From:
		who = "its own goroutine"
	case job != "" && !to.LeftOver() && (len(to.Runs) > 0 || job != l.From.Job()):
		who = describe.Job(job)
	case to.G.ID != 0:
		who = "goroutine " + strconv.FormatUint(to.G.ID, 10)
	}
	if !l.Proven() {
		who = "likely " + who
	}
	line := who + words.Around(", which ", role(l), "") + ": " + to.Phase.What + ", in " + located(to.Site)
	if at := to.Reach + 1; at < len(to.Symbols) && to.Symbols[at].Origin == classify.User {
		line += ", called by " + located(to.Stack.Frames[at])
	}
	return line
}

func role(l waitgraph.Link) string {
	switch {
	case l.Lock != nil && l.Lock.Pending:
		return "is queued to write at " + describe.ShortLocation(l.Lock.At)
	case l.Lock != nil && l.Lock.Shared:
		return "took the read lock at " + describe.ShortLocation(l.Lock.At)
	case l.Lock != nil:
		return "took the lock at " + describe.ShortLocation(l.Lock.At)
	}
	return cmp.Or(vias[l.Via], uses[l.Use])
}

var vias = map[diagnose.Via]string{
	diagnose.ViaConnection: "is writing to the same connection", diagnose.ViaSharedCall: "is making the shared call",
	diagnose.ViaHandler: "is serving a request", diagnose.ViaPool: "holds a place in the pool",
}

var uses = map[stackdump.Use]string{
	stackdump.Sends: "is to send on the channel", stackdump.Receives: "is to receive from the channel",
	stackdump.Closes: "is to close the channel", stackdump.Signals: "is to signal",
	stackdump.Releases: "owes a Done", stackdump.Dequeues: "is to take the request from its queue",
}
