package objects

import (
	"iter"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/values"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	watchdogPackage = "github.com/stuckdump/stuckdump/watchdog"
	// runFunction has a run's context as its argument, and runType is that context's type. The
	// cancelCtx inside a run has the same run as its parent, as a runParentType.
	runFunction            = watchdogPackage + ".invoke"
	runType, runParentType = "watchdog.run", "watchdog.runParent"

	// doneMethod is the index of a context's Done, after Deadline.
	doneMethod = 1

	maxAncestors = 256
	// mapLevels is how many pointers lead from a map to its entries, in any release.
	mapLevels = 4
)

// parent returns the context whose cancellation reaches ctx. That is none, though known, for a root.
func (in *Inspector) parent(ctx values.Value) (parent values.Value, known bool) {
	var field values.Value
	switch ctx.Type.Name {
	case "context.backgroundCtx", "context.todoCtx", "context.emptyCtx", "context.withoutCancelCtx":
		return values.Value{}, true
	case "context.timerCtx", "context.afterFuncCtx":
		field = ctx.Field("cancelCtx", "Context")
	case "context.cancelCtx", "context.valueCtx", "context.stopCtx", "signal.signalCtx":
		field = ctx.Field("Context")
	case runType, runParentType:
		field = ctx.Field("parent")
	default:
		field = in.delegate(ctx)
	}
	parent = field.Elem()
	return parent, parent.Found()
}

// delegate returns the one context in a type of the program's own, if its Done method does no more than call that one's.
func (in *Inspector) delegate(ctx values.Value) values.Value {
	inner := ctx.FieldsOf("context.Context")
	if len(inner) != 1 || !in.code.OnlyForwards(ctx.Method(doneMethod), doneMethod) {
		return values.Value{}
	}
	return inner[0]
}

// ancestors yields a context and its ancestors, and then the zero Value if they do not lead to a root.
func (in *Inspector) ancestors(ctx values.Value) iter.Seq[values.Value] {
	return func(yield func(values.Value) bool) {
		for i, known := 0, ctx.Found(); known && i < maxAncestors; i++ {
			if !ctx.Found() || !yield(ctx) {
				return
			}
			ctx, known = in.parent(ctx)
		}
		yield(values.Value{})
	}
}

// readContext returns nil unless every ancestor can be read.
func (in *Inspector) readContext(ctx values.Value) *stackdump.Context {
	c := new(stackdump.Context)
	for ctx := range in.ancestors(ctx) {
		switch {
		case !ctx.Found():
			return nil
		case ctx.Is(runType), ctx.Is(runParentType):
			c.Runs = append(c.Runs, ctx.Field("id").Uint())
		case ctx.Is("context.cancelCtx"):
			c.Cancellable = true
		case ctx.Is("context.timerCtx"):
			c.Cancellable = true
			c.Deadline = earlier(c.Deadline, &stackdump.Timer{FiresIn: time.Until(wallClock(ctx.Field("deadline")))})
		}
	}
	return c
}

func earlier(a, b *stackdump.Timer) *stackdump.Timer {
	if a == nil || b != nil && b.FiresIn < a.FiresIn {
		return b
	}
	return a
}

// wallClock decodes a time.Time, whose form the comments on that type give.
func wallClock(t values.Value) time.Time {
	const hasMonotonic, nanosecondBits = 1 << 63, 30
	wall := t.Field("wall").Uint()
	seconds := time.Time{}.Unix() + t.Field("ext").Int()
	if wall&hasMonotonic != 0 {
		seconds = time.Date(1885, 1, 1, 0, 0, 0, 0, time.UTC).Unix() + int64(wall&^hasMonotonic>>nanosecondBits)
	}
	return time.Unix(seconds, int64(wall&(1<<nanosecondBits-1)))
}

func isCancellable(run values.Value) bool { return run.Field("runSetup", "spec", "Cancel").Uint() != 0 }

// canceller returns the cancelCtx whose channel is a context's Done, or nothing if that is nil or not made yet.
func (in *Inspector) canceller(ctx values.Value) values.Value {
	for ctx := range in.ancestors(ctx) {
		switch {
		case ctx.Is("context.cancelCtx"):
			return ctx
		case ctx.Is("context.timerCtx"):
			return ctx.Field("cancelCtx")
		case ctx.Is(runType) && isCancellable(ctx):
			if own := ctx.Field("canceler", "Context").Elem(); own.Is("context.cancelCtx") {
				return own
			}
			return values.Value{}
		}
	}
	return values.Value{}
}

func (in *Inspector) doneChannel(ctx values.Value) uint64 {
	done := in.canceller(ctx).Field("done")
	if done.Is("atomic.Value") { // since Go 1.17
		done = done.Elem()
	}
	return done.Uint()
}

// cancelContextAt returns the cancelCtx or timerCtx at addr, if that is what is there.
func (in *Inspector) cancelContextAt(addr uint64) values.Value {
	for _, t := range [...]*values.Type{in.timerCtx, in.cancelCtx} {
		if ctx := t.At(addr); in.heap.holds(ctx) {
			if _, known := in.parent(ctx); known {
				return ctx
			}
		}
	}
	return values.Value{}
}

// cancelledBy returns the context of one of package context's own functions that cancel or stop one. That is their first variable.
func (in *Inspector) cancelledBy(closure uint64) values.Value {
	fn, ctx := in.Table.At(in.Heap.U64(closure), true), in.Heap.U64(closure+wordSize)
	switch {
	case fn == nil || !strings.HasSuffix(fn.Calls[len(fn.Calls)-1].File, "context/context.go"):
		return values.Value{}
	case strings.Contains(fn.Name, "AfterFunc"):
		return in.Types.Struct("context.afterFuncCtx").At(ctx)
	}
	return in.cancelContextAt(ctx)
}

// descendants visits a context and those that cancelling it cancels, for as long as spend allows.
func (in *Inspector) descendants(ctx values.Value, spend func() bool, visit func(values.Value)) {
	for queue := []values.Value{ctx}; len(queue) > 0 && spend(); queue = queue[1:] {
		if visit(queue[0]); queue[0].Is("context.afterFuncCtx") {
			continue
		}
		if children := in.canceller(queue[0]).Field("children"); children.Len() > 0 {
			queue = in.appendChildren(queue, children.Uint(), mapLevels, spend)
		}
	}
}

// appendChildren finds a map's keys by their itabs, so that it need not know the form of the map.
func (in *Inspector) appendChildren(children []values.Value, part uint64, levels int, spend func() bool) []values.Value {
	var key uint64
	for at, word := range in.heap.words(part) {
		switch {
		case !spend():
			return children
		case at == key:
		case in.heap.at(word).size == 0:
			if t := in.Types.Implements(word); t != nil && t.Name == "context.canceler" {
				key = at + wordSize
				if child := in.Types.Concrete(word, in.Heap.U64(key)); child.Found() {
					children = append(children, child)
				}
			}
		case levels > 1:
			children = in.appendChildren(children, word, levels-1, spend)
		}
	}
	return children
}
