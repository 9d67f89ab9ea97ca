package dumpops

import (
	"maps"

	"github.com/stuckdump/stuckdump/stackdump"
)

// AdoptLabels gives d's goroutines the labels that they have in a profile of the same moment,
// since Go 1.26 prints none in a traceback. Only stacks link the two, so a goroutine gets the labels
// that every goroutine with its stack has in the profile, and none if the profile has too few of them.
// A dump that has labels of its own is left as it is.
func AdoptLabels(d, profile *stackdump.Dump) {
	type group struct {
		unclaimed int
		shared    map[string]string
	}
	groups := map[string]*group{}
	keys := stackKeys{}
	groupOf := func(s *stackdump.Stack) *group {
		key := keys.of(s)
		if groups[key] == nil {
			groups[key] = &group{}
		}
		return groups[key]
	}
	for i := range profile.Goroutines {
		g := &profile.Goroutines[i]
		same := groupOf(g.Stack)
		if same.unclaimed == 0 {
			same.shared = maps.Clone(g.Labels)
		}
		same.unclaimed += g.Count
		maps.DeleteFunc(same.shared, func(key, value string) bool {
			other, has := g.Labels[key]
			return !has || other != value
		})
	}
	for i := range d.Goroutines {
		g := &d.Goroutines[i]
		if len(g.Labels) > 0 {
			return
		}
		groupOf(g.Stack).unclaimed -= g.Count
	}
	for i := range d.Goroutines {
		g := &d.Goroutines[i]
		if same := groupOf(g.Stack); same.unclaimed >= 0 && len(same.shared) > 0 && len(g.Stack.Frames) > 0 {
			g.Labels = same.shared
		}
	}
}
