package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Judge gives verdicts on the waits of a history's latest sample.
type Judge struct {
	*waitgraph.Graph
	peers   *peer.Finder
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
	working map[string]bool
}

// New returns a Judge. No wait with a function for which ignore is true is stuck; it may be nil.
func New(h *History, peers *peer.Finder, ignore func(function string) bool) *Judge {
	g := h.latest
	j := &Judge{
		Graph: g, peers: peers, history: h, ignore: ignore, ignored: map[*waitgraph.Bucket]bool{},
		timedOut:  g.Dump.Crash.Kind == stackdump.TestTimeout,
		pasted:    g.Dump.Excerpt && len(g.Waits) <= maxPasted && g.Dump.Program == nil,
		longPolls: map[*waitgraph.Bucket]bool{}, polling: map[*rules.Rule]bool{},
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

// Judge gives the verdict on a wait.
func (j *Judge) Judge(w *waitgraph.Wait, chain waitgraph.Chain) Judgement {
	v := j.judgeAlone(w)
	if j.isIgnored(chain.End) && chain.End != w {
		return Judgement{Ground: Ignored, Progress: v.Progress, Age: v.Age, Stamped: v.Stamped}
	}
	if v.Ground.Stuck() || v.Ground < MayBeEndless || v.Ground == Crashed || v.Progress == Moved || j.standsBy(w) {
		return v
	}
	for _, l := range chain.Links {
		if !j.holdsUp(l) {
			break
		}
		if behind := j.judgeAlone(l.To); behind.Ground.Stuck() {
			v.Ground, v.TooYoung = BehindStuck, false
			break
		}
	}
	return v
}

// standsBy reports whether w is a background loop that waits for work. It is only idle if that does not come.
func (j *Judge) standsBy(w *waitgraph.Wait) bool {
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
	if ground, certain := j.certain(w); certain {
		v.Ground = ground
	} else {
		j.judgeByTime(w, &t, &v)
	}
	v.TooYoung = v.Ground == AgeUnknown && v.Progress != Arrived || v.Ground == Young && v.Progress <= Stayed && w.G.State != "runnable" || v.TooYoung
	v.Advancing = v.Ground == Retrying || v.Progress == Moved && w.Park != rules.OnCPU && (v.Ground == Looping || v.Ground == Overdue) && !j.NeverEnds(w)
	// Beside a run's own age, the second between two samples would only mislead.
	if run := cmp.Or(w.Run, w.StartedBy); run != nil && v.Ground != Lasted && v.Age < min(run.Elapsed/2, time.Minute) {
		v.Age = 0
	}
	return v
}

// certain gives the grounds that need no age.
func (j *Judge) certain(w *waitgraph.Wait) (Ground, bool) {
	switch {
	case j.isIgnored(w):
		return Ignored, true
	case j.crashed(w):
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
	grown, piling := j.pilingUp(w)
	switch {
	case ends && j.inLibrary(w):
		v.Ground = InLibrary
	case j.longPolls[w.Bucket] || j.polling[w.Row] && w.Phase.Kind == diagnose.NetRead:
		v.Ground = MayBeLongPoll
	case t.retry.proven:
		v.Ground, v.Age, v.Stamped = Retrying, between(t.retry.since, j.Dump.Time), false
	case ends && lasted && w.G.State != "runnable":
		v.Ground = Lasted
	case piling:
		if v.Ground = PilingUp; !j.HasIDs {
			v.Age = grown
		}
	case w.Park == rules.OnCPU && v.Progress == Stayed && lasted:
		v.Ground = Spinning
	case w.Ticker() != nil && !ends:
		v.Ground = Idle
	case !ends:
		v.Ground, v.TooYoung = MayBeEndless, w.Park == rules.OnCPU && v.Progress == Stayed
	case v.Progress == Moved, v.Progress == Requeued:
		v.Ground = Looping
	case !j.HasIDs:
		v.Ground = AgeUnknown
	default:
		v.Ground = Young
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

func (j *Judge) crashed(w *waitgraph.Wait) bool { return w.Phase == waitgraph.Crashed }

// idleLeak reports whether w is a receive that holds nothing up, and that the runtime found leaked or
// that is for the end of a context that has none, such as context.Background.
func (j *Judge) idleLeak(w *waitgraph.Wait) bool {
	leaked := w.G.Leaked
	if w.Park&(rules.OnNilReceive|rules.OnNilSend) != 0 {
		leaked = len(w.Awaits()) == 1 && w.Awaits()[0].ContextDone
	}
	if !leaked || !w.Phase.Signalled() || w.Main || w.Serving || len(w.Runs) > 0 || j.meantToEnd(w) ||
		slices.ContainsFunc(w.Awaits(), func(o stackdump.Object) bool { return o.Exclusive }) {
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
