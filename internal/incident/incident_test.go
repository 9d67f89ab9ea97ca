package incident_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/incident"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A driver is a tracker with a clock of its own.
type driver struct {
	incident.Tracker
	now    time.Time
	events []report.Event
}

var start = time.Date(2026, 3, 14, 12, 0, 0, 0, time.UTC)

func newDriver() *driver {
	d := &driver{now: start}
	d.Post = func(e report.Event) { d.events = append(d.events, e) }
	return d
}

func (d *driver) pass(length time.Duration) {
	until := d.now.Add(length)
	for next := d.Advance(d.now); !next.IsZero() && !next.After(until); next = d.Advance(d.now) {
		d.now = next
	}
	d.now = until
}

// runs describes a job that had been well for a while when the driver started.
type runs struct {
	scheduled bool
	wellFor   time.Duration
}

func (r runs) Successes(string) (from, last time.Time) { return start.Add(-r.wellFor), start }
func (r runs) DueWithin(string, time.Duration) bool    { return false }
func (r runs) Scheduled(string) bool                   { return r.scheduled }

func waitAt(site, peer string) *diagnose.Finding {
	return &diagnose.Finding{Kind: diagnose.NetRead, Count: 1, Site: stackdump.Frame{Func: site}, Peer: peer, Summary: site + " waits"}
}

func (d *driver) event(what report.EventType, f *diagnose.Finding) report.Event {
	return report.Event{Type: what, Time: d.now, Count: 1, Elapsed: time.Second, Finding: f, Summary: string(what)}
}

func (d *driver) hang(f *diagnose.Finding) *incident.Incident {
	inc := d.Hang("job", f, d.now)
	inc.Join(d.event(report.Overrun, f))
	d.pass(0)
	return inc
}

func (d *driver) cancelledRun() {
	f := waitAt("main.load", "db:1")
	d.hang(f).Leave(d.event(report.Ended, f), true)
	d.pass(0)
}

// totals returns the incidents, their all-clears, and the runs that events of a type count.
func (d *driver) totals(what report.EventType) (incidents, allClears, runs int) {
	ids := map[string]bool{}
	for _, e := range d.events {
		ids[e.Incident] = true
		if (e.Type == report.Ended || e.Type == report.Resumed) && e.Remaining == 0 {
			allClears++
		}
		if e.Type == what && !e.Reminder {
			runs += e.Count
		}
	}
	return len(ids), allClears, runs
}

func (d *driver) want(t *testing.T, what report.EventType, incidents, allClears, runs int) {
	t.Helper()
	if i, a, r := d.totals(what); i != incidents || a != allClears || r != runs {
		t.Errorf("%d incidents, %d all-clears and %d runs %s, want %d, %d and %d", i, a, r, what, incidents, allClears, runs)
	}
}

func TestAnHourOfCancelledRunsIsOneIncident(t *testing.T) {
	for _, gap := range []time.Duration{20 * time.Millisecond, time.Second, 10 * time.Minute} {
		d, runs := newDriver(), int(time.Hour/gap)
		for range runs {
			d.cancelledRun()
			d.pass(gap)
		}
		if _, allClears, _ := d.totals(""); allClears > 0 {
			t.Errorf("every %v: an all-clear during the outage", gap)
		}
		d.Succeeded("job", d.now)
		d.pass(5 * time.Second)
		d.want(t, report.Overrun, 1, 1, runs)
		d.want(t, report.Ended, 1, 1, runs)
		if last := d.events[len(d.events)-1]; len(d.events) > 20 || last.Type != report.Resumed || last.Count != runs {
			t.Errorf("every %v: %d entries, ending with %v", gap, len(d.events), last)
		}
	}
}

func TestAnOutageOfSomeRunsIsOneIncident(t *testing.T) {
	for _, share := range []float64{0.9, 0.5, 0.1, 0.02} {
		for seed := range uint64(10) {
			d, rng := newDriver(), rand.New(rand.NewPCG(seed, 0))
			d.Runs = runs{wellFor: time.Hour}
			for range 3600 {
				if rng.Float64() < share {
					d.cancelledRun()
				} else {
					d.Succeeded("job", d.now)
				}
				d.pass(time.Second)
			}
			d.Succeeded("job", d.now)
			d.pass(15 * time.Minute)
			if incidents, allClears, _ := d.totals(""); incidents != 1 || allClears != 1 {
				t.Errorf("share %v, seed %d: %d incidents and %d all-clears", share, seed, incidents, allClears)
			}
		}
	}
}

func TestSilenceEndsAnIncidentUnlessTheJobIsScheduled(t *testing.T) {
	for scheduled, allClears := range map[bool]int{false: 1, true: 0} {
		d := newDriver()
		d.Runs = runs{scheduled: scheduled}
		d.cancelledRun()
		d.pass(10 * time.Minute)
		d.want(t, report.Ended, 1, 0, 1)
		d.pass(24 * time.Hour)
		d.want(t, report.Ended, 1, allClears, 1)
	}
}

func TestWaitsAndPeersAreKeptApart(t *testing.T) {
	d := newDriver()
	undiagnosed := d.hang(nil)
	first := d.hang(waitAt("main.load", "db:1"))
	if first != undiagnosed || d.hang(waitAt("main.load", "")) != first || d.hang(nil) != first {
		t.Error("runs of which less is known have an incident of their own")
	}
	if d.hang(waitAt("main.save", "db:1")) == first || d.hang(waitAt("main.load", "db:2")) == first {
		t.Error("another site or another peer shares the incident")
	}
	for i := range 1000 {
		d.hang(waitAt("main.load", fmt.Sprint("host:", i)))
	}
	d.Flush(d.now)
	d.want(t, report.Overrun, 7, 0, 1006)
}

func TestOnlyTheLastEndIsTheAllClear(t *testing.T) {
	d, f := newDriver(), waitAt("main.load", "db:1")
	inc := d.hang(f)
	d.hang(f)
	for _, outcome := range []report.Outcome{report.Errored, report.OK} {
		e := d.event(report.Ended, f)
		e.Outcome = outcome
		inc.Leave(e, false)
	}
	d.pass(0)
	d.want(t, report.Ended, 1, 1, 2)
	if last := d.events[len(d.events)-1]; last.Remaining != 0 || inc.Open() {
		t.Errorf("the last event is %v", last)
	}
}

func TestRemindersBackOffAndGoOutAtOnce(t *testing.T) {
	d, f := newDriver(), waitAt("main.load", "db:1")
	d.Remind = func(inc *incident.Incident) {
		e := d.event(report.Overrun, f)
		e.Reminder = true
		inc.Report(e)
	}
	d.hang(f)
	d.pass(50 * time.Minute)
	var minutes []int
	for _, e := range d.events {
		minutes = append(minutes, e.Time.Minute())
	}
	if !slices.Equal(minutes, []int{0, 1, 3, 7, 15, 30, 45}) {
		t.Errorf("alerts at minutes %v", minutes)
	}
}

func TestANewErrorIsLoggedAtOnceAndTheStatusHasNone(t *testing.T) {
	d := newDriver()
	for i := range 100 {
		e := d.event(report.Failed, nil)
		if e.Error = fmt.Sprint("refused from port ", i); i == 99 {
			e.Error = "disk full"
		}
		d.Failure("job", nil, d.now).Fail(e)
		d.pass(0)
	}
	d.want(t, report.Failed, 1, 0, 100)
	if len(d.events) != 3 || d.events[2].Summary != "failed: disk full" || strings.Contains(fmt.Sprint(d.Status()), "disk") {
		t.Errorf("events %v, status %v", d.events, d.Status())
	}
}

func TestRunsWithNoDiagnosisEndNoneOfAJobsHangs(t *testing.T) {
	d := newDriver()
	for _, f := range append([]*diagnose.Finding{waitAt("main.load", "db:1"), waitAt("main.save", "db:2")}, make([]*diagnose.Finding, 60)...) {
		d.hang(f).Leave(d.event(report.Ended, f), true)
		d.Succeeded("job", d.now)
		d.pass(time.Second)
	}
	if open := len(d.Of("job")); open != 2 {
		t.Errorf("%d incidents are open during the outage, want 2", open)
	}
	d.pass(time.Minute)
	if open := len(d.Of("job")); open != 0 {
		t.Errorf("%d incidents are open after it", open)
	}
}
