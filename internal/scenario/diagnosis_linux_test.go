package scenario_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/scenario"
)

var (
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first program")
	seeds     = flag.Uint64("seeds", 1, "how many programs to generate")
)

func TestRootsAreRightAndNoneIsWrong(t *testing.T) {
	var right, all int
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			program := scenario.Generate(scenario.Options{Seed: seed, Scenes: 64, Release: layout.Release(runtime.Version())})
			dump, err := memory.Read(t.Context(), program.Start(t, program.Build(t, scenario.Build{})))
			if err != nil {
				t.Fatal(err)
			}
			var runs []diagnosis.Run
			for i, scene := range program.Scenes {
				runs = append(runs, diagnosis.Run{ID: uint64(i + 1), Job: fmt.Sprint("scene ", i), Goroutine: scene.Chain[0].Goroutine, Overdue: true, Elapsed: time.Minute})
			}
			for i, found := range diagnosis.Runs(dump, runs) {
				all++
				switch missed, wrong := judge(program.Scenes[i], found.Finding); {
				case wrong != "":
					t.Errorf("scene %d is wrong: %s", i+1, wrong)
				case missed != "":
					t.Logf("scene %d missed %s", i+1, missed)
				default:
					right++
				}
			}
		})
	}
	if t.Logf("%d of %d roots are right", right, all); right*100 < all*95 {
		t.Error("want 95%")
	}
}

// judge says what a finding leaves out, and what it says that is not so.
func judge(scene *scenario.Scene, f *diagnose.Finding) (missed, wrong string) {
	if f == nil {
		return "the stuck goroutine", ""
	}
	current, last := scene.Chain[0], scene.Chain[len(scene.Chain)-1]
	unnamed := slices.Clone(scene.Chain[1:])
	for _, link := range f.Chain {
		next := actor(scene, link.Goroutine)
		holder := slices.IndexFunc(scene.Chain, func(a *scenario.Actor) bool { return a.Holds == current.Awaits && a.Holds != "" })
		switch {
		case holder < 0:
			return "", fmt.Sprintf("past its end, %s, it names %s: %s", scene.End, next.Shape, link.Summary)
		case scene.Chain[holder].Shared && next.Awaits == current.Awaits && next.Shape != "later reader":
			// A writer that waits for a reader holds up those that came later.
		case next != scene.Chain[holder]:
			return "", fmt.Sprintf("for %s it names %s: %s", scene.Chain[holder].Shape, next.Shape, link.Summary)
		case next.Line != 0 && filepath.Base(link.HeldAt) != fmt.Sprint("scenes.go:", next.Line):
			return "", fmt.Sprintf("%s took its lock at line %d, not %q", next.Shape, next.Line, link.HeldAt)
		}
		current, unnamed = next, slices.DeleteFunc(unnamed, func(a *scenario.Actor) bool { return a == next })
	}
	switch {
	case f.Peer != "" && f.Peer != last.Peer:
		return "", fmt.Sprintf("its peer is %q, not %s", last.Peer, f.Peer)
	case f.NeverEnds && scene.End != scenario.Cycle:
		return "", "it is said never to end"
	case len(unnamed) > 0:
		return fmt.Sprintf("%s, after %d links", unnamed[0].Shape, len(f.Chain)), ""
	case f.Peer != last.Peer:
		return "the peer behind " + last.Shape, ""
	case scene.End == scenario.Cycle && !f.Chain[len(f.Chain)-1].Cycle:
		return "the cycle", ""
	case scene.End == scenario.Cycle && !f.NeverEnds && !slices.ContainsFunc(scene.Chain[1:], func(a *scenario.Actor) bool { return a.Line == 0 }):
		return "that a cycle of locks never ends", ""
	}
	return "", ""
}

func actor(scene *scenario.Scene, goroutine uint64) *scenario.Actor {
	for _, a := range slices.Concat(scene.Chain, scene.Decoys) {
		if a.Goroutine == goroutine {
			return a
		}
	}
	return &scenario.Actor{Shape: "a goroutine of no scene"}
}
