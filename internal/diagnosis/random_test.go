package diagnosis_test

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

// randomDump splices real stacks, with ids, parents, arguments and labels that collide all the time.
func randomDump(r *rand.Rand, pool []*stackdump.Stack) *stackdump.Dump {
	formats := []stackdump.Format{stackdump.Traceback, stackdump.Traceback, stackdump.Profile, stackdump.ProfileText}
	states := []string{"", "select", "IO wait", "running", "chan send", "sync.Mutex.Lock", "sync.WaitGroup.Wait", "syscall"}
	d := newDump(formats[r.IntN(len(formats))])
	for range r.IntN(12) {
		from := pool[r.IntN(len(pool))]
		stack := &stackdump.Stack{CreatedBy: from.CreatedBy, Elided: r.IntN(9) == 0}
		if stack.Frames = append(stack.Frames, from.Frames...); r.IntN(3) == 0 {
			outer := pool[r.IntN(len(pool))].Frames
			stack.Frames = append(stack.Frames[:r.IntN(len(from.Frames)+1)], outer[r.IntN(len(outer)+1):]...)
		}
		if r.IntN(3) == 0 {
			stack.Frames = append(stack.Frames, dumpops.NewFrame(diagnosis.RunFunc, "", 0))
		}
		for range 1 + r.IntN(2) {
			g := stackdump.Goroutine{Count: 1 + r.IntN(2), Stack: stack, Labels: slotLabels(strconv.Itoa(r.IntN(4)))}
			if d.Format == stackdump.Traceback {
				g.ID, g.Parent, g.Wait = r.Uint64N(8), r.Uint64N(8), time.Duration(r.IntN(4))*time.Minute
				g.State = states[r.IntN(len(states))*r.IntN(2)]
				for range r.IntN(2 * (len(stack.Frames) + 1)) {
					g.Args = append(g.Args, r.Uint64N(5))
				}
				g.Facts, g.Leaked = randomFacts(r), r.IntN(20) == 0
			}
			d.Goroutines = append(d.Goroutines, g)
		}
	}
	for range r.IntN(4) {
		if s := d.connect(1, strconv.Itoa(r.IntN(2)), time.Duration(r.IntN(3))*time.Second, time.Second); r.IntN(4) == 0 {
			s.TCP = nil
		} else {
			s.Poll = r.Uint64N(5)
		}
	}
	d.Searched, d.Excerpt = r.IntN(2) == 0, r.IntN(8) == 0
	return d.Dump
}

func randomFacts(r *rand.Rand) *stackdump.Facts {
	if r.IntN(3) == 0 {
		return nil
	}
	facts := &stackdump.Facts{Connection: &stackdump.Connection{Poll: r.Uint64N(5)}}
	for range r.IntN(3) {
		facts.Awaits = append(facts.Awaits, stackdump.Object{Kind: stackdump.ObjectKind(1 + r.IntN(7)), Addr: r.Uint64N(4), Exclusive: r.IntN(2) == 0, Len: r.IntN(3)})
		facts.Holds = append(facts.Holds, stackdump.HeldLock{Addr: r.Uint64N(4), Shared: r.IntN(3) == 0, Pending: r.IntN(4) == 0})
		facts.Reaches = append(facts.Reaches, stackdump.Reference{Addr: r.Uint64N(4), Use: stackdump.Use(r.IntN(8)), Frame: r.IntN(9)})
	}
	return facts
}

func TestAnyDumpIsAccountedFor(t *testing.T) {
	var pool []*stackdump.Stack
	for _, name := range []string{"http1-dial", "http1-max-conns", "http2-headers", "mutex-holder-in-read", "mutex-deadlock", "waitgroup-http-child", "sql-pool-leak", "semaphore", "grpc-unary"} {
		for _, g := range load(t, "../../testdata/corpus/"+name+"/debug2.txt").Goroutines {
			if g.ID > 40 || len(g.Stack.Frames) > 7 && g.State != "IO wait" {
				pool = append(pool, g.Stack)
			}
		}
	}
	r := rand.New(rand.NewPCG(5, 6))
	for range 1500 {
		dump := randomDump(r, pool)
		runs := []diagnosis.Run{{ID: 1, Job: "job", Slot: "1", Overdue: true, Nested: []diagnosis.Run{{ID: 2, Job: "job", Slot: "2"}}}, {ID: 3, Job: "job", Slot: "3", Elapsed: time.Second}, {Goroutine: 4}}
		in := diagnosis.Input{Samples: []*stackdump.Dump{randomDump(r, pool), dump}[r.IntN(2):], Runs: runs[:r.IntN(4)]}
		result := diagnosis.Process(in)
		if goroutinesIn(result) != dump.Len() {
			t.Fatalf("%d goroutines, but %d of plumbing and%s", dump.Len(), result.Plumbing, list(result.Findings))
		}
		if !reflect.DeepEqual(result, diagnosis.Process(in)) {
			t.Fatalf("a second diagnosis differs from%s", list(result.Findings))
		}
		for _, run := range diagnosis.Runs(dump, runs) {
			if f := run.Finding; f != nil && f.Root != nil && f.Root.Inferred && f.Peer+f.PeerName+f.Local != "" {
				t.Fatalf("an inferred root has a proven peer: %s", f.Summary)
			}
			if owns := len(run.Owned) > 0; owns == (run.NotOwned != "") || owns && (dump.Format != stackdump.Traceback || dump.Excerpt) {
				t.Fatalf("owned without proof, or not without a reason: %+v", run)
			}
		}
	}
}
