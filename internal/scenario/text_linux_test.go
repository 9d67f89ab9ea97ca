package scenario_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/scenario"
	"github.com/stuckdump/stuckdump/stackdump"
)

// stacksOf is what a traceback would show of a program that had only one of the scenes.
func stacksOf(dump *stackdump.Dump, scene *scenario.Scene, withArguments bool) *stackdump.Dump {
	text := &stackdump.Dump{Format: dump.Format, MainModule: dump.MainModule, Sockets: dump.Sockets}
	for _, g := range dump.Goroutines {
		if actor(scene, g.ID).Goroutine == 0 {
			continue
		}
		if g.Facts = nil; !withArguments {
			g.Args = nil
		}
		text.Goroutines = append(text.Goroutines, g)
	}
	return text
}

func TestStacksAloneProveNothingAndNameNoDecoy(t *testing.T) {
	var named, all int
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		program := scenario.Generate(scenario.Options{Seed: seed, Scenes: 64, Release: layout.Release(runtime.Version())})
		dump, err := memory.Read(t.Context(), program.Start(t, program.Build(t, scenario.Build{})))
		if err != nil {
			t.Fatal(err)
		}
		for i, scene := range program.Scenes {
			for _, withArguments := range []bool{true, false} {
				f := diagnosis.Runs(stacksOf(dump, scene, withArguments), []diagnosis.Run{{Goroutine: scene.Chain[0].Goroutine}})[0].Finding
				if all++; len(f.Chain) > 0 {
					named++
				}
				if len(f.Chain) > 0 && f.Peer != "" || f.NeverEnds {
					t.Errorf("seed %d, scene %d is taken as proven: %s", seed, i+1, f.Summary)
				}
				for _, link := range f.Chain {
					if a := actor(scene, link.Goroutine); slices.Contains(scene.Decoys, a) && a.Holds != scene.Chain[0].Awaits {
						t.Errorf("seed %d, scene %d, with arguments %t, names the decoy %q: %s %q", seed, i+1, withArguments, a.Shape, f.Summary, f.Evidence)
						break
					}
				}
			}
		}
	}
	t.Logf("%d of %d have a root", named, all)
}
