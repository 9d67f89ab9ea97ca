package objects

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/uses"
	"github.com/stuckdump/stuckdump/stackdump"
)

// sampleSize is how many goroutines with one stack have all their code followed.
const sampleSize = 32

// A sample is what those have shown of the rest, whose search costs little as a result.
type sample struct {
	seen   int
	serves bool
	// leads are the places in their code that can lead to a target.
	leads []int
	// matters is set if one of those could end a target's wait.
	matters bool
}

// An objectType is a kind of object and, for a channel, the address of its element's type.
type objectType struct {
	kind    stackdump.ObjectKind
	element uint64
}

// learn notes the leads to objects of a target's type, and to queues that have a target in them.
// It reports whether the use could end such an object's wait.
func (s *search) learn(stack *sample, use uses.Use) (matters bool) {
	like := s.alike[objectType{kind: stackdump.WaitGroup}]
	switch use.Kind {
	case stackdump.Releases, stackdump.Acquires:
		like = cmp.Or(like, s.alike[objectType{kind: stackdump.Semaphore}])
	case stackdump.Signals:
		like = s.alike[objectType{kind: stackdump.Cond}]
	default:
		like = s.alike[objectType{stackdump.Channel, s.elementOf(use.Addr)}]
	}
	dequeues := use.Kind == stackdump.Receives && len(s.queuedIn(use.Addr)) > 0
	if i, known := slices.BinarySearch(stack.leads, use.Lead); !known && (dequeues || like != nil) {
		stack.leads = slices.Insert(stack.leads, i, use.Lead)
	}
	matters = dequeues || like != nil && like.endedBy(use.Kind)
	stack.matters = stack.matters || matters
	return matters
}

func (s *search) elementOf(channel uint64) uint64 {
	return s.hchan.At(channel).Field("elemtype").Uint()
}
