package verdict

import (
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

// A spin is a stretch of samples in which a goroutine was on a CPU, inside the same calls.
type spin struct {
	// depth counts those calls, from the outermost.
	depth int
	// samples counts the samples, and direct those whose site was the innermost of these calls. A worker
	// is in its loop throughout too, but nearly always in a call that the loop made.
	samples, direct int
	siteDepth       int
}

func newSpin(w *waitgraph.Wait) spin {
	if w.Park != rules.OnCPU {
		return spin{}
	}
	return spin{depth: len(w.Names), samples: 1, direct: 1, siteDepth: len(w.Names) - w.Reach}
}

// next takes another sample on a CPU, and reports whether the goroutine is still in the same call.
func (s spin) next(before, now *waitgraph.Wait) (spin, bool) {
	if s.samples == 0 || now.Foreign {
		return s, false
	}
	s.depth = min(s.depth, unchangedDepth(before, now))
	own := s.depth
	for own > 0 && now.Symbols[len(now.Symbols)-own].Origin != classify.User {
		own--
	}
	if own != s.siteDepth {
		s.siteDepth, s.direct = own, 0
	}
	if s.samples++; own == len(now.Names)-now.Reach {
		s.direct++
	}
	return s, own > 0 && 2*s.direct >= s.samples
}

// unchangedDepth counts the outermost calls that a running goroutine is not seen to have left.
func unchangedDepth(before, now *waitgraph.Wait) int {
	shared := sharedDepth(before, now)
	for depth := 1; depth <= shared; depth++ {
		i, k := len(before.Names)-depth, len(now.Names)-depth
		if a, b := before.G.Facts, now.G.Facts; a != nil && b != nil && i < len(a.Calls) && k < len(b.Calls) {
			if a.Calls[i] != b.Calls[k] {
				return depth - 1
			}
		} else if a, b := before.G.Arg(i), now.G.Arg(k); k == now.Reach && now.CalledByProgram() && (a == 0 || a != b) {
			return depth - 1 // a function that is called over and over samples the same
		}
	}
	return shared
}
