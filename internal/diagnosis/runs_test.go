package diagnosis_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestRunsInAProfile(t *testing.T) {
	type entry struct {
		site, slot string
		depth      int // of runs
		cut        bool
	}
	nested := []diagnosis.Run{{ID: 2, Job: "job", Slot: "2"}}
	for _, c := range []struct {
		name    string
		entries []entry
		nested  []diagnosis.Run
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
		{name: "nested twice", entries: []entry{{"own", "3", 3, false}}, nested: []diagnosis.Run{{Job: "job", Slot: "2", Nested: []diagnosis.Run{{Job: "job", Slot: "3"}}}}, want: "own"},
	} {
		d := newDump(stackdump.Profile)
		for _, e := range c.entries {
			g := d.add("", under(under(receive, "main."+e.site), strings.Fields(strings.Repeat(inRun+" ", e.depth))...)...)
			g.Labels, g.Stack.Elided = slotLabels(e.slot), e.cut
		}
		got := ""
		if f := diagnosis.Runs(d.Dump, []diagnosis.Run{{ID: 1, Job: "job", Slot: "1", Nested: c.nested}})[0].Finding; f != nil {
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
	got := diagnosis.Runs(d.Dump, []diagnosis.Run{{ID: 1, Job: "job", Slot: "1"}, {ID: 2, Job: "outer", Overdue: true}, {ID: 3, Job: "inner"}, {Goroutine: 1}, {ID: 4, Job: "job", Slot: "4"}})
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
	d, runs := newDump(stackdump.Profile), make([]diagnosis.Run, n)
	stacks := []*stackdump.Stack{d.add("", under(httpRequest, "main.even", inRun)...).Stack, d.add("", under(receive, "main.odd", inRun)...).Stack}
	for i := range runs {
		runs[i] = diagnosis.Run{ID: uint64(i + 1), Job: "job", Slot: strconv.Itoa(i), Overdue: true}
		d.Goroutines = append(d.Goroutines, stackdump.Goroutine{Count: 1, Stack: stacks[i%2], Labels: slotLabels(runs[i].Slot)})
	}
	got := diagnosis.Runs(d.Dump, runs)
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
		d.add("sync.WaitGroup.Wait", "sync.(*WaitGroup).Wait", "main.gather", inRun+" 1").Facts = &stackdump.Facts{
			Awaits: []stackdump.Object{{Kind: stackdump.WaitGroup, Addr: 0x500, Len: 1}},
		}
		child := d.add("IO wait", under(socketRead, "main.part", "main.gather.func1", "created by sync.(*WaitGroup).Go")...)
		child.Parent, child.Facts = 1, &stackdump.Facts{Reaches: []stackdump.Reference{{Addr: 0x500, Use: stackdump.Releases}}}
		d.connect(1, "db:1", silent, silent).Poll = 0x1000
		if got := diagnosis.Runs(d.Dump, []diagnosis.Run{{ID: 1, Elapsed: time.Minute}})[0]; len(got.Owned) != owned {
			t.Errorf("silent for %v: %+v", silent, got)
		}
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
		f := diagnosis.Runs(d.Dump, []diagnosis.Run{{Job: "job", Slot: "1"}})[0].Finding
		if doubts := strings.Contains(strings.Join(f.Evidence, " "), "another phase"); f.Kind != want || doubts != (writers == 1) {
			t.Errorf("with %d uploads: %s", writers, list([]diagnose.Finding{*f}))
		}
	}
}

func TestLabelsThatARunLeftBehindHideNoHang(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("sleep", "time.Sleep", "main.job", inRun+" 2").Labels = slotLabels("1")
	left := d.add("select", under(httpRequest, "main.notify", "created by main.job")...)
	left.Labels, left.Parent, left.Wait = slotLabels("1"), 1, 10*time.Minute
	in := samples(time.Minute, d)
	in.Runs = []diagnosis.Run{{ID: 2, Job: "job", Slot: "1", Elapsed: time.Hour}}
	if f := diagnosis.Process(in).Findings[0]; f.Verdict != diagnose.Stuck || f.Site.Func != "main.notify" {
		t.Error(list([]diagnose.Finding{f}))
	}
}

func TestAHoldersJobIsThatOfItsRunWhateverItsLabels(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("sync.Mutex.Lock", "sync.(*Mutex).Lock", "main.post", inRun+" 1").Facts = &stackdump.Facts{
		Awaits: []stackdump.Object{{Kind: stackdump.Mutex, Addr: 0x500, Locked: true}},
	}
	holder := d.add("sleep", "time.Sleep", "main.close", inRun+" 2")
	holder.Labels, holder.Facts = map[string]string{diagnosis.JobLabel: "a library's"}, &stackdump.Facts{Holds: []stackdump.HeldLock{{Addr: 0x500}}}
	got := diagnosis.Runs(d.Dump, []diagnosis.Run{{ID: 1, Job: "post"}, {ID: 2, Job: "close-books", Bystander: true}})
	if f := got[0].Finding; f.Root.Job != "close-books" || !strings.HasPrefix(f.Chain[0].Summary, `job "close-books"`) || got[1].Finding != nil {
		t.Errorf("%+v", f.Chain)
	}
}

func TestWhatOthersDependOnIsNotOwned(t *testing.T) {
	writing := []string{"internal/poll.runtime_pollWait runtime/netpoll.go 0x1000", "internal/poll.(*FD).Write", "net.(*conn).Write"}
	const ssh, loop = "golang.org/x/crypto/ssh.", "net/http.(*persistConn).writeLoop 0x700"
	upload := []string{"net/http.(*persistConn).roundTrip 0x700", "main.upload", inRun + " 1"}
	reader := under(socketRead, "net/http.(*persistConn).readLoop 0x700")
	for name, c := range map[string]struct {
		run    []string
		others [][]string
		why    string
	}{
		"an upload":           {upload, [][]string{under(writing, loop), reader}, ""},
		"through a wrapper":   {upload, [][]string{under(writing, "main.(*counted).Write", loop), reader}, ""},
		"through SSH":         {upload, [][]string{under(writing, ssh+"(*channel).Write", loop)}, "tunnel"},
		"through an own mux":  {upload, [][]string{under(writing, "main.(*stream).Write", loop)}, "tunnel"},
		"beside a mux's read": {upload, [][]string{under(writing, "main.(*stream).Write", loop), under(socketRead, "main.(*mux).read")}, "same connection"},
		"a singleflight":      {under(socketRead, "main.load", "golang.org/x/sync/singleflight.(*Group).doCall", "main.job", inRun+" 1"), nil, "singleflight"},
		"a run inside a Once": {under(socketRead, "main.load", inRun+" 1", "sync.(*Once).doSlow", "main.main"), nil, ""},
		"a call with a follower": {
			under(socketRead, "main.load", "main.fetch", "main.cached a/main.go:9", inRun+" 1"), [][]string{under(receive, "main.cached", inRun+" 2")}, "result of the same call",
		},
		"a client with a queue": {
			under(socketRead, "main.(*client).read 0x900", inRun+" 1"), [][]string{{"sync.(*Mutex).Lock", "main.(*client).send 0x900"}}, "its turn",
		},
		"a client with an idle loop": {
			under(socketRead, "main.(*client).read 0x900", inRun+" 1"), [][]string{under(receive, "main.(*client).loop 0x900")}, "",
		},
		"another client's queue": {
			under(socketRead, "main.(*client).read 0x900", inRun+" 1"), [][]string{{"sync.(*Mutex).Lock", "main.(*client).send 0xa00"}}, "",
		},
	} {
		d := newDump(stackdump.Traceback)
		d.add(map[bool]string{true: "select"}[c.run[0] == upload[0]], c.run...)
		for _, stack := range c.others {
			d.add("", stack...)
		}
		d.connect(1, "db:1", 0, 0).Poll = 0x1000
		got := diagnosis.Runs(d.Dump, []diagnosis.Run{{ID: 1, Abort: true}})[0]
		if len(got.Owned) > 0 != (c.why == "") || !strings.Contains(got.NotOwned, c.why) {
			t.Errorf("%s: owns %d (%s)", name, len(got.Owned), got.NotOwned)
		}
	}
}
