package memory

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/scenario"
	"github.com/stuckdump/stuckdump/stackdump"
)

//go:noinline
func idle(release <-chan struct{}) { <-release }

// addBystanders parks goroutines that have nothing to do with the caller's, not even a parent.
func addBystanders(t testing.TB, size int) {
	release := make(chan struct{})
	var started, ended sync.WaitGroup
	started.Add(size)
	startOwn(t, func() { close(release); ended.Wait() }, func() {
		for range size {
			ended.Go(func() { started.Done(); idle(release) })
		}
	})
	started.Wait()
}

func countIn(dump *stackdump.Dump, function string) (inFull, all int) {
	for _, g := range goroutinesIn(dump, function) {
		if all += g.Count; g.ID != 0 {
			inFull++
		}
	}
	return inFull, all
}

// inChild runs a test in a process of its own, since the runtime never forgets how many goroutines it has had.
func inChild(t *testing.T) bool {
	if os.Getenv(childVariable) == "" {
		runTests(t, exec.Command(must(os.Executable())), "^"+t.Name()+"$", "alone")
		return false
	}
	return true
}

// runTests runs some tests of a test binary, as a kind of child.
func runTests(t *testing.T, cmd *exec.Cmd, pattern, kind string) {
	t.Helper()
	cmd.Args = append(cmd.Args, "-test.v", "-soak="+soak.String(), fmt.Sprint("-test.short=", testing.Short()), "-test.run="+pattern)
	cmd.Env = append(os.Environ(), childVariable+"="+kind, "GORACE=atexit_sleep_ms=0")
	if output, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS")) {
		t.Errorf("%v\n%s", err, output)
	} else if *soak > time.Minute {
		t.Logf("%s", output)
	}
}

func TestSelfReadsOnlyRelativesAtFirst(t *testing.T) {
	if !inChild(t) {
		return
	}
	addBystanders(t, 2*smallProcess)
	bystander, _ := startReading(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	conn := must(net.Dial("tcp", listener.Addr().String()))
	// The reader is no descendant, but is on the connection that a grandchild writes to.
	reader := startOwn(t, func() {}, func() { _, _ = conn.Read(make([]byte, 1)) })
	inGroup := func(f func()) {
		var group sync.WaitGroup
		group.Go(f)
		group.Wait()
	}
	run := startOwn(t, func() { conn.Close() }, func() {
		inGroup(func() { inGroup(func() { _, _ = io.Copy(conn, rand.NewChaCha8([32]byte{})) }) })
	})
	var dump *stackdump.Dump
	eventually(t, "the grandchild and the reader block", func() bool {
		dump = readSelf(t, run)
		return len(goroutinesIn(dump, "internal/poll.runtime_pollWait")) >= 2 && len(goroutinesIn(dump, "sync.(*WaitGroup).Wait")) == 2
	})
	if peerOf(dump, goroutineOf(t, dump, reader)) != listener.Addr().String() || !dump.Excerpt || dump.Searched {
		t.Errorf("got %+v", dump)
	}
	if _, all := countIn(dump, here+"idle"); all > 0 {
		t.Errorf("%d bystanders were read", all)
	}

	dump = readSelfFully(t, run)
	goroutineOf(t, dump, bystander)
	if inFull, all := countIn(dump, here+"idle"); inFull > 4*keptAlike || all != 2*smallProcess || dump.Excerpt || !dump.Searched {
		t.Errorf("%d bystanders in full and %d in all; excerpt %v, searched %v", inFull, all, dump.Excerpt, dump.Searched)
	}
}

func TestSelfKeepsFellowWaitersInFull(t *testing.T) {
	if !inChild(t) {
		return
	}
	addBystanders(t, 2*smallProcess)
	shared := make(chan struct{})
	var both []Goroutine
	for _, stop := range []func(){func() {}, func() { close(shared) }} {
		both = append(both, startOwn(t, stop, func() { idle(shared) }))
		waitForState(t, both[len(both)-1], "chan receive")
	}
	dump := readSelfFully(t, both[0])
	first, second := goroutineOf(t, dump, both[0]), goroutineOf(t, dump, both[1])
	if first.Stack != second.Stack {
		t.Errorf("%+v and %+v", first.Stack, second.Stack)
	}
}

// linksOf returns what a goroutine holds, or will use, of all that another awaits.
func linksOf(g, waiter stackdump.Goroutine) (links []string) {
	for _, o := range waiter.Facts.Awaits {
		for _, h := range g.Facts.Holds {
			if h.Addr == o.Addr {
				links = append(links, fmt.Sprintf("%+v", h))
			}
		}
		for _, r := range g.Facts.Reaches {
			if r.Addr == o.Addr && r.Use != stackdump.InReach {
				links = append(links, fmt.Sprintf("%+v", r))
			}
		}
	}
	return links
}

func TestFollowingFindsWhatAFullReadDoes(t *testing.T) {
	program := scenario.Generate(scenario.Options{Seed: 3, Scenes: fewerIfShort(32), Release: layout.Release(runtime.Version())})
	p := must(Open(program.Start(t, program.Build(t, scenario.Build{}))))
	defer p.Close()
	whole := must(p.Read(t.Context()))
	var checked int
	for _, scene := range program.Scenes {
		i := slices.IndexFunc(p.last.entries, func(e *entry) bool { return e.mark.ID == scene.Chain[0].Goroutine })
		stuck := Goroutine{ID: scene.Chain[0].Goroutine, addr: p.last.entries[i].addr}
		s := must(p.reader.begin(p.remote.clock()))
		must(0, s.follow(t.Context(), []Goroutine{stuck}, CausesAndDependents, func(*stackdump.Dump) bool { return true }))
		must(0, s.search(t.Context(), true))
		followed := s.dump()
		if followed.Len() != whole.Len() {
			t.Errorf("%d goroutines, want %d", followed.Len(), whole.Len())
		}
		for i, next := range scene.Chain[1:] {
			waiter, blocker := Goroutine{ID: scene.Chain[i].Goroutine}, Goroutine{ID: next.Goroutine}
			want := linksOf(goroutineOf(t, whole, blocker), goroutineOf(t, whole, waiter))
			if len(want) == 0 {
				break
			}
			if got := linksOf(goroutineOf(t, followed, blocker), goroutineOf(t, followed, waiter)); !slices.Equal(got, want) {
				t.Errorf("link %d of %+v:\n got %q\nwant %q", i, scene.Chain[0], got, want)
			}
			checked++
		}
	}
	if checked < len(program.Scenes)/2 {
		t.Errorf("only %d links were checked", checked)
	}
}

func TestSelfLeavesOutTheManyChildrenOfAnOldGoroutine(t *testing.T) {
	if !inChild(t) {
		return
	}
	var children sync.WaitGroup
	started := make(chan struct{})
	parent := startOwn(t, children.Wait, func() {
		for range 2 * smallProcess {
			children.Go(func() { idle(t.Context().Done()) })
		}
		close(started)
		<-t.Context().Done()
	})
	<-started
	if dump := readSelf(t, parent); len(dump.Goroutines) != 1 {
		t.Errorf("%d goroutines were read", len(dump.Goroutines))
	}
}

func TestSelfDigestsTellStacksAndStatesApart(t *testing.T) {
	release := make(chan struct{})
	var alike []Goroutine
	for _, stop := range []func(){func() {}, func() { close(release) }} {
		alike = append(alike, startOwn(t, stop, func() { idle(release) }))
		waitForState(t, alike[len(alike)-1], "chan receive")
	}
	other, _ := startReading(t)
	digests := must(DigestStacks(t.Context(), append(alike, other, Current())))
	if len(digests) != 3 || digests[alike[0].ID] != digests[alike[1].ID] || digests[alike[0].ID] == digests[other.ID] {
		t.Errorf("got %v for %v and %v", digests, alike, other)
	}
}

func TestSelfCountsEveryGoroutineOnceHoweverItIsLinked(t *testing.T) {
	if !inChild(t) {
		return
	}
	// Too many owe a Done for one pass to keep them all, and each has a child that is like all the bystanders.
	const workers = keptLinked + 100
	release := make(chan struct{})
	var owed, started, children sync.WaitGroup
	started.Add(2 * workers)
	startOwn(t, children.Wait, func() {
		for range workers {
			owed.Go(func() {
				children.Go(func() { started.Done(); idle(release) })
				started.Done()
				idle(release)
			})
		}
	})
	started.Wait()
	waiter := startOwn(t, func() { close(release) }, owed.Wait)
	waitForState(t, waiter, "sync.WaitGroup.Wait")
	eventually(t, "all are counted, and all that owe are linked", func() bool {
		dump, linked := readSelfFully(t, waiter), 0
		for _, g := range dump.Goroutines {
			if g.Facts != nil && len(linksOf(g, goroutineOf(t, dump, waiter))) > 0 {
				linked += g.Count
			}
		}
		_, all := countIn(dump, here+"idle")
		return all == 2*workers && linked == workers
	})
}
