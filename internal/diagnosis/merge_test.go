package diagnosis_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

// randomResult diagnoses a small random process.
func randomResult(r *rand.Rand) diagnosis.Result {
	d := newDump(stackdump.Traceback)
	for i := range r.IntN(8) {
		inner := [][]string{socketRead, httpRequest, receive}[r.IntN(3)]
		g := d.add("", under(inner, fmt.Sprint("main.site", r.IntN(2)))...)
		g.Wait, g.Args[0] = time.Duration(r.IntN(3))*time.Minute, uint64(i+1)
		d.connect(1, fmt.Sprint("peer:", r.IntN(5)/4), 0, time.Duration(r.IntN(9))*time.Second).Poll = uint64(i + 1)
	}
	d.add("select", "net/http.(*persistConn).writeLoop")
	return process(d.Dump)
}

func goroutinesIn(results ...diagnosis.Result) (n int) {
	for _, result := range results {
		n += result.Plumbing
		for _, f := range result.Findings {
			n += f.Count
		}
	}
	return n
}

func TestMergeProperties(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var names []string
		var results []diagnosis.Result
		for i := range 2 + r.IntN(5) {
			names, results = append(names, fmt.Sprint("pod-", i)), append(results, randomResult(r))
		}
		before := fmt.Sprint(results)
		merged := diagnosis.Merge(names, results)
		if fmt.Sprint(results) != before {
			t.Fatal("Merge changed its input")
		}
		if goroutinesIn(merged) != goroutinesIn(results...) {
			t.Fatalf("counts do not add up: %s", list(merged.Findings))
		}
		for _, f := range merged.Findings {
			var want []string
			for i, result := range results {
				for _, own := range result.Findings {
					if own.Site == f.Site && own.What == f.What && own.Verdict == f.Verdict {
						want = append(want, names[i])
						if f.Peer != "" && f.Peer != own.Peer {
							t.Fatalf("%s is not the peer of %s", f.Peer, names[i])
						}
					}
				}
			}
			if !slices.Equal(f.Sources, want) {
				t.Fatalf("sources are %v, want %v", f.Sources, want)
			}
		}
		if !slices.IsSortedFunc(merged.Findings, func(a, b diagnose.Finding) int { return cmp.Compare(a.Verdict, b.Verdict) }) {
			t.Fatalf("stuck is not first: %s", list(merged.Findings))
		}

		split := 1 + r.IntN(len(names)-1)
		inSteps := diagnosis.Merge([]string{"", ""}, []diagnosis.Result{diagnosis.Merge(names[:split], results[:split]), diagnosis.Merge(names[split:], results[split:])})
		if !reflect.DeepEqual(inSteps, merged) {
			t.Fatalf("merged in steps:%s\nat once:%s", list(inSteps.Findings), list(merged.Findings))
		}
		slices.Reverse(names)
		slices.Reverse(results)
		if reversed := diagnosis.Merge(names, results); list(reversed.Findings) != list(merged.Findings) {
			t.Fatalf("reversed:%s\nin order:%s", list(reversed.Findings), list(merged.Findings))
		}
	}
}

func TestFoldProperties(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		var findings []*diagnose.Finding
		count, peers, likely := 0, map[string]bool{}, false
		for i := range 1 + r.IntN(15) {
			f := &diagnose.Finding{Verdict: diagnose.Stuck, Count: 1 + r.IntN(3), What: "read", WaitSeconds: float64(r.IntN(3)), Goroutines: []uint64{uint64(i + 1)}}
			switch r.IntN(20) {
			case 0:
			case 1:
				f.Peer = "b:1"
			case 2, 3:
				f.LikelyPeer, likely = "a:1", true
			default:
				f.Peer = "a:1"
			}
			f.Summary = "read " + f.Peer + f.LikelyPeer
			findings, count, peers[f.Peer+f.LikelyPeer] = append(findings, f), count+f.Count, true
		}
		got, want := diagnosis.Fold(findings), ""
		if len(peers) == 1 {
			want = findings[0].Peer + findings[0].LikelyPeer
		}
		if got.Count != count || got.Peer+got.LikelyPeer != want || (got.LikelyPeer != "") != (likely && want != "") ||
			strings.Contains(got.Summary, ":1") != (want != "") || len(got.Goroutines) != min(10, len(findings)) {
			t.Fatalf("%d goroutines on %v folded into %+v", count, peers, got)
		}
	}
}
