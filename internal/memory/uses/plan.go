package uses

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/internal/memory/machine"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// maxDepth is how many calls deep a plan goes, and maxCallees how many functions it reads for each call of its own.
	maxDepth, maxCallees = 5, 24
	maxSteps             = 256
	maxCases, caseSize   = 32, 2 * wordSize
	maxGlobals           = 32
	// closureSize is how much of a closure in a frame is checked for stores that have yet to be made.
	closureSize = 4 * wordSize
)

// A plan is what the code ahead of a pc does, through the calls whose targets are in the code.
type plan struct {
	steps []step
	// open is set if there may be more: an operand is unknown, or a call was not followed.
	open bool
	// globals are variables whose values the code passes on.
	globals []uint64
	// written has the parts of the frame that the function itself stores to, as offsets from the stack pointer.
	written []space.Range
}

// A step is a use of its operand or, if it has no use, a call of it.
type step struct {
	use     stackdump.Use
	operand flow.Value
	// arguments are those of a call that may be known.
	arguments []argument
	condition
}

type argument struct {
	register machine.Register
	value    flow.Value
}

// A condition is what is known of when a step is taken.
type condition struct {
	// guard is the innermost on the way to it, and once the sync.Once that it is under, if any.
	guard flow.Guard
	once  flow.Value
	// again is set if the code can come round from it to where the plan starts.
	again bool
	// depth counts the calls that lead to it.
	depth int
}

type planner struct {
	*Reader
	*plan
	// callees is what is left of maxCallees.
	callees int
}

// planFrom reads a function from its entry, or from a pc at which it is in a call.
func (r *Reader) planFrom(pc uint64) *plan {
	if known := r.plans[pc]; known != nil {
		return known
	}
	p := planner{Reader: r, plan: new(plan)}
	w, start := r.code.Start(pc)
	p.explore(w, start, condition{})
	if p.open = p.open || r.code.Exhausted(); !r.code.Exhausted() {
		r.plans[pc], r.kept = p.plan, r.kept+1+len(p.steps)
	}
	return p.plan
}

// explore adds the steps of a walk, which is nil if its code could not be read.
func (p *planner) explore(w *flow.Walk, start *flow.State, outer condition) {
	if w == nil {
		p.open = true
		return
	}
	var repeats []bool
	if outer.depth == 0 {
		repeats = w.Repeats()
	}
	w.Explore(start, func(s *flow.State, guard flow.Guard) {
		switch o := w.Op(); {
		case o.Kind == machine.Call:
			c := outer
			if guard != (flow.Guard{}) {
				c.guard = guard
			}
			if outer.depth == 0 {
				c.again, p.callees = repeats[w.Block.Order], maxCallees
			}
			p.call(w, s, w.Operand(s), c)
		case o.Kind == machine.Store && outer.depth == 0:
			addr := w.Operand(s)
			if part := (space.Range{Start: addr.Offset, End: addr.Offset + uint64(o.Size)}); addr.Is(flow.StackPointer) && int64(addr.Offset) >= 0 {
				p.written = append(p.written, part)
			}
		}
	})
}

func (p *planner) call(w *flow.Walk, s *flow.State, target flow.Value, c condition) {
	callee := w.Callee(target)
	op, isOperation := operations[callee.Name]
	switch {
	case callee.Role == flow.NotFound && !target.Is(flow.Constant):
		p.add(step{operand: target, arguments: knownArguments(w, s), condition: c})
	case callee.Role == flow.Starts, callee.Role == flow.Defers, callee.Role == flow.DefersRecord:
		before, code := w.CallOf(s, w.ClosureGiven(s, callee))
		if role := w.Callee(code).Role; role == flow.Ordinary || role == flow.NotFound {
			p.call(w, before, code, c)
		}
	case callee.Name == selectFunc:
		p.addCases(w, s, c)
	case isOperation:
		if count := w.Argument(s, 1); callee.Name == addFunc && count.Is(flow.Constant) && int64(count.Offset) < 0 {
			op.use = stackdump.Releases
		}
		p.add(step{use: op.use, operand: w.Argument(s, op.operand), condition: c})
	case !p.isFollowed(callee):
	case p.callees == 0 || c.depth == maxDepth:
		p.open = true
	default:
		if p.callees, c.depth = p.callees-1, c.depth+1; callee.Name == onceFunc {
			c.once = w.Argument(s, 0)
		}
		inner, entry := w.Enter(s, callee)
		p.explore(inner, entry, c)
	}
}

// knownArguments leaves out a pointer to a part of the stack that does not yet have what the code will store there.
func knownArguments(w *flow.Walk, s *flow.State) (known []argument) {
	for _, r := range append([]machine.Register{w.Arch.Closure}, w.Arch.Arguments...) {
		if v := s.Registers[r]; !v.IsLocal() && (!v.Is(flow.StackPointer) || s.IsAsItWas(v, closureSize)) {
			known = append(known, argument{r, v})
		}
	}
	return known
}

// addCases reads the array that selectgo is given, which has the sends first.
func (p *planner) addCases(w *flow.Walk, s *flow.State, c condition) {
	cases, sends, receives := w.Argument(s, 0), w.Argument(s, 3), w.Argument(s, 4)
	if !sends.Is(flow.Constant) || !receives.Is(flow.Constant) || sends.Offset > maxCases || receives.Offset > maxCases {
		p.open = true
		return
	}
	for i := range sends.Offset + receives.Offset {
		use := stackdump.Receives
		if i < sends.Offset {
			use = stackdump.Sends
		}
		p.add(step{use: use, operand: w.Load(s, cases.Plus(i*caseSize), wordSize), condition: c})
	}
}

func (p *planner) add(s step) {
	p.noteGlobal(s.operand)
	for _, a := range s.arguments {
		p.noteGlobal(a.value)
	}
	isRepeat := func(old step) bool {
		return old.use == s.use && old.operand == s.operand && old.condition == s.condition && slices.Equal(old.arguments, s.arguments)
	}
	switch {
	case s.operand.Is(flow.Allocated):
	case s.operand.IsLocal() || len(p.steps) == maxSteps:
		p.open = true
	case !slices.ContainsFunc(p.steps, isRepeat):
		p.steps = append(p.steps, s)
	}
}

// noteGlobal notes the variable that a value is reached from, if it is.
func (p *planner) noteGlobal(v flow.Value) {
	addr, ok := v.Plus(-v.Offset).Source()
	switch {
	case !ok:
	case !addr.Is(flow.Constant):
		p.noteGlobal(addr)
	case p.program.Globals.Contains(addr.Offset) && len(p.globals) < maxGlobals && !slices.Contains(p.globals, addr.Offset):
		p.globals = append(p.globals, addr.Offset)
	}
}
