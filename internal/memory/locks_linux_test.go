package memory

import (
	"flag"
	"runtime"
	"slices"
	"testing"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/scenario"
	"github.com/stuckdump/stuckdump/stackdump"
)

// leastShare is that of the holders which must be found.
const leastShare = 0.95

var lockSeeds = flag.Uint64("lock-seeds", 3, "how many programs to generate for each way of building")

// visitHolds gives visit every lock that each goroutine holds by its code alone, unconfirmed.
func visitHolds(tb testing.TB, p *Process, visit func(*proc.Goroutine, []stackdump.HeldLock)) {
	tb.Helper()
	p.reader.Begin(0)
	addresses, err := p.reader.List()
	if err != nil {
		tb.Fatal(err)
	}
	holds := p.reader.locks.Unconfirmed(func(uint64) bool { return true })
	if err := p.reader.Visit(tb.Context(), addresses, func(g *proc.Goroutine) { visit(g, holds(g)) }); err != nil {
		tb.Fatal(err)
	}
}

// checkHolders fails for any false holder, and returns the share of true ones that were found.
func checkHolders(t *testing.T, release string, build scenario.Build, seeds uint64) float64 {
	var found, holders int
	for seed := range seeds {
		program := scenario.Generate(scenario.Options{Seed: seed, Scenes: 40, LocksOnly: true, Release: release})
		p, err := Open(program.Start(t, program.Build(t, build)))
		if err != nil {
			t.Fatal(err)
		}
		holds := map[uint64][]stackdump.HeldLock{}
		visitHolds(t, p, func(g *proc.Goroutine, held []stackdump.HeldLock) {
			holds[g.ID] = slices.DeleteFunc(held, func(h stackdump.HeldLock) bool { return h.Pending })
		})
		p.Close()
		for _, scene := range program.Scenes {
			for _, a := range slices.Concat(scene.Chain, scene.Decoys) {
				if a.Line != 0 {
					holders++
				}
				switch held := holds[a.Goroutine]; {
				case len(held) == 0 && a.Line != 0:
					t.Logf("seed %d: missed %s, at line %d", seed, a.Shape, a.Line)
				case len(held) == 0:
				case len(held) == 1 && held[0].At.Line == a.Line && held[0].Shared == a.Shared && (held[0].Addr == a.Lock || a.Lock == 0):
					found++
				default:
					t.Errorf("seed %d: %s, with %#x from line %d, is said to hold %#x from line %d, and %d more",
						seed, a.Shape, a.Lock, a.Line, held[0].Addr, held[0].At.Line, len(held)-1)
				}
			}
		}
	}
	t.Logf("found %d of %d holders", found, holders)
	return float64(found) / float64(holders)
}

func TestHoldersAreFoundAmongDecoys(t *testing.T) {
	builds := map[string]scenario.Build{
		"optimized":   {},
		"unoptimized": {Flags: []string{"-gcflags=all=-N -l"}},
	}
	seeds := *lockSeeds
	if testing.Short() {
		seeds = 1
		delete(builds, "unoptimized")
	}
	for name, build := range builds {
		t.Run(name, func(t *testing.T) {
			if share := checkHolders(t, layout.Release(runtime.Version()), build, seeds); share < leastShare {
				t.Errorf("found %.0f%% of holders", 100*share)
			}
		})
	}
}
