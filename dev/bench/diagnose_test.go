package bench

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

func stackOf(function string, inner ...string) *stackdump.Stack {
	stack := &stackdump.Stack{}
	for _, symbol := range append(inner, function, diagnosis.RunFunc, "main.work", "runtime.goexit") {
		f := dumpops.NewFrame(symbol, "", 1)
		f.File = f.Package + "/file.go"
		if f.Package == "main" {
			f.File = "example.com/app/main.go"
		}
		stack.Frames = append(stack.Frames, f)
	}
	return stack
}

// crowd is a process with n runs, spread over some sites. In turn they await an HTTP response, a
// lock of their own, the next goroutine and a socket.
func crowd(format stackdump.Format, n, sites int) (*stackdump.Dump, []diagnosis.Run) {
	waits := [][]string{
		{"runtime.selectgo", "net/http.(*persistConn).roundTrip", "net/http.(*Transport).roundTrip", "net/http.send", "net/http.(*Client).do"},
		{"internal/sync.(*Mutex).lockSlow", "sync.(*Mutex).Lock"},
		{"sync.(*WaitGroup).Wait"},
		{"internal/poll.runtime_pollWait", "internal/poll.(*FD).Read", "net.(*conn).Read", "bufio.(*Reader).fill"},
	}
	stacks := make([]*stackdump.Stack, sites)
	for i := range stacks {
		stacks[i] = stackOf(fmt.Sprintf("main.(*service).call%d", i), waits[i%len(waits)]...)
	}
	dump, runs := &stackdump.Dump{Format: format}, make([]diagnosis.Run, n)
	for i := range runs {
		id := uint64(i + 1)
		runs[i] = diagnosis.Run{ID: id, Job: "job", Slot: strconv.Itoa(i), Elapsed: time.Hour, Overdue: true}
		g := stackdump.Goroutine{Count: 1, Stack: stacks[i%sites], Labels: map[string]string{diagnosis.JobLabel: "job", diagnosis.SlotLabel: runs[i].Slot}}
		if format == stackdump.Traceback {
			g.ID, g.Parent, g.Args = id, id-1, make([]uint64, len(g.Stack.Frames))
			g.Args[0], g.Args[len(g.Args)-3] = id<<10, id
			dump.Sockets = append(dump.Sockets, stackdump.Socket{Poll: id << 10, Network: "tcp", Peer: "db:1", TCP: &stackdump.TCPInfo{State: "established"}})
		}
		dump.Goroutines = append(dump.Goroutines, g)
	}
	return dump, runs
}

func eachCrowd(b *testing.B, diagnose func(*stackdump.Dump, []diagnosis.Run)) {
	for _, format := range []stackdump.Format{stackdump.Profile, stackdump.Traceback} {
		for _, size := range []struct{ goroutines, sites int }{{1000, 40}, {10_000, 40}, {100_000, 40}, {10_000, 10_000}, {100_000, 100_000}} {
			b.Run(fmt.Sprintf("%s-%d-at-%d-sites/stuckdump", format, size.goroutines, size.sites), func(b *testing.B) {
				dump, runs := crowd(format, size.goroutines, size.sites)
				b.ReportAllocs()
				for b.Loop() {
					diagnose(dump, runs)
				}
			})
		}
	}
}

func BenchmarkDiagnoseRuns(b *testing.B) {
	eachCrowd(b, func(dump *stackdump.Dump, runs []diagnosis.Run) { diagnosis.Runs(dump, runs) })
}

func BenchmarkDiagnoseProcess(b *testing.B) {
	eachCrowd(b, func(dump *stackdump.Dump, _ []diagnosis.Run) {
		diagnosis.Process(diagnosis.Input{Samples: []*stackdump.Dump{dump}, MinWait: time.Minute})
	})
}

func BenchmarkDiagnoseRecordedStacks(b *testing.B) {
	b.Run("100000-at-200-stacks/stuckdump", func(b *testing.B) {
		dump, err := stackdump.Parse(bytes.NewReader(largeDump(100_000, 200)))
		if err != nil {
			b.Fatal(err)
		}
		b.ReportAllocs()
		for b.Loop() {
			diagnosis.Process(diagnosis.Input{Samples: []*stackdump.Dump{dump}, MinWait: time.Minute})
		}
	})
}

// linkedShapes give the facts of goroutine i among n that are all linked to each other.
var linkedShapes = map[string]func(i, n int) (parkedIn string, facts stackdump.Facts){
	"one-lock": func(i, _ int) (string, stackdump.Facts) {
		if i == 0 {
			return "time.Sleep", stackdump.Facts{Holds: []stackdump.HeldLock{{Addr: 8}}}
		}
		return "sync.(*Mutex).Lock", stackdump.Facts{Awaits: []stackdump.Object{{Kind: stackdump.Mutex, Addr: 8, Locked: true}}}
	},
	"rings-of-four-locks": func(i, _ int) (string, stackdump.Facts) {
		return "sync.(*Mutex).Lock", stackdump.Facts{
			Holds:  []stackdump.HeldLock{{Addr: uint64(i + 1)}},
			Awaits: []stackdump.Object{{Kind: stackdump.Mutex, Addr: uint64(i/4*4 + (i+1)%4 + 1), Locked: true}},
		}
	},
	"half-hold-a-semaphore": func(i, n int) (string, stackdump.Facts) {
		if i%2 == 0 {
			return "time.Sleep", stackdump.Facts{Reaches: []stackdump.Reference{{Addr: 8, Use: stackdump.Receives}}}
		}
		return "runtime.chansend1", stackdump.Facts{Awaits: []stackdump.Object{{Kind: stackdump.Channel, Addr: 8, Exclusive: true, Len: n / 2, Cap: n / 2}}}
	},
	"half-select-on-the-rest": func(i, _ int) (string, stackdump.Facts) {
		if i%2 == 0 {
			return "time.Sleep", stackdump.Facts{Reaches: []stackdump.Reference{{Addr: 8, Use: stackdump.Sends}}}
		}
		return "runtime.selectgo", stackdump.Facts{Awaits: []stackdump.Object{{Kind: stackdump.Channel, Addr: 8}, {Kind: stackdump.Channel, Addr: uint64(i) << 4}}}
	},
}

func BenchmarkDiagnoseLinkedRuns(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(linkedShapes)) {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s-%d/stuckdump", name, n), func(b *testing.B) {
				dump, runs := crowd(stackdump.Traceback, n, 1)
				dump.Searched, dump.Sockets = true, nil
				stacks := map[string]*stackdump.Stack{}
				for i := range dump.Goroutines {
					parkedIn, facts := linkedShapes[name](i, n)
					if stacks[parkedIn] == nil {
						stacks[parkedIn] = stackOf("main.step", parkedIn)
					}
					g := &dump.Goroutines[i]
					g.Stack, g.Facts, g.Parent, g.Args = stacks[parkedIn], &facts, 0, []uint64{0, 0, g.ID}
				}
				b.ReportAllocs()
				for b.Loop() {
					diagnosis.Runs(dump, runs)
				}
			})
		}
	}
}
