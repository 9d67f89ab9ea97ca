package incident

import (
	"cmp"
	"container/heap"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

const (
	// maxPeers is how many peers get incidents of their own for one wait. The rest share one.
	maxPeers  = 5
	manyPeers = "*"
	// maxJobs bounds the jobs that are remembered with no run under way, since names may come from data.
	maxJobs = 20_000
)

// A Tracker holds the open incidents. Set Post before using it. It is not safe for concurrent use.
type Tracker struct {
	// Post is given each alert. It must not block.
	Post func(report.Event)
	// Remind, if set, is called when an incident is due for a reminder. The caller looks again, and
	// reports what is still wrong with Event.Reminder set.
	Remind func(*Incident)
	// Runs may be nil.
	Runs Runs
	// CountsGoroutines is set if what joins an incident is goroutines, and not runs.
	CountsGoroutines bool

	jobs map[string]*history
	// wakes has the open incidents, by when each next needs attention.
	wakes   wakeQueue
	sweptAt time.Time
}

func (t *Tracker) runs() Runs { return cmp.Or[Runs](t.Runs, unknownRuns{}) }

func (t *Tracker) plural(n int) string {
	if t.CountsGoroutines {
		return words.Plural(n, "goroutine")
	}
	return words.Plural(n, "run")
}

func (t *Tracker) wellAgain() string {
	if t.CountsGoroutines {
		return "the hang has not come back"
	}
	return "its runs succeed again"
}

// A class keeps apart the incidents of a job that have different sorts of cause.
type class uint8

const (
	hanging class = iota
	failing
	notStarting
)

// A cause is what the runs of an incident have in common. Its key is zero until one is diagnosed in full.
type cause struct {
	class      class
	key        diagnosis.Key
	site, peer string
}

func diagnosed(f *diagnose.Finding) bool {
	return f != nil && (f.Kind != diagnose.Unknown || f.Site.Func != "")
}

func causeOf(c class, f *diagnose.Finding) cause {
	if !diagnosed(f) {
		return cause{class: c}
	}
	return cause{c, diagnosis.KeyOf(f), f.Site.Func, cmp.Or(f.PeerName, f.Peer, f.LikelyPeer)}
}

// admits reports whether nothing that is known of other sets it apart.
func (c cause) admits(other cause) bool {
	undiagnosed := c.class == hanging && (c.key == diagnosis.Key{} || other.key == diagnosis.Key{})
	samePeer := c.peer == manyPeers || mayEqual(c.peer, other.peer)
	return c.class == other.class && mayEqual(c.site, other.site) && (undiagnosed || c.key == other.key && samePeer)
}

// mayEqual takes an empty string for one that is not known.
func mayEqual(a, b string) bool { return a == b || a == "" || b == "" }

// Hang returns the incident of a job's runs that wait as f says, and opens one if there is none.
// With no diagnosis, that is the job's latest hang.
func (t *Tracker) Hang(job string, f *diagnose.Finding, now time.Time) *Incident {
	return t.find(job, causeOf(hanging, f), now)
}

// HangAt is Hang for runs of which only the function that they wait in is known.
func (t *Tracker) HangAt(job, site string, now time.Time) *Incident {
	return t.find(job, cause{class: hanging, site: site}, now)
}

// Failure is Hang for runs that failed in time. f has the site of a panic, and is nil for an error.
func (t *Tracker) Failure(job string, f *diagnose.Finding, now time.Time) *Incident {
	return t.find(job, causeOf(failing, f), now)
}

// Error is Failure for runs that returned an error. An upstream that has hung often goes on to refuse
// its calls, so while a hang of the job is not over, errors belong to it.
func (t *Tracker) Error(job string, now time.Time) *Incident {
	for _, inc := range slices.Backward(t.Of(job)) {
		if inc.Gravest() == report.Overrun && (inc.successAt.IsZero() || inc.hold != notHeld && !inc.Subsided(now)) {
			return inc
		}
	}
	return t.Failure(job, nil, now)
}

// Absence is Hang for runs that do not start, through no fault of an earlier run.
func (t *Tracker) Absence(job string, now time.Time) *Incident {
	return t.find(job, cause{class: notStarting}, now)
}

func (t *Tracker) find(job string, c cause, now time.Time) *Incident {
	h := t.historyOf(job, now)
	var found *Incident
	peers := 0
	for _, inc := range h.open {
		if inc.cause.admits(c) && (found == nil || !inc.updated.Before(found.updated)) {
			found = inc
		}
		if inc.cause.key == c.key {
			peers++
		}
	}
	if found != nil {
		known := &found.cause
		known.key, known.site, known.peer = cmp.Or(known.key, c.key), cmp.Or(known.site, c.site), cmp.Or(known.peer, c.peer)
		return found
	}
	if peers >= maxPeers {
		c.peer = manyPeers
	}
	inc := &Incident{
		tracker: t, history: h, id: strings.ToLower(rand.Text()[:12]), cause: c,
		since: now, updated: now, wakeAt: now, folding: folding{told: map[topic]bool{}},
	}
	inc.planReminder(now)
	h.open = append(h.open, inc)
	heap.Push(&t.wakes, inc)
	return inc
}

func (t *Tracker) historyOf(job string, now time.Time) *history {
	if h := t.jobs[job]; h != nil {
		return h
	}
	if t.jobs == nil {
		t.jobs = map[string]*history{}
	}
	if now.Sub(t.sweptAt) > time.Minute {
		t.sweptAt = now
		for name, h := range t.jobs {
			if h.isStale(now) {
				delete(t.jobs, name)
			}
		}
	}
	t.jobs[job] = &history{job: job, transient: len(t.jobs) >= maxJobs}
	return t.jobs[job]
}

// Advance sends the alerts that are due. It returns when it must next be called, or the zero time.
func (t *Tracker) Advance(now time.Time) time.Time {
	for len(t.wakes) > 0 && !t.wakes[0].wakeAt.After(now) {
		t.wakes[0].advance(now)
	}
	if len(t.wakes) == 0 {
		return time.Time{}
	}
	return t.wakes[0].wakeAt
}

// Flush sends what is being folded, as a process must before it exits. A job that has only to stay
// well gets its all-clear. Other incidents stay open.
func (t *Tracker) Flush(now time.Time) {
	for _, inc := range slices.Clone(t.wakes) {
		if h := inc.history; h.succeeded && h.relapseGap == 0 {
			inc.release(t.wellAgain())
			inc.advance(now)
		} else if inc.hold == mayRecur {
			inc.release("its runs were late, but succeeded")
			inc.advance(now)
		}
		inc.reportTotals(now, 0)
		inc.send(now, false)
	}
}

// Of returns a job's open incidents, oldest first. The slice is the tracker's own.
func (t *Tracker) Of(job string) []*Incident {
	if h := t.jobs[job]; h != nil {
		return h.open
	}
	return nil
}

// Status describes the open incidents, in no order.
func (t *Tracker) Status() []report.IncidentStatus {
	all := make([]report.IncidentStatus, len(t.wakes))
	for i, inc := range t.wakes {
		all[i] = inc.Status()
	}
	return all
}

func (t *Tracker) close(inc *Incident) {
	h := inc.history
	heap.Remove(&t.wakes, inc.index)
	if h.open = slices.DeleteFunc(h.open, func(other *Incident) bool { return other == inc }); len(h.open) == 0 && h.transient {
		delete(t.jobs, h.job)
	}
}

type wakeQueue []*Incident

func (q wakeQueue) Len() int           { return len(q) }
func (q wakeQueue) Less(i, j int) bool { return q[i].wakeAt.Before(q[j].wakeAt) }

func (q wakeQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *wakeQueue) Push(x any) {
	x.(*Incident).index = len(*q)
	*q = append(*q, x.(*Incident))
}

func (q *wakeQueue) Pop() any {
	inc := (*q)[len(*q)-1]
	*q, inc.index = slices.Delete(*q, len(*q)-1, len(*q)), -1
	return inc
}
