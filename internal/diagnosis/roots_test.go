package diagnosis_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestInferredRoots(t *testing.T) {
	locking := func(address string, outer ...string) []string {
		return under([]string{"internal/sync.(*Mutex).lockSlow " + address, "sync.(*Mutex).Lock"}, outer...)
	}
	const blank, several = "do not say who holds", "Several goroutines"
	for _, c := range []struct {
		name                   string
		stacks                 [][]string
		root, evidence, likely string
	}{
		{
			name: "the very object", stacks: [][]string{locking("0x508", "main.(*s).site"), under(socketRead, "main.(*s).holder 0x500", "main.job"), under(httpRequest, "main.(*s).other 0x900")},
			root: "main.(*s).holder", evidence: "very object", likely: "db:1",
		},
		{
			name: "two methods of the very object", evidence: several,
			stacks: [][]string{locking("0x500", "main.(*s).site"), under(socketRead, "main.(*s).holder 0x500", "main.job"), under(httpRequest, "main.(*s).unlocked 0x500")},
		},
		{
			name: "further on in the function", stacks: [][]string{locking("0x500", "main.site a/main.go:3"), under(socketRead, "main.query", "main.site a/main.go:5")},
			root: "main.query", evidence: "further on", likely: "db:1",
		},
		{
			name: "further on, in another object", evidence: blank,
			stacks: [][]string{locking("0x500", "main.(*s).site a/main.go:3 0x500"), under(socketRead, "main.query", "main.(*s).site a/main.go:5 0x900")},
		},
		{
			name: "further on, beside another method", evidence: several,
			stacks: [][]string{locking("0", "main.(*s).site a/main.go:3"), under(socketRead, "main.query", "main.(*s).site a/main.go:5"), under(httpRequest, "main.(*s).refresh")},
		},
		{name: "only the same file", stacks: [][]string{locking("0x500", "main.site"), under(socketRead, "main.holder", "main.job")}, evidence: blank},
		{name: "only the same type", stacks: [][]string{locking("0x508", "main.(*s).site"), under(httpRequest, "main.(*s).refresh", "main.job")}, evidence: blank},
		{name: "perhaps the object before", stacks: [][]string{locking("0x520", "main.(*s).site"), under(httpRequest, "main.(*s).holder 0x500")}, evidence: blank},
		{name: "an idle loop of the same object", stacks: [][]string{locking("0x508", "main.(*s).site"), under(receive, "main.(*s).loop 0x500")}, evidence: blank},
		{name: "a stream of the same object", stacks: [][]string{locking("0x508", "main.(*s).site"), under(socketRead, "main.(*s).subscribe 0x500", "main.run")}, evidence: blank},
		{name: "another victim", stacks: [][]string{locking("0x500", "main.site"), locking("0x500", "main.victim")}, evidence: blank},
		{name: "two adjacent locks", stacks: [][]string{locking("0x500", "main.site"), locking("0x508", "main.other")}, root: "main.other", evidence: "looks like a deadlock"},
		{name: "two distant locks", stacks: [][]string{locking("0x500", "main.site"), locking("0x900", "main.other")}, evidence: blank},
		{name: "two adjacent locks that a request may hold", stacks: [][]string{locking("0x500", "main.site"), locking("0x508", "main.other"), under(httpRequest, "main.load")}, evidence: blank},
		{
			name: "a read lock taken twice", stacks: [][]string{
				{"sync.(*RWMutex).RLock 0x500", "main.(*s).site", "main.(*s).outer"}, {"sync.(*RWMutex).Lock 0x500", "main.(*s).set"}, under(httpRequest, "main.unrelated"),
			},
			root: "main.(*s).set", evidence: "deadlock",
		},
		{name: "a full queue and a method of its type", stacks: [][]string{{"runtime.chansend1", "main.(*s).site"}, under(socketRead, "main.handle", "main.(*s).work")}},
		{
			name: "a closure of the waiter, in a dump with no parents", stacks: [][]string{{"sync.(*WaitGroup).Wait", "main.site"}, under(socketRead, "main.site.func1")},
			root: "main.site.func1", likely: "db:1",
		},
		{
			name: "two closures of the waiter", evidence: several,
			stacks: [][]string{under(receive, "main.site"), under(socketRead, "main.site.func1"), under(httpRequest, "main.site.func2")},
		},
		{name: "a sibling", stacks: [][]string{under(receive, "main.pool.func1.site"), under(socketRead, "main.pool.func2")}},
	} {
		d := newDump(stackdump.Traceback)
		for _, stack := range c.stacks {
			d.add("", stack...)
		}
		d.connect(1, "db:1", 0, 0).Poll = 0x1000
		f := *diagnosis.Runs(d.Dump, []diagnosis.Run{{Goroutine: 1}})[0].Finding
		root := diagnose.Root{Inferred: true}
		if f.Root != nil {
			root = *f.Root
		}
		if root.Site.Func != c.root || !root.Inferred || f.Peer != "" || f.NeverEnds || f.LikelyPeer != c.likely || !strings.Contains(strings.Join(f.Evidence, " "), c.evidence) {
			t.Errorf("%s: %s", c.name, list([]diagnose.Finding{f}))
		}
		if got := diagnosis.Runs(d.Dump, []diagnosis.Run{{Goroutine: 1}})[0]; len(got.Owned) > 0 {
			t.Errorf("%s: an inferred root's connection may be reset", c.name)
		}
	}
}

func TestAGroupDoesNotWaitForBystanders(t *testing.T) {
	const errgroup = "golang.org/x/sync/errgroup.(*Group)"
	for name, c := range map[string]struct{ waiter, bystander []string }{
		"a request outside the errgroup":     {[]string{errgroup + ".Wait", "main.main"}, under(httpRequest, "main.load", "created by main.main")},
		"a request beside a library's group": {[]string{"github.com/a/pool.(*Pool).Wait", "main.main"}, under(httpRequest, "main.main.func1", "created by main.main")},
		"an idle loop of another package":    {[]string{"main.main"}, under(receive, "example.com/app/stats.loop", "created by example.com/app/stats.Start")},
	} {
		d := newDump(stackdump.Traceback)
		d.add("sync.WaitGroup.Wait", under([]string{"sync.(*WaitGroup).Wait"}, c.waiter...)...).Wait = time.Hour
		g := d.add("", c.bystander...)
		g.Parent, g.Wait = 1, time.Hour
		findings := process(d.Dump).Findings
		f := findings[slices.IndexFunc(findings, func(f diagnose.Finding) bool { return f.Kind == diagnose.WaitGroup })]
		if f.Root != nil || f.Verdict != diagnose.Waiting {
			t.Errorf("%s: %s", name, list(findings))
		}
	}
}

func TestAStackAloneNamesNoChildThatMayBeABystander(t *testing.T) {
	answering, fromHelper := under(socketRead, "main.site.func1", "created by main.site"), under(httpRequest, "main.async.func1", "created by main.async")
	for name, c := range map[string]struct {
		children [][]string
		root     string
	}{
		"its one closure":                     {[][]string{answering, under(receive, "main.site.func2", "created by main.site")}, "main.site.func1"},
		"another closure":                     {children: [][]string{answering, under(httpRequest, "main.site.func2", "created by main.site")}},
		"a child of a call that has returned": {children: [][]string{answering, fromHelper}},
		"a function that was given nothing":   {children: [][]string{under(httpRequest, "main.report", "created by main.site")}},
	} {
		d := newDump(stackdump.Traceback)
		d.add("chan receive", "main.site", inRun+" 1")
		for _, stack := range c.children {
			d.add("", stack...).Parent = 1
		}
		f := diagnosis.Runs(d.Dump, []diagnosis.Run{{ID: 1}})[0].Finding
		if root := cmp.Or(f.Root, &diagnose.Root{}); root.Site.Func != c.root {
			t.Errorf("%s: %s", name, f.Summary)
		}
	}
}

func TestMainMayWaitOnAGroupOnlyToStayAlive(t *testing.T) {
	for counter, missed := range map[int]bool{1: false, 2: true} {
		d := newDump(stackdump.Traceback)
		d.Searched = true
		main := d.add("sync.WaitGroup.Wait", "sync.(*WaitGroup).Wait", "main.main")
		main.Wait, main.Facts = time.Hour, &stackdump.Facts{Awaits: []stackdump.Object{{Kind: stackdump.WaitGroup, Addr: 0x500, Len: counter}}}
		d.add("IO wait", "internal/poll.(*FD).Accept", "net.(*TCPListener).Accept", "net/http.Serve", "main.main.func1", "created by main.main").Parent = 1
		findings := process(d.Dump).Findings
		f := findings[slices.IndexFunc(findings, func(f diagnose.Finding) bool { return f.Kind == diagnose.WaitGroup })]
		if (f.Verdict == diagnose.Stuck) != missed || strings.Contains(f.Cause, "has gone") != missed {
			t.Errorf("a counter of %d, and one child: %s", counter, list(findings))
		}
	}
}

func TestATestServerWaitsForItsHandlers(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.Searched = true
	d.add("sync.WaitGroup.Wait", "sync.(*WaitGroup).Wait", "net/http/httptest.(*Server).Close", "main.main").Facts =
		&stackdump.Facts{Awaits: []stackdump.Object{{Kind: stackdump.WaitGroup, Addr: 0x500, Len: 1}}}
	if f := process(d.Dump).Findings[0]; !strings.Contains(f.What, "handlers") || strings.Contains(f.Cause, "has gone") {
		t.Error(f.Summary)
	}
}

func TestAStreamsPublisherHasNotGone(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.Searched = true
	d.add("select", "main.events", "net/http.HandlerFunc.ServeHTTP", "net/http.serverHandler.ServeHTTP", "net/http.(*conn).serve").Facts =
		&stackdump.Facts{Awaits: []stackdump.Object{{Kind: stackdump.Channel, Addr: 0x500}, {Kind: stackdump.Channel, Addr: 0x600, ContextDone: true}}}
	if f := process(d.Dump).Findings[0]; f.Cause != "" {
		t.Error(f.Summary)
	}
}

func TestAnErrgroupMissesNoDone(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.Searched = true
	d.add("", "sync.(*WaitGroup).Wait", "golang.org/x/sync/errgroup.(*Group).Wait", "main.site", "main.main").Facts =
		&stackdump.Facts{Awaits: []stackdump.Object{{Kind: stackdump.WaitGroup, Addr: 0x500, Len: 1}}}
	if f := process(d.Dump).Findings[0]; strings.Contains(f.Cause, "has gone") {
		t.Error(f.Summary)
	}
}
