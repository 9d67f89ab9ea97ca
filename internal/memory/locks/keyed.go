package locks

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/internal/memory/machine"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A helper such as Lock(key) looks its lock up and forgets it, since Unlock(key) will look it up
// again. So the holder has no address. But a goroutine that waits in the helper has shown which
// lock those arguments lead to.

const maxKeyLength = 1 << 10

// A lookup describes a function that returns holding a lock which it has looked up.
type lookup struct {
	// lines are where such a lock is taken.
	lines []stackdump.Frame
	// sizes are those of its arguments, which are all in registers.
	sizes []uint8
}

// A keyedCall is a call of such a function.
type keyedCall struct {
	*lookup
	// family is its name, which is the same for RLock(key) as for Lock(key).
	family    string
	arguments []flow.Value
}

// A keyedLock is the lock that a call with these arguments was seen to wait for.
type keyedLock struct {
	arguments []uint64
	addr      uint64
}

// lookup returns nil unless the function, which returns in these ways, takes a lock by key.
func (a *analysis) lookup(exits []*path) *lookup {
	const maxLines = 24
	l := new(lookup)
	for _, p := range exits {
		for _, e := range p.Effects {
			switch {
			case e.kind != acquire || !e.lock.IsLocal():
			case e.at.call != nil:
				l.lines = append(l.lines, e.at.call.lines...)
			case len(e.at.frames) > 0:
				l.lines = append(l.lines, e.at.frames[0])
			}
		}
	}
	if len(l.lines) == 0 || len(l.lines) > maxLines {
		return nil
	}
	if l.sizes = a.ArgumentSizes(a.Function); len(l.sizes) == 0 || uint64(len(l.sizes))*wordSize < a.Function.ArgSize {
		return nil
	}
	return l
}

// keyedCall describes a call of helper from a state, or is nil if that takes no lock by key.
func (s *search) keyedCall(helper *flow.Function, before *flow.State) *keyedCall {
	l := s.summarize(helper).lookup
	if l == nil {
		return nil
	}
	call := &keyedCall{lookup: l, family: strings.Replace(helper.Name, ".RLock", ".Lock", 1)}
	for _, r := range s.code.Arch.Arguments[:len(l.sizes)] {
		call.arguments = append(call.arguments, before.Registers[r])
	}
	return call
}

// learn notes how a goroutine came by the lock that it waits for, in case its holder came the same way.
func (s *search) learn(g *proc.Goroutine, awaited uint64) {
	s.begin(g, s.trace(g.Trace))
	first := slices.IndexFunc(s.frames, func(here *site) bool { return len(here.frames) > 0 })
	for i := first + 1; first >= 0 && i < len(s.frames) && s.frames[i].common != nil; i++ {
		call := s.keyedCall(s.frames[i-1].function, s.frames[i].common)
		if call == nil || !slices.Contains(call.lines, s.frames[first].frames[0]) {
			continue
		}
		if arguments, ok := call.resolve(s.stack.In(i, s.frames[i].common)); ok {
			s.keyed[call.family] = append(s.keyed[call.family], keyedLock{arguments, awaited})
		}
	}
}

// resolveKey returns the lock that a frame took with a call, if one lock alone is known by its arguments.
func (s *search) resolveKey(scope flow.Scope, call *keyedCall) (addr uint64, ok bool) {
	if call == nil || len(s.keyed[call.family]) == 0 {
		return 0, false
	}
	arguments, ok := call.resolve(scope)
	for _, known := range s.keyed[call.family] {
		if ok && len(arguments) == len(known.arguments) && s.sameArguments(arguments, known.arguments) {
			addr, ok = known.addr, addr == 0 || addr == known.addr
		}
	}
	return addr, ok && addr != 0
}

// resolve returns the words of the call's arguments.
func (call *keyedCall) resolve(scope flow.Scope) (words []uint64, ok bool) {
	for i, v := range call.arguments {
		word, ok := scope.Live().Resolve(v)
		if !ok {
			return nil, false
		}
		words = append(words, word&machine.Mask(int(call.sizes[i])))
	}
	return words, true
}

// sameArguments takes two words that differ for strings, if the same length follows each.
func (s *search) sameArguments(a, b []uint64) bool {
	for i := range a {
		if a[i] != b[i] && (i+1 == len(a) || !s.sameText(a[i], b[i], a[i+1])) {
			return false
		}
	}
	return true
}

func (s *search) sameText(a, b, length uint64) bool {
	for at := uint64(0); at < length; at += wordSize {
		mask := machine.Mask(int(min(length-at, wordSize)))
		first, _ := s.stack.Word(a + at)
		second, _ := s.stack.Word(b + at)
		if first&mask == 0 || first&mask != second&mask || length > maxKeyLength {
			return false
		}
	}
	return length > 0
}
