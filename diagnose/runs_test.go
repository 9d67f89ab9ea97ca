package diagnose_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestRunsInAProfile(t *testing.T) {
	type entry struct {
		site, slot string
		depth      int // of runs
		cut        bool
	}
	nested := []diagnose.Run{{ID: 2, Job: "job", Slot: "2"}}
	for _, c := range []struct {
		name    string
		entries []entry
		nested  []diagnose.Run
		want    string
	}{
		{name: "by slot", entries: []entry{{"other", "9", 1, false}, {"own", "1", 1, false}}, want: "own"},
		{name: "a child has its labels", entries: []entry{{"child", "1", 0, false}, {"own", "1", 1, false}}, want: "own"},
		{name: "only a child is left", entries: []entry{{"child", "1", 0, false}}},
		{name: "cut short", entries: []entry{{"child", "1", 0, false}, {"own", "1", 0, true}}, want: "own"},
		{name: "a child is cut short", entries: []entry{{"child", "1", 0, true}, {"own", "1", 1, false}}, want: "own"},
		{name: "both are cut short", entries: []entry{{"child", "1", 0, true}, {"own", "1", 0, true}}},
		{name: "another run carries its labels", entries: []entry{{"other", "1", 1, false}, {"own", "1", 1, false}, {"third", "1", 1, false}}},
		{name: "hidden by a nested run", entries: []entry{{"child", "1", 0, false}, {"own", "2", 2, false}}, nested: nested, want: "own"},
		{name: "nested on a child", entries: []entry{{"child", "2", 1, false}, {"own", "1", 1, false}}, nested: nested, want: "own"},
		{name: "nested on a child, own labels lost", entries: []entry{{"child", "2", 1, false}}, nested: nested},
		{name: "nested twice", entries: []entry{{"own", "3", 3, false}}, nested: []diagnose.Run{{Job: "job", Slot: "2", Nested: []diagnose.Run{{Job: "job", Slot: "3"}}}}, want: "own"},
	} {
		d := newDump(stackdump.Profile)
		for _, e := range c.entries {
			g := d.add("", under(under(receive, "main."+e.site), strings.Fields(strings.Repeat(inRun+" ", e.depth))...)...)
			g.Labels, g.Stack.Elided = slotLabels(e.slot), e.cut
		}
		got := ""
		if f := diagnose.Runs(d.Dump, []diagnose.Run{{ID: 1, Job: "job", Slot: "1", Nested: c.nested}})[0].Finding; f != nil {
			got = strings.TrimPrefix(f.Site.Func, "main.")
		}
		if got != c.want {
			t.Errorf("%s: found %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRunsInATraceback(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("select", "main.successor", inRun+" 5").Labels = slotLabels("1")
	d.add("select", "main.inner", inRun+" 3", "main.outer", inRun+" 2")
	deep := d.add("IO wait", under(socketRead, "main.deep")...)
	deep.Labels, deep.Stack.Elided = slotLabels("4"), true
	d.connect(1, "db:1", 0, 0).Poll = 0x1000
	got := diagnose.Runs(d.Dump, []diagnose.Run{{ID: 1, Job: "job", Slot: "1"}, {ID: 2, Job: "outer", Overdue: true}, {ID: 3, Job: "inner"}, {Goroutine: 1}, {ID: 4, Job: "job", Slot: "4"}})
	if got[0].Finding != nil {
		t.Errorf("a run that has ended got its successor's stack: %s", got[0].Finding.Summary)
	}
	if outer, inner := got[1].Finding, got[2].Finding; outer.Site.Func != "main.inner" || outer.Job != "outer" || outer.Verdict != diagnose.Stuck || inner.Job != "inner" || inner.Verdict != diagnose.Waiting {
		t.Errorf("nested runs: %s", list([]diagnose.Finding{*outer, *inner}))
	}
	if got[3].Finding.Site.Func != "main.successor" {
		t.Errorf("by goroutine: %s", got[3].Finding.Summary)
	}
	if got[4].Finding.Peer != "db:1" || len(got[4].Owned) > 0 {
		t.Errorf("labels give a diagnosis but prove no ownership: %+v", got[4])
	}
}

func TestManyRunsShareFindings(t *testing.T) {
	const n = 100_000
	d, runs := newDump(stackdump.Profile), make([]diagnose.Run, n)
	stacks := []*stackdump.Stack{d.add("", under(httpRequest, "main.even", inRun)...).Stack, d.add("", under(receive, "main.odd", inRun)...).Stack}
	for i := range runs {
		runs[i] = diagnose.Run{ID: uint64(i + 1), Job: "job", Slot: strconv.Itoa(i), Overdue: true}
		d.Goroutines = append(d.Goroutines, stackdump.Goroutine{Count: 1, Stack: stacks[i%2], Labels: slotLabels(runs[i].Slot)})
	}
	got := diagnose.Runs(d.Dump, runs)
	if got[0].Finding.Site.Func != "main.even" || got[0].Finding.Kind != diagnose.NetRead || got[1].Finding.Site.Func != "main.odd" {
		t.Fatal(list([]diagnose.Finding{*got[0].Finding, *got[1].Finding}))
	}
	for i := range got {
		if got[i].Finding != got[i%2].Finding {
			t.Fatalf("run %d has a finding of its own", i)
		}
	}
	if !strings.Contains(got[0].NotOwned, "PauseBudget") {
		t.Errorf("it does not say what to change: %s", got[0].NotOwned)
	}
}

func TestAChildOfAnEarlierRunIsNotOwned(t *testing.T) {
	for silent, owned := range map[time.Duration]int{time.Second: 1, time.Hour: 0} {
		d := newDump(stackdump.Traceback)
		d.add("sync.WaitGroup.Wait", "sync.(*WaitGroup).Wait", "main.gather", inRun+" 1")
		d.add("IO wait", under(socketRead, "main.part", "created by main.gather")...).Parent = 1
		d.connect(1, "db:1", silent, silent).Poll = 0x1000
		if got := diagnose.Runs(d.Dump, []diagnose.Run{{ID: 1, Elapsed: time.Minute}})[0]; len(got.Owned) != owned {
			t.Errorf("silent for %v: %+v", silent, got)
		}
	}
}

func TestLikelyPeer(t *testing.T) {
	const age = 30 * time.Second
	awaiting := func(d *builder, n int, peer string) { d.connect(n, peer, age, time.Hour) }
	for _, c := range []struct {
		name    string
		runs    int
		sockets func(*builder)
		want    string
	}{
		{"one among idle and busy connections", 1, func(d *builder) {
			awaiting(d, 1, "slow:1")
			d.connect(20, "idle:1", 2*time.Second, time.Second)
			d.connect(5, "busy:1", time.Millisecond, time.Second)
			d.connect(1, "older:1", time.Hour, 2*time.Hour)
		}, "slow:1"},
		{"two that fit", 1, func(d *builder) { awaiting(d, 1, "a:1"); awaiting(d, 1, "b:1") }, ""},
		{"another waiter explains it", 1, func(d *builder) {
			awaiting(d, 1, "theirs:1")
			d.connect(1, "ours:1", age, age)
			d.add("", under(httpRequest, "main.other")...)
		}, ""},
		{"a pile", 1000, func(d *builder) {
			awaiting(d, 1000, "slow:1")
			awaiting(d, 3, "logs:1")
			d.connect(1000, "idle:1", 2*time.Second, time.Second)
		}, "slow:1"},
		{"two piles", 1000, func(d *builder) {
			awaiting(d, 1000, "slow:1")
			awaiting(d, 300, "other:1")
			d.add("", under(httpRequest, "main.other")...).Count = 300
		}, "slow:1"},
		{"two piles of a size", 1000, func(d *builder) {
			awaiting(d, 1000, "slow:1")
			awaiting(d, 950, "other:1")
			d.add("", under(httpRequest, "main.other")...).Count = 950
		}, ""},
		{"one pile on two peers", 1000, func(d *builder) { awaiting(d, 900, "a:1"); awaiting(d, 100, "b:1") }, ""},
		{"all are older than the run", 1, func(d *builder) { d.connect(1, "older:1", time.Hour, 2*time.Hour) }, ""},
	} {
		d, runs := newDump(stackdump.Profile), make([]diagnose.Run, c.runs)
		for i := range runs {
			runs[i] = diagnose.Run{Job: "job", Slot: strconv.Itoa(i), Elapsed: age, Overdue: true}
			d.add("", under(httpRequest, "main.load", inRun)...).Labels = slotLabels(runs[i].Slot)
		}
		c.sockets(d)
		if got := diagnose.Runs(d.Dump, runs)[0]; got.Finding.LikelyPeer != c.want || got.Finding.Peer != "" || len(got.Owned) > 0 {
			t.Errorf("%s: want %q, got %s", c.name, c.want, got.Finding.Summary)
		}
	}
}

func TestPeerState(t *testing.T) {
	for want, info := range map[string]stackdump.TCPInfo{
		"nothing received for 4m59s: it is alive and slow": {State: "established", SinceReceived: 299 * time.Second},
		"was alive 4m0s ago":                         {State: "established", SinceAck: 4 * time.Minute},
		"(5 retransmissions): it is unreachable":     {State: "established", Unacked: 1, Retransmits: 5},
		"(4 unanswered probes): it is unreachable":   {State: "established", Probes: 4, WindowClosed: true, Unsent: 9},
		"it is not reading":                          {State: "established", WindowClosed: true, Unsent: 9},
		"has yet to acknowledge":                     {State: "established", Unacked: 1},
		"(3 retransmissions): it is unreachable, or": {State: "syn-sent", Retransmits: 3},
	} {
		d := newDump(stackdump.Traceback)
		d.add("IO wait", under(socketRead, "main.site")...)
		d.Sockets = []stackdump.Socket{{Poll: 0x1000, Network: "tcp", Peer: "db:1", TCP: &info}}
		if f := process(d.Dump).Findings[0]; !strings.Contains(f.PeerState, want) || !strings.Contains(f.Summary, "db:1 "+f.PeerState) {
			t.Errorf("want %q, got %s", want, f.Summary)
		}
	}
}

func TestAFindingNamesOnlyAPeerThatIsEveryones(t *testing.T) {
	d := newDump(stackdump.Traceback)
	for i, peer := range []string{"a:1", "a:1", "b:1"} {
		d.add("IO wait", under(socketRead, "main.site")...).Args[0] = uint64(i + 1)
		d.connect(1, peer, 0, 0).Poll = uint64(i + 1)
	}
	if f := expectFirst(t, samples(0, d), diagnose.Waiting, "2 on a:1, 1 on b:1"); f.Count != 3 || f.Peer+f.LikelyPeer != "" || strings.Contains(f.Summary, "a:1") {
		t.Error(f.Summary)
	}
}

func TestAProfileSaysLessOfAPhaseThatItCannotAssign(t *testing.T) {
	writing := []string{"internal/poll.(*FD).Write", "net.(*conn).Write", "net/http.(*persistConn).writeLoop"}
	for writers, want := range []diagnose.Kind{diagnose.NetRead, diagnose.NetRead, diagnose.NetWrite} {
		d := newDump(stackdump.Profile)
		d.add("", under(httpRequest, "main.send", inRun)...).Labels = slotLabels("1")
		d.add("", under(httpRequest, "main.other", inRun)...).Labels = slotLabels("2")
		for range writers {
			d.add("", writing...).Labels = slotLabels("of the run that dialled")
		}
		f := diagnose.Runs(d.Dump, []diagnose.Run{{Job: "job", Slot: "1"}})[0].Finding
		if doubts := strings.Contains(strings.Join(f.Evidence, " "), "another phase"); f.Kind != want || doubts != (writers == 1) {
			t.Errorf("with %d uploads: %s", writers, list([]diagnose.Finding{*f}))
		}
	}
}
