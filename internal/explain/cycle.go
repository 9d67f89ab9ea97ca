package explain

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// cycle says what goes round in a chain that is a cycle, and how to break it.
func cycle(c waitgraph.Chain) (what, fix string) {
	loop := c.Loop()
	site := located(loop[0].From.Site)
	locks := 0
	for _, l := range loop {
		if l.Via == diagnose.ViaLock {
			locks++
		}
	}
	what, fix = waitForEachOther(loop), "break the cycle: one of these goroutines must go on without waiting for the next"
	switch {
	case c.WaitsBeforeReceiving():
		return "a group's goroutines wait to send, and nothing receives until the wait for the group is over",
			"receive while the group is at work: call Wait, and then close the channel, on another goroutine"
	case len(loop) == 2 && locks == 0 && slices.ContainsFunc(loop, func(l waitgraph.Link) bool { return l.Use == stackdump.Closes && l.To.Park == rules.OnWaitGroup }):
		return what, "close the channel before waiting for the goroutines that receive from it"
	case len(loop) == 1 && loop[0].Via == diagnose.ViaHandler:
		return site + " waits for the handler that it is in", "shut the server down on another goroutine, so that this handler can return"
	case c.ReadsTwice():
		what = "a read lock is taken twice, and a writer that came in between waits for the first RLock and holds up the second"
		fix = "take the read lock only once: a writer that arrives between two RLocks blocks the second"
	case len(loop) == 1 && locks == 0:
		what = site + " waits for what its own goroutine does only later"
	case len(loop) == 1:
		what = site + " waits for a lock that its own goroutine holds"
		fix = "do not take a lock that the caller holds: move the work into a function that expects it to be held"
	case locks == len(loop):
		fix = "take these locks in the same order everywhere"
	case locks > 0:
		fix = "release the lock before waiting for a goroutine that needs it"
	}
	// A library's rule knows its own way into a deadlock. That of a group only says to give it a timeout.
	for _, l := range loop {
		if own := l.From.Phase.Fix; !own.General && !own.Limits && l.Via != diagnose.ViaWaitGroup {
			return what, own.Change
		}
	}
	return what, fix
}

func waitForEachOther(loop []waitgraph.Link) string {
	var sites []string
	for _, l := range loop {
		sites = append(sites, located(l.From.Site))
	}
	slices.Sort(sites)
	if sites = slices.Compact(sites); len(sites) == 1 {
		return words.Plural(len(loop), "goroutine") + " at " + sites[0] + " wait for each other"
	}
	return "the goroutines at " + words.Some(sites, maxListed) + " wait for each other"
}
