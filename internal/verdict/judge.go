package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Judge gives verdicts on the waits of a history's latest sample.
type Judge struct {
	*waitgraph.Graph
	history *History
	ignore  func(function string) bool
	ignored map[*waitgraph.Bucket]bool
	// timedOut is set if go test's alarm wrote the dump, and pasted if somebody picked its goroutines out.
	timedOut, pasted bool
	// longPolls has the classes whose names say so, and polling the rows that the program uses for them.
	longPolls map[*waitgraph.Bucket]bool
	polling   map[*rules.Rule]bool
	// forTests has the children that timed-out tests wait for, and awaited whatever any wait is behind.
	forTests, awaited map[*waitgraph.Wait]bool
	// working has the packages whose goroutines are seen at work.
	working     map[string]bool
	acceptLines map[string]int
	// falseStamp is the highest of the runtime's figures that is seen to be far too high.
	falseStamp time.Duration
}

// New returns a Judge. No wait with a function for which ignore is true is stuck; it may be nil.
func New(h *History, ignore func(function string) bool) *Judge {
	g := h.latest
	j := &Judge{
		Graph: g, history: h, ignore: ignore, ignored: map[*waitgraph.Bucket]bool{},
		timedOut:  g.Dump.Crash.Kind == stackdump.TestTimeout,
		pasted:    g.Dump.Excerpt && len(g.Waits) <= maxPasted && g.Dump.Program == nil,
		longPolls: map[*waitgraph.Bucket]bool{}, polling: map[*rules.Rule]bool{},
		acceptLines: acceptLines(g), falseStamp: falseStamp(g),
	}
	for _, k := range g.Buckets {
		j.timedOut = j.timedOut || rules.Frames{"testing.(*M).startAlarm"}.Among(k.Names)
		if k.Rule.Bounded() && k.Rule.Kind == diagnose.NetRead && k.NamedLongPoll() {
			j.longPolls[k] = true
			j.polling[k.Row] = j.polling[k.Row] || !k.Foreign && k.Rule.Span == rules.EndsUnlessPoll
		}
	}
	if j.timedOut {
		j.blameChildren()
	}
	return j
}

// maxPasted tells the goroutines that somebody chose from a dump that was cut off.
const maxPasted = 20

// blameChildren passes the verdict of timed-out tests on to the children that they wait for.
func (j *Judge) blameChildren() {
	j.forTests = map[*waitgraph.Wait]bool{}
	for i := range j.Waits {
		if w := &j.Waits[i]; w.Testing && !w.Background {
			j.EachChild(w, func(child *waitgraph.Wait) { j.forTests[child] = true })
		}
	}
}

// Judge gives the verdict on the wait that starts a chain.
func (j *Judge) Judge(chain waitgraph.Chain) Judgement {
	w := chain.Start
	v := j.judgeAlone(w)
	if j.isIgnored(chain.End) && chain.End != w {
		return Judgement{Reason: Ignored, Progress: v.Progress, Age: v.Age, Stamped: v.Stamped}
	}
	if v.Reason.Stuck() || v.Reason.Healthy() || v.Reason == Idle || v.Reason == Crashed || v.Progress == Moved || j.awaitsWork(w) {
		return v
	}
	for _, l := range chain.Links {
		if !j.holdsUp(l) {
			break
		}
		if behind := j.judgeAlone(l.To); behind.Reason.Stuck() {
			v.Reason, v.TooYoung = BehindStuck, false
			break
		}
	}
	return v
}

// awaitsWork reports whether w is a background loop that waits for work. It is only idle if that does not come.
func (j *Judge) awaitsWork(w *waitgraph.Wait) bool {
	return w.Phase.Signalled() && !w.Main && !w.Serving && w.Job() == "" && !j.meantToEnd(w) && (w.Foreign || !w.CalledByProgram())
}

// holdsUp reports whether a link is firm enough to pass a verdict on.
func (j *Judge) holdsUp(l waitgraph.Link) bool {
	switch {
	case l.Proven():
		// Whoever is to close a channel is mostly to give the signal to stop.
		return l.Use != stackdump.Closes || l.Child()
	case l.Child():
		return j.HasIDs
	}
	return queued(l.From)
}

func (j *Judge) judgeAlone(w *waitgraph.Wait) Judgement {
	t := j.history.track(w)
	v := j.measure(w, &t)
	if reason, certain := j.certain(w); certain {
		v.Reason = reason
	} else {
		j.judgeByTime(w, &t, &v)
	}
	v.TooYoung = v.Reason == AgeUnknown && v.Progress != Arrived || v.Reason == Young && v.Progress <= Stayed && w.G.State != "runnable" || v.TooYoung
	v.Advancing = v.Reason == Retrying || v.Progress == Moved && w.Park != rules.OnCPU && (v.Reason == Looping || v.Reason == Overdue) && !j.NeverEnds(w)
	// Beside a run's own age, the second between two samples would only mislead.
	if run := cmp.Or(w.Run, w.StartedBy); run != nil && v.Reason != Lasted && v.Age < min(run.Elapsed/2, time.Minute) {
		v.Age = 0
	}
	return v
}

// certain gives the reasons that need no age.
func (j *Judge) certain(w *waitgraph.Wait) (Reason, bool) {
	switch {
	case j.isIgnored(w):
		return Ignored, true
	case w.Phase == rules.Crashed:
		return Crashed, true
	case w.Run != nil && w.Run.Overdue:
		return Overdue, true
	case w.Run == nil && w.AwaitedByRun && w.StartedBy.Overdue:
		return ForOverdueRun, true
	case j.Dump.Crash.Kind == stackdump.Deadlock:
		return AllAsleep, true
	case j.NeverEnds(w) && !w.ParksMain():
		if j.idleLeak(w) {
			return Leak, true
		}
		return NeverEnds, true
	case w.Run != nil, w.StartedBy != nil && !w.StartedBy.Overdue:
		return WithinLimits, true
	case j.timedOut && w.Testing, j.forTests[w]:
		return TestTimedOut, true
	case j.Dump.Program != nil && j.Dump.Program.State.Suspended():
		return Halted, true
	case j.peerLost(w):
		return PeerLost, true
	}
	p := w.OtherProcess()
	return OtherSuspended, p != nil && p.State.Suspended() && (w.Phase.Kind == diagnose.Subprocess || j.meantToEnd(w))
}

func (j *Judge) judgeByTime(w *waitgraph.Wait, t *track, v *Judgement) {
	minWait, ends := j.history.MinWait, j.meantToEnd(w)
	lasted := v.Age >= minWait && (minWait > 0 || v.Progress <= Stayed)
	if v.Stamped && w.CopiesUnsizedBody() {
		// A stream that is only between two messages has a figure after every collection.
		lasted = lasted && v.Age-waitgraph.StampError >= minWait
	}
	grown, accumulating := j.accumulating(w)
	switch {
	case ends && j.inLibrary(w):
		v.Reason = InLibrary
	case j.longPolls[w.Bucket] || j.polling[w.Row] && w.Phase.Kind == diagnose.NetRead:
		v.Reason = MayBeLongPoll
	case t.retry.proven:
		v.Reason, v.Age, v.Stamped = Retrying, between(t.retry.since, j.Dump.Time), false
	case ends && lasted && w.G.State != "runnable":
		v.Reason = Lasted
	case accumulating:
		if v.Reason = Accumulating; !j.HasIDs {
			v.Age = grown
		}
	case w.Park == rules.OnCPU && v.Progress == Stayed && lasted:
		v.Reason = Spinning
	case w.Ticker() != nil && !ends:
		v.Reason = Idle
	case !ends:
		v.Reason, v.TooYoung = MayBeEndless, w.Park == rules.OnCPU && v.Progress == Stayed
	case v.Progress == Moved, v.Progress == Requeued:
		v.Reason = Looping
	case !j.HasIDs:
		v.Reason = AgeUnknown
	default:
		v.Reason = Young
	}
}

func (j *Judge) isIgnored(w *waitgraph.Wait) bool {
	if j.ignore == nil {
		return false
	}
	ignored, known := j.ignored[w.Bucket]
	if !known {
		ignored = slices.ContainsFunc(w.Stack.Frames, func(f stackdump.Frame) bool { return j.ignore(f.Func) })
		j.ignored[w.Bucket] = ignored
	}
	return ignored
}

// idleLeak reports whether w is a receive that holds nothing up, and that the runtime found leaked or
// that is for the end of a context that has none, such as context.Background.
func (j *Judge) idleLeak(w *waitgraph.Wait) bool {
	leaked := w.G.Leaked
	if w.Park&(rules.OnNilReceive|rules.OnNilSend) != 0 {
		leaked = len(w.Awaits()) == 1 && w.Awaits()[0].ContextDone
	}
	if !leaked || !w.Phase.Signalled() || w.Park == rules.OnHidden || w.Main || w.Serving || len(w.Runs) > 0 || j.meantToEnd(w) ||
		w.Sends() {
		return false
	}
	if j.awaited == nil {
		j.awaited = map[*waitgraph.Wait]bool{}
		seen := map[*waitgraph.Cause]bool{}
		for i := range j.Waits {
			if c := j.Cause(&j.Waits[i]); !seen[c] {
				seen[c] = true
				for _, l := range c.Links {
					j.awaited[l.To] = true
				}
			}
		}
	}
	return !j.awaited[w]
}
