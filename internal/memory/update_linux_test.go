package memory

import (
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

// watchSelf opens this process as if it were another, and reads it once. No full read follows by itself.
func watchSelf(t *testing.T) *Process {
	p := must(Open(os.Getpid()))
	t.Cleanup(p.Close)
	must(p.Read(t.Context()))
	p.readCost = time.Hour
	return p
}

func TestUpdateReadsOnlyWhatHasRun(t *testing.T) {
	blocked, peer := startReading(t)
	step, release := make(chan struct{}), make(chan struct{})
	// It comes back to the same place in the runtime, at the same depth.
	mover := startOwn(t, func() { close(release) }, func() { idle(step); idle(release) })
	timed := startOwn(t, func() {}, func() {
		select {
		case <-t.Context().Done():
		case <-time.After(time.Hour):
		}
	})
	leaver := startOwn(t, func() {}, func() { idle(step) })
	for id, state := range map[Goroutine]string{mover: "chan receive", leaver: "chan receive", timed: "select"} {
		waitForState(t, id, state)
	}
	p := watchSelf(t)
	first, firstRead := must(p.Update(t.Context())), p.last.byAddress[blocked.addr]
	firesIn := goroutineOf(t, first, timed).Facts.Timeout.In

	close(step)
	eventually(t, "one has ended", func() bool { return !leaver.Status().Alive })
	waitForState(t, mover, "chan receive")
	second := must(p.Update(t.Context()))
	if p.last.byAddress[blocked.addr] != firstRead || peerOf(second, goroutineOf(t, second, blocked)) != peer {
		t.Errorf("the blocked goroutine was read again, or lost its socket among %+v", second.Sockets)
	}
	silence := func(d *stackdump.Dump) time.Duration {
		return d.Sockets[slices.IndexFunc(d.Sockets, func(s stackdump.Socket) bool { return s.Peer == peer })].TCP.SinceReceived
	}
	eventually(t, "the silence is longer", func() bool { return silence(must(p.Update(t.Context()))) > silence(first) })
	if slices.ContainsFunc(second.Goroutines, func(g stackdump.Goroutine) bool { return g.ID == leaver.ID }) {
		t.Error("a goroutine that has ended is still there")
	}
	moved, want := goroutineOf(t, second, mover), goroutineOf(t, readSelfFully(t, mover), mover)
	if !reflect.DeepEqual(moved.Stack, want.Stack) || moved.Facts.Awaits[0].Addr != want.Facts.Awaits[0].Addr || !moved.Facts.Awaits[0].Unsearched {
		t.Errorf("got %+v with %+v\nwant %+v with %+v", moved.Stack, moved.Facts, want.Stack, want.Facts)
	}
	if now := goroutineOf(t, second, timed).Facts.Timeout.In; now >= firesIn || goroutineOf(t, first, timed).Facts.Timeout.In != firesIn {
		t.Errorf("a timer that was %v away is now %v away, or the earlier dump was changed", firesIn, now)
	}
}

func TestUpdateNamesTheHolderOfALockThatLasts(t *testing.T) {
	var mu sync.Mutex
	holder := startOwn(t, func() {}, func() {
		mu.Lock()
		defer mu.Unlock()
		<-t.Context().Done()
	})
	waitForState(t, holder, "chan receive")
	p := watchSelf(t)
	waitForState(t, startOwn(t, func() {}, func() { mu.Lock(); defer mu.Unlock() }), "sync.Mutex.Lock")
	p.readAt -= lockReadShare * p.readCost
	for update, want := range []int{0, 0, 1, 1} {
		if holds := goroutineOf(t, must(p.Update(t.Context())), holder).Facts.Holds; len(holds) != want {
			t.Errorf("update %d: it holds %+v", update, holds)
		}
	}
}
