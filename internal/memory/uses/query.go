package uses

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/flow"
	"github.com/stuckdump/stuckdump/internal/memory/machine"
)

// OnlyForwards reports whether the method at pc does nothing but call the one with this index in an interface.
func (r *Reader) OnlyForwards(pc uint64, method int) bool {
	if !r.begin() {
		return false
	}
	p := r.planFrom(pc)
	if p.open || len(p.steps) != 1 || p.steps[0].use != 0 || p.steps[0].depth != 0 {
		return false
	}
	addr, ok := p.steps[0].operand.Source()
	return ok && addr.Offset == methodsAt+uint64(method)*wordSize
}

// PassesResult reports whether the call that returns to pc was given the result of the one just before
// it, and that was of the method with this index in an interface.
func (r *Reader) PassesResult(pc uint64, method int) bool {
	if !r.begin() {
		return false
	}
	var target machine.Register // of the earlier call
	calls := 0
	for _, o := range slices.Backward(r.code.Ops(r.code.FunctionAt(pc))) {
		switch {
		case o.PC >= pc:
		case o.Kind == machine.Call && calls < 2:
			calls, target = calls+1, o.B
		case o.Kind >= machine.Call, calls == 1 && o.Dst == r.code.Arch.Arguments[0] && o.Kind != machine.Store:
			return false
		case calls == 2 && o.Dst == target && o.Kind != machine.Store:
			return o.Kind == machine.Load && o.Constant == methodsAt+uint64(method)*wordSize
		}
	}
	return false
}

// ComesBack reports whether the call that returns to pc can be made again, by the same call of its
// function, once it has had this result.
func (r *Reader) ComesBack(pc, result uint64) bool {
	if !r.begin() {
		return false
	}
	w, start := r.code.Start(pc)
	if w == nil {
		return false
	}
	start.Set(r.code.Arch.Arguments[0], flow.Number(result))
	return len(flow.SolveTo(w, start, noEffects{w}, pc, true)) > 0
}

// noEffects are the rules of a walk that only asks where the code can go.
type noEffects struct{ *flow.Walk }

func (w noEffects) Step(p *flow.Path[struct{}]) []*flow.Path[struct{}] {
	if w.Op().Kind == machine.Call {
		w.ForgetWritable(p.State, w.Callee(w.Operand(p.State)))
	}
	w.Walk.Step(p.State)
	return nil
}

func (noEffects) Repeat([]struct{}, func(flow.Value) bool) []struct{} { return nil }
