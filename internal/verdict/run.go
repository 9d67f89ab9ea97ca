package verdict

import (
	"time"

	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

// OfRun is the verdict on a run's own goroutine, which its watchdog's limits decide.
func OfRun(g *waitgraph.Graph, chain waitgraph.Chain, run *waitgraph.Run) Judgement {
	w := chain.Start
	v := Judgement{Reason: WithinLimits, Age: stampOf(w, run), Advancing: advancing(chain, run) && !g.NeverEnds(w)}
	v.Stamped = v.Age > 0
	if run.Overdue {
		v.Reason = Overdue
	}
	return v
}

// advancing reports whether a run has been completing calls since each of its earlier samples. One
// stretch alone may be the steps by which it got to the call where it hangs.
func advancing(chain waitgraph.Chain, run *waitgraph.Run) bool {
	w := chain.Start
	// Preemptions count as parks.
	if len(run.Earlier) == 0 || w.G.Facts == nil || w.Park == rules.OnCPU || w.Phase.Polls {
		return false
	}
	first, last := run.Earlier[0], run.Earlier[len(run.Earlier)-1]
	wokeBefore, woke := len(run.Earlier) == 1 || first.Parks != last.Parks, w.G.Facts.Parks != last.Parks
	answered := answeredWithin(chain.End, run.Elapsed-last.Age)
	if chain.End == w {
		return wokeBefore && (woke || answered) // the count of parks may have come round
	}
	// The run's own goroutine stays parked while a child makes the calls.
	return wokeBefore && woke && len(run.Earlier) > 1 || answered && chain.Proven() && chain.LastChild() == chain.End
}

// answeredWithin reports whether a connection that is the call's alone has lately brought data.
func answeredWithin(w *waitgraph.Wait, span time.Duration) bool {
	return w.Direct && w.Phase.Conn != rules.Shared && w.Socket.TCP != nil && w.Socket.TCP.BytesReceived > 0 && w.Socket.TCP.SinceReceived < span
}
