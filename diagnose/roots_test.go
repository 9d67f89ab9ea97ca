package diagnose_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestInferredRoots(t *testing.T) {
	locking := func(address string, outer ...string) []string {
		return under([]string{"internal/sync.(*Mutex).lockSlow " + address, "sync.(*Mutex).Lock"}, outer...)
	}
	for _, c := range []struct {
		name             string
		stacks           [][]string
		root, evidence   string
		peer, orInferred string
	}{
		{
			name: "a global mutex", stacks: [][]string{locking("0x500", "main.site"), under(socketRead, "main.holder", "main.job")},
			root: "main.holder", evidence: "guess", orInferred: "db:1",
		},
		{
			name: "the very object", stacks: [][]string{locking("0x508", "main.(*s).site"), under(socketRead, "main.(*s).holder 0x500"), under(httpRequest, "main.(*s).other 0x900")},
			root: "main.(*s).holder", peer: "db:1",
		},
		{
			name: "perhaps the object before", stacks: [][]string{locking("0x520", "main.(*s).site"), under(socketRead, "main.(*s).holder 0x500")},
			root: "main.(*s).holder", evidence: "same type", orInferred: "db:1",
		},
		{
			name: "two objects that the dump does not tell apart", stacks: [][]string{
				locking("0x508", "main.(*s).site"), under(socketRead, "main.(*s).refresh", "main.job"), {"runtime.chansend1", "main.(*s).publish"},
			},
			root: "main.(*s).refresh", evidence: "main.(*s).publish (main.go:1), which could hold it instead",
		},
		{
			name: "a cycle that may be the next object's", stacks: [][]string{
				locking("0x548", "main.(*s).site"), locking("0x518", "main.(*s).ab 0x500"), locking("0x520", "main.(*s).ba 0x500"), under(httpRequest, "main.(*s).refresh"),
			},
			evidence: "Several goroutines could hold the lock, such as main.(*s).refresh",
		},
		{
			name: "a cycle of two types, with no addresses", stacks: [][]string{
				locking("0", "main.(*b).site", "main.(*a).one"), locking("0", "main.(*a).other", "main.(*b).two"), under(httpRequest, "main.unrelated"),
			},
			root: "main.(*a).other", evidence: "deadlock",
		},
		{
			name: "an idle loop of the same object", stacks: [][]string{locking("0x508", "main.(*s).site"), under(receive, "main.(*s).loop 0x500")},
			evidence: "without unlocking",
		},
		{
			name: "a subscriber in the same file", stacks: [][]string{locking("0x500", "main.site"), under(socketRead, "main.subscribePrices")},
			evidence: "without unlocking",
		},
		{
			name: "a reader outside the lock's type", stacks: [][]string{locking("0x508", "main.(*s).site"), under(socketRead, "main.read", "main.job")},
			evidence: "without unlocking",
		},
		{
			name: "a cycle of three", stacks: [][]string{locking("0x500", "main.site"), locking("0x508", "main.two"), locking("0x510", "main.three")},
			evidence: "deadlock of several locks",
		},
		{
			name: "a cycle with no addresses", stacks: [][]string{locking("0", "main.site"), locking("0", "main.two")},
			evidence: "main.two (main.go:1) waits for a lock too",
		},
		{
			name: "another victim", stacks: [][]string{locking("0x500", "main.site"), locking("0x500", "main.victim")},
			evidence: "without unlocking",
		},
		{
			name: "two suspects", stacks: [][]string{locking("0x500", "main.site"), under(httpRequest, "main.one"), under(httpRequest, "main.two")},
			evidence: "Several",
		},
		{
			name: "a cycle beside an unrelated request", stacks: [][]string{locking("0x500", "main.site"), locking("0x508", "main.other"), under(httpRequest, "main.unrelated")},
			root: "main.other", evidence: "deadlock: main.site (main.go:1) and main.other",
		},
		{
			name: "a read lock taken twice", stacks: [][]string{
				{"sync.(*RWMutex).RLock 0x500", "main.(*s).site", "main.(*s).outer"}, {"sync.(*RWMutex).Lock 0x500", "main.(*s).set"}, under(httpRequest, "main.unrelated"),
			},
			root: "main.(*s).set", evidence: "deadlock",
		},
		{
			name: "a full queue", stacks: [][]string{{"runtime.chansend1", "main.(*s).site"}, under(socketRead, "main.handle", "main.(*s).work")},
			root: "main.handle", orInferred: "db:1",
		},
		{
			name: "a closure of the waiter, in a dump with no parents", stacks: [][]string{{"sync.(*WaitGroup).Wait", "main.site"}, under(socketRead, "main.site.func1")},
			root: "main.site.func1", orInferred: "db:1",
		},
		{
			name: "a sibling", stacks: [][]string{under(receive, "main.pool.func1.site"), under(socketRead, "main.pool.func2")},
		},
	} {
		d := newDump(stackdump.Traceback)
		for _, stack := range c.stacks {
			d.add("", stack...)
		}
		d.connect(1, "db:1", 0, 0).Poll = 0x1000
		findings := process(d.Dump).Findings
		f := findings[slices.IndexFunc(findings, func(f diagnose.Finding) bool { return strings.HasSuffix(f.Site.Func, ".site") })]
		root := diagnose.Root{Inferred: true}
		if f.Root != nil {
			root = *f.Root
		}
		if root.Site.Func != c.root || !root.Inferred || f.Peer != c.peer || f.LikelyPeer != c.orInferred || !strings.Contains(strings.Join(f.Evidence, " "), c.evidence) {
			t.Errorf("%s: %s", c.name, list([]diagnose.Finding{f}))
		}
		if got := diagnose.Runs(d.Dump, []diagnose.Run{{Goroutine: 1}})[0]; len(got.Owned) > 0 {
			t.Errorf("%s: an inferred root's connection may be reset", c.name)
		}
	}
}

func TestAGroupDoesNotWaitForBystanders(t *testing.T) {
	const errgroup = "golang.org/x/sync/errgroup.(*Group)"
	for name, c := range map[string]struct{ waiter, bystander []string }{
		"a request outside the errgroup":  {[]string{errgroup + ".Wait", "main.main"}, under(httpRequest, "main.load", "created by main.main")},
		"an idle loop of another package": {[]string{"main.main"}, under(receive, "example.com/app/stats.loop", "created by example.com/app/stats.Start")},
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
