package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Cause is what memory shows of the thing that is waited on, and of how the chain ends. It may be empty.
func Cause(g *waitgraph.Graph, c waitgraph.Chain) string {
	w, ending := c.Start, ""
	switch {
	case c.Cycle && c.Proven():
		if ending, _ = cycle(c); g.NeverEnds(w) {
			ending = "a deadlock: " + ending
		}
	case c.End == w && w.Ticker() != nil && !w.Described:
		ending = "it is idle between the ticks of a ticker, which come every " + words.Roughly(w.Ticker().Period)
	case c.End == w:
		ending = nobody(w, g.Cause(w).Unlinked)
	case c.Proven():
		ending = words.Around("at the root, ", nobody(c.End, g.Cause(c.End).Unlinked), "")
	}
	if ending == "" && w.G.Leaked {
		ending = "the runtime has proven that nothing can end this wait"
	}
	if len(c.Links) == 0 {
		return words.JoinSet("; ", awaited(w), ending)
	}
	return words.JoinSet("; ", awaited(w), behindSeveral(g.Cause(w)), ending)
}

// maxListed bounds the places that one sentence names.
const maxListed = 8

// awaited is how full the thing is that w waits on.
func awaited(w *waitgraph.Wait) string {
	if w.Inner < w.Reach && w.Phase.Kind != diagnose.PoolWait && w.Park != rules.OnWaitGroup || w.Phase.Network() {
		return "" // a library's own channel means nothing to its user
	}
	for _, o := range w.Awaits() {
		switch {
		case o.Kind == stackdump.WaitGroup && w.Phase.HeldBy == nil:
			return fmt.Sprintf("the WaitGroup's counter is %d", o.Len)
		case o.Kind == stackdump.Semaphore:
			return fmt.Sprintf("the semaphore has %d of %d taken", o.Len, o.Cap)
		case o.Kind == stackdump.Pool:
			return fmt.Sprintf("the pool has %d of %d connections in use", o.Len, o.Cap)
		case o.Kind != stackdump.Channel || !o.Exclusive || o.Addr == 0:
		case o.Cap > 0:
			return fmt.Sprintf("the channel is full, with %d of %d", o.Len, o.Cap)
		default:
			return "the channel has no buffer"
		}
	}
	return ""
}

// behindSeveral lists the goroutines that a wait is proven to be behind, if there is more than one.
func behindSeveral(c *waitgraph.Cause) string {
	if len(c.Links) < 2 || c.Cut || !c.Links[0].Proven() {
		return ""
	}
	all := c.Places()
	var places []string
	for _, place := range all[:min(len(all), maxListed)] {
		at := "in " + located(place.To.Site)
		if place.Lock != nil {
			at += " since " + describe.ShortLocation(place.Lock.At)
		}
		if len(all) > 1 {
			at = words.Thousands(place.Count) + " " + at
		}
		places = append(places, at)
	}
	if len(all) > maxListed {
		places = append(places, "and others in "+words.Plural(len(all)-maxListed, "more place"))
	}
	noun := "goroutine"
	if lock := c.Links[0].Lock; lock != nil && lock.Shared {
		noun = "reader"
	}
	return "it is behind " + words.Plural(len(c.Links), noun) + ", " + strings.Join(places, ", ")
}

// nobody says that no goroutine was found that could end w's wait. The search is bounded, so that proves nothing.
func nobody(w *waitgraph.Wait, why waitgraph.Unlinked) string {
	switch {
	case why == waitgraph.NoHolder && w.Described:
		return "no goroutine is found to hold the lock"
	case why == waitgraph.NoHolder:
		return "no goroutine is found to hold the lock: some path may have returned without unlocking it, or left that to another goroutine"
	case why == waitgraph.DoneMissed:
		return "whoever owed a Done has gone, it seems: no goroutine is found that would call it"
	case why == waitgraph.TimerStopped:
		return "it receives from a timer or a ticker that has been stopped, or has fired already"
	case why == waitgraph.FedByReceiver:
		return "every goroutine that is found to receive from the channel is itself waiting to send on it"
	case why == waitgraph.Gone:
		return "the other end has gone, it seems: no goroutine is found that would " + cmp.Or(wanted[w.Park], "make one of its cases ready")
	}
	return ""
}

var wanted = map[rules.Park]string{rules.OnSend: "receive", rules.OnReceive: "send or close", rules.OnCond: "signal"}
