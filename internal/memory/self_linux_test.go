package memory

import (
	"bytes"
	"context"
	"math"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

// here starts the names of this package's functions.
const here = "github.com/stuckdump/stuckdump/internal/memory."

// startOwn runs f on a goroutine that stop must end.
func startOwn(t testing.TB, stop, f func()) Goroutine {
	t.Helper()
	if err := CheckSelf(); err != nil {
		t.Fatal(err)
	}
	started := make(chan Goroutine)
	var ended sync.WaitGroup
	ended.Go(func() {
		started <- Current()
		f()
	})
	t.Cleanup(func() {
		stop()
		ended.Wait()
	})
	return <-started
}

// readSelf returns the first dump.
func readSelf(t testing.TB, wanted ...Goroutine) (dump *stackdump.Dump) {
	t.Helper()
	if err := ReadSelf(t.Context(), wanted, CausesAndDependents, func(d *stackdump.Dump) bool { dump = d; return true }); err != nil {
		t.Fatal(err)
	}
	return dump
}

// readSelfFully returns the last dump.
func readSelfFully(t testing.TB, wanted ...Goroutine) (dump *stackdump.Dump) {
	t.Helper()
	if err := ReadSelf(t.Context(), wanted, CausesAndDependents, func(d *stackdump.Dump) bool { dump = d; return false }); err != nil {
		t.Fatal(err)
	}
	return dump
}

func goroutineOf(t testing.TB, dump *stackdump.Dump, id Goroutine) stackdump.Goroutine {
	t.Helper()
	i := slices.IndexFunc(dump.Goroutines, func(g stackdump.Goroutine) bool { return g.ID == id.ID })
	if i < 0 {
		t.Fatalf("goroutine %d is not among %d", id.ID, dump.Len())
	}
	return dump.Goroutines[i]
}

func waitForState(t testing.TB, id Goroutine, state string) {
	t.Helper()
	eventually(t, "it is in state "+state, func() bool { return goroutineOf(t, readSelf(t, id), id).State == state })
}

// startReading leaves a goroutine blocked on a connection, and returns its peer.
func startReading(t testing.TB) (id Goroutine, peer string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	conn := must(net.Dial("tcp", listener.Addr().String()))
	id = startOwn(t, func() { conn.Close() }, func() {
		pprof.Do(context.Background(), pprof.Labels("job", "read"), func(context.Context) { _, _ = conn.Read(make([]byte, 1)) })
	})
	waitForState(t, id, "IO wait")
	return id, listener.Addr().String()
}

func peerOf(dump *stackdump.Dump, g stackdump.Goroutine) string {
	for _, s := range dump.Sockets {
		if s.Poll == g.Arg(0) {
			return s.Peer
		}
	}
	return ""
}

func worldStops() (count uint64) {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(sample)
	for _, n := range sample[0].Value.Float64Histogram().Counts {
		count += n
	}
	return count
}

func TestSelfEqualsOwnTraceback(t *testing.T) {
	id, peer := startReading(t)
	stops := worldStops()
	dump := readSelfFully(t, id)
	if worldStops() != stops {
		t.Error("the world was stopped")
	}
	text := make([]byte, 4<<20)
	own := must(stackdump.Parse(bytes.NewReader(text[:runtime.Stack(text, true)])))
	g := goroutineOf(t, dump, id)
	if got, want := likenessOf(g, 100), likenessOf(goroutineOf(t, own, id), 100); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if g.Labels["job"] != "read" || peerOf(dump, g) != peer || dump.Excerpt || !dump.Searched || dump.Partial() {
		t.Errorf("labels %v in %+v", g.Labels, dump)
	}
}

func TestSelfGivesStacksDuringACapture(t *testing.T) {
	id, _ := startReading(t)
	replaced := Goroutine{ID: id.ID + 1<<40, addr: Current().addr}
	must(0, ReadSelf(t.Context(), []Goroutine{id}, CausesAndDependents, func(full *stackdump.Dump) bool {
		dump, want := must(Stacks([]Goroutine{id, replaced, {}})), goroutineOf(t, full, id)
		if want.Facts = nil; len(dump.Goroutines) != 1 || !reflect.DeepEqual(dump.Goroutines[0], want) || !dump.Excerpt || dump.MainModule != full.MainModule {
			t.Errorf("got %+v\nwant %+v", dump, want)
		}
		return true
	}))
}

func TestSelfStatus(t *testing.T) {
	step := make(chan int)
	var id Goroutine
	t.Run("alive", func(t *testing.T) {
		id = startOwn(t, func() { close(step) }, func() {
			for range step {
				continue
			}
		})
		waitForState(t, id, "chan receive")
		before := id.Status()
		step <- 1
		waitForState(t, id, "chan receive")
		if after := id.Status(); !before.Alive || after.Parks == before.Parks {
			t.Errorf("%+v, then %+v", before, after)
		}
	})
	eventually(t, "it has ended", func() bool { return id.Status() == Status{} })
}

func TestSelfInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, release := time.Now(), make(chan int)
		r := must(openSelf(new(ownMappings), runtime.Version()))
		must(0, verifyLayout(r, parkWait))
		id := startOwn(t, func() { close(release) }, func() { <-release })
		synctest.Wait()
		if g := goroutineOf(t, readSelf(t, id), id); g.State != "chan receive" || time.Since(began) != 0 {
			t.Errorf("state %q after %v", g.State, time.Since(began))
		}
	})
}

func TestSelfRefusesAnUnknownRelease(t *testing.T) {
	_, err := openSelf(new(ownMappings), "go1.99.1")
	wantOneLine(t, err, "go1.99.1", "upgrade")
}

func TestSelfRefusesAWrongLayout(t *testing.T) {
	for name, field := range map[string]func(*layout.Layout) *uint64{
		"id":         func(l *layout.Layout) *uint64 { return &l.G.ID },
		"status":     func(l *layout.Layout) *uint64 { return &l.G.Status },
		"reason":     func(l *layout.Layout) *uint64 { return &l.G.WaitReason },
		"pc":         func(l *layout.Layout) *uint64 { return &l.Sched.PC },
		"stack":      func(l *layout.Layout) *uint64 { return &l.Stack.Hi },
		"parent":     func(l *layout.Layout) *uint64 { return &l.G.Parent },
		"descriptor": func(l *layout.Layout) *uint64 { return &l.PollDesc.FD },
		"reader":     func(l *layout.Layout) *uint64 { return &l.PollDesc.RG },
	} {
		t.Run(name, func(t *testing.T) {
			r := must(openSelf(new(ownMappings), runtime.Version()))
			*field(r.Layout) += space.WordSize
			wantOneLine(t, verifyLayout(r, 10*time.Millisecond), "misread")
		})
	}
}

func TestSelfTouchesOnlyPrivateMemoryAndCode(t *testing.T) {
	size := os.Getpagesize()
	file := must(os.Create(filepath.Join(t.TempDir(), "data")))
	defer file.Close()
	must(0, file.Truncate(int64(size)))
	var mappings ownMappings
	for name, test := range map[string]struct {
		fd, protection, flags int
		want                  bool
	}{
		"private":   {-1, unix.PROT_READ, unix.MAP_PRIVATE | unix.MAP_ANON, true},
		"forbidden": {-1, unix.PROT_NONE, unix.MAP_PRIVATE | unix.MAP_ANON, false},
		"shared":    {-1, unix.PROT_READ, unix.MAP_SHARED | unix.MAP_ANON, false},
		"file":      {int(file.Fd()), unix.PROT_READ, unix.MAP_PRIVATE, false},
	} {
		mapped := must(unix.Mmap(test.fd, 0, size, test.protection, test.flags))
		defer func() { must(0, unix.Munmap(mapped)) }()
		mappings.expire()
		if got := space.Read(space.Self{Readable: mappings.contain}, uint64(reflect.ValueOf(mapped).Pointer()), make([]byte, size)); got != test.want {
			t.Errorf("%s: read %v", name, got)
		}
	}
}

func TestSelfReadsAStackInMemoryMappedDuringTheCapture(t *testing.T) {
	id, _ := startReading(t)
	var mappings ownMappings
	l := must(must(openSelf(&mappings, runtime.Version())).begin(monotonic{}.Now()))
	must(0, l.read(t.Context(), []uint64{id.addr}, nil, nil))
	// The mappings were read a moment ago, when its stack was not among them.
	stack := l.entries[0].stack
	i := slices.IndexFunc(mappings.ranges, func(r space.Range) bool { return r.Contains(stack.Start) })
	around := mappings.ranges[i]
	mappings = ownMappings{
		ranges:   slices.Replace(mappings.ranges, i, i+1, space.Range{Start: around.Start, End: stack.Start}, space.Range{Start: stack.End, End: around.End}),
		rereadAt: math.MaxInt64,
	}
	must(0, l.Visit(t.Context(), []uint64{id.addr}, func(g *proc.Goroutine) {
		if g.Loss != 0 {
			t.Errorf("loss %d", g.Loss)
		}
	}))
}
