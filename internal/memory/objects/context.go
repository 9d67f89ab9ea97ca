package objects

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/values"
	"github.com/stuckdump/stuckdump/stackdump"
)

// contextOf marks the awaited Done channels, and returns the context of the wait or else of the call.
func (in *Inspector) contextOf(g *proc.Goroutine, w *wait, c *call, awaits []stackdump.Object) *stackdump.Context {
	awaited := in.findDone(g.Trace, g.Stack, awaits)
	switch {
	case awaited.context != nil:
		awaited.context.Awaited = true
		return awaited.context
	case awaited.found:
		return nil
	case c.context.found:
		return c.context.context
	case !w.inLibrary && awaited.noRun:
		return new(stackdump.Context)
	}
	if passed := in.passedContext(g, w); passed != nil || !c.hasNoContext || !in.wouldKeepContext(g) {
		return passed
	}
	return new(stackdump.Context)
}

// wouldKeepContext reports whether a library would have kept the context of the goroutine's run. It need not keep one that is never done.
func (in *Inspector) wouldKeepContext(g *proc.Goroutine) bool {
	s := doneSearch{Inspector: in, left: maxDoneWork}
	s.tryStack(g.Stack)
	return !in.watched || len(s.runs) > 0 && s.allCancellable()
}

// cancelOf returns nil unless the goroutine is a run's own.
func (in *Inspector) cancelOf(g *proc.Goroutine) *stackdump.Cancel {
	if !in.watched || !slices.ContainsFunc(g.Trace.Frames, func(f proc.Frame) bool { return f.Name == runFunction }) {
		return nil
	}
	s, c := doneSearch{Inspector: in, left: maxDoneWork}, new(stackdump.Cancel)
	s.tryStack(g.Stack)
	for _, run := range s.runs {
		in.descendants(run, s.spend, func(ctx values.Value) {
			if ctx.Is("context.afterFuncCtx") {
				c.Calls = true
			} else if done := in.doneChannel(ctx); done != 0 {
				c.Closes = append(c.Closes, done)
			}
		})
	}
	return c
}

// join adds b to a, as contexts of which either can end a call. It returns nil if either is not known.
func join(a, b *stackdump.Context) *stackdump.Context {
	if a == nil || b == nil {
		return nil
	}
	for _, id := range b.Runs {
		if !slices.Contains(a.Runs, id) {
			a.Runs = append(a.Runs, id)
		}
	}
	a.Deadline, a.Cancellable = earlier(a.Deadline, b.Deadline), a.Cancellable || b.Cancellable
	return a
}

// passedContext joins the live contexts of the innermost frame of the library call that has any.
func (in *Inspector) passedContext(g *proc.Goroutine, w *wait) *stackdump.Context {
	var passed *stackdump.Context
	innermost := len(w.call)
	for s := range in.liveWords(g) {
		if s.frame > innermost || s.frame == len(w.call) {
			continue
		}
		switch ctx := in.contextAt(g.Stack, s.offset-wordSize); {
		case !ctx.Found():
		case isBackground(ctx.Field("Context").Elem(), ctx) && strings.HasPrefix(w.call[s.frame].Name, "crypto/tls."):
			// A handshake that a Read or a Write has started makes one up.
		case s.frame < innermost:
			passed, innermost = in.readContext(ctx), s.frame
		default:
			passed = join(passed, in.readContext(ctx))
		}
	}
	return passed
}

func isBackground(contexts ...values.Value) bool {
	return slices.ContainsFunc(contexts, func(ctx values.Value) bool { return ctx.Is("context.backgroundCtx") || ctx.Is("context.emptyCtx") })
}

// contextAt returns the value of the context.Context at an offset in a stack, if that is what is there.
func (in *Inspector) contextAt(stack []byte, offset uint64) values.Value {
	itab := space.Word(stack, offset)
	if !in.isContextItab(itab) {
		return values.Value{}
	}
	return in.Types.Concrete(itab, space.Word(stack, offset+wordSize))
}

// isContextItab knows only the itabs that the linker made, which are among the type descriptors or follow them.
func (in *Inspector) isContextItab(word uint64) bool {
	if word < in.Types.Start || word >= in.Globals.Start || word%wordSize != 0 {
		return false
	}
	t := in.Types.At(in.Table.U64(word))
	return t != nil && t.Name == "context.Context"
}
