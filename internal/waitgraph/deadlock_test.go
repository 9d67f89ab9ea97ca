package waitgraph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

func parkedIn(function string) *stackdump.Stack {
	return &stackdump.Stack{Frames: []stackdump.Frame{dumpops.NewFrame(function, "", 1), dumpops.NewFrame("main.step", "app/main.go", 1)}}
}

// A node waits for each of some others through a group, or for any of them through a send, or for none.
type node struct {
	on         []int
	each, null bool
}

func randomNodes(r *rand.Rand) []node {
	nodes := make([]node, 2+r.IntN(9))
	for i := range nodes {
		on := slices.DeleteFunc(r.Perm(len(nodes)), func(j int) bool { return j == i })
		nodes[i] = node{on: on[:r.IntN(min(len(nodes), 4))], each: r.IntN(2) == 0}
		nodes[i].null = len(nodes[i].on) == 0 && r.IntN(3) == 0
	}
	return nodes
}

func dumpOf(nodes []node) *stackdump.Dump {
	dump := &stackdump.Dump{Searched: true}
	for i := range nodes {
		dump.Goroutines = append(dump.Goroutines, stackdump.Goroutine{ID: uint64(i + 1), Count: 1, Facts: &stackdump.Facts{}})
	}
	for i, n := range nodes {
		g := &dump.Goroutines[i]
		object, use := stackdump.Object{Kind: stackdump.Channel, Addr: g.ID, Exclusive: true}, stackdump.Receives
		switch g.Stack = parkedIn("runtime.chansend1"); {
		case n.null:
			g.State, object.Addr = "chan send (nil chan)", 0
		case len(n.on) == 0:
			g.Stack = parkedIn("time.Sleep")
			continue
		case n.each:
			g.Stack = parkedIn("sync.(*WaitGroup).Wait")
			object, use = stackdump.Object{Kind: stackdump.WaitGroup, Addr: g.ID, Len: len(n.on)}, stackdump.Releases
		}
		g.Facts.Awaits = []stackdump.Object{object}
		for _, j := range n.on {
			other := dump.Goroutines[j].Facts
			other.Reaches = append(other.Reaches, stackdump.Reference{Addr: g.ID, Use: use})
		}
	}
	return dump
}

// finishing runs the program until nothing more can move, and reports which nodes got to their end.
func finishing(nodes []node) []bool {
	done := make([]bool, len(nodes))
	for range nodes {
		for i, n := range nodes {
			some, all := false, true
			for _, j := range n.on {
				some, all = some || done[j], all && done[j]
			}
			done[i] = !n.null && (all || some && !n.each)
		}
	}
	return done
}

func TestNeverEndsAgreesWithRunningTheProgram(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		nodes := randomNodes(r)
		graph, done := New(dumpOf(nodes)), finishing(nodes)
		for _, i := range r.Perm(len(nodes)) {
			if got := graph.NeverEnds(&graph.Waits[i]); got == done[i] {
				t.Fatalf("never ends is %t for node %d of %+v", got, i, nodes)
			}
		}
	}
}

func TestNothingFollowsFromWhatWasNotSeen(t *testing.T) {
	cycle := []node{{on: []int{1}}, {on: []int{0}}, {on: []int{0}}}
	for name, doubt := range map[string]func(*stackdump.Dump){
		"":           nil,
		"no search":  func(d *stackdump.Dump) { d.Searched = false },
		"an excerpt": func(d *stackdump.Dump) { d.Excerpt = true },
		"a loss":     func(d *stackdump.Dump) { d.Losses = []string{"one"} },
		"channels passed over": func(d *stackdump.Dump) {
			d.Goroutines[0].Facts.Awaits[0].Unsearched, d.Goroutines[2].Facts.Awaits[0].Unsearched = true, true
		},
		"a goroutine that has them within reach": func(d *stackdump.Dump) {
			reaches := []stackdump.Reference{{Addr: 1}, {Addr: 99}}
			d.Goroutines = append(d.Goroutines, stackdump.Goroutine{ID: 9, Count: 1, Stack: parkedIn("time.Sleep"), Facts: &stackdump.Facts{Reaches: reaches}})
		},
	} {
		dump := dumpOf(cycle)
		dump.Goroutines[2].Facts.Awaits[0].Addr = 99 // which nobody has
		if doubt != nil {
			doubt(dump)
		}
		graph := New(dump)
		never, gone := graph.NeverEnds(&graph.Waits[0]), graph.Cause(&graph.Waits[2]).Unlinked == Gone
		if sure := doubt == nil; never != sure || gone != sure {
			t.Errorf("with %q, never ends is %t and gone is %t", name, never, gone)
		}
	}
}

func TestALoopThatWaitsForWorkIsBehindNobody(t *testing.T) {
	dump := dumpOf([]node{{on: []int{1}, each: true}, {on: []int{2}}, {}})
	loop, producer := &dump.Goroutines[1], &dump.Goroutines[2]
	loop.Stack, loop.Facts.Awaits[0].Exclusive, producer.Facts.Reaches[0].Use = parkedIn("runtime.chanrecv2"), false, stackdump.Sends
	graph := New(dump)
	if end := graph.Chain(&graph.Waits[1]).End; end.G != loop {
		t.Errorf("the loop is behind goroutine %d", end.G.ID)
	}
	if end := graph.Chain(&graph.Waits[0]).End; end.G != producer {
		t.Errorf("the wait for the loop ends at goroutine %d", end.G.ID)
	}
}
