package watchdog

import (
	"context"
	"log/slog"
	"slices"
)

// maxAttrDepth stops at a LogValuer that contains itself.
const maxAttrDepth = 8

// An attrScope is one call of WithAttrs.
type attrScope struct {
	run *run
	// added are that call's attributes, and all has those of its context too.
	added, all []slog.Attr
}

// WithAttrs returns a context whose runs carry attrs, such as a tenant or a message id, on their
// alerts. They never become metric or pprof labels. Each value is formatted before it returns.
//
// Called inside a run, it puts them on that run too, in place of all the attributes of an earlier
// call that had one of these keys.
func WithAttrs(ctx context.Context, attrs ...slog.Attr) context.Context {
	r, inherited := scopeOf(ctx)
	scope := &attrScope{run: r, added: snapshot(attrs, 0)}
	scope.all = scope.added
	if inherited != nil {
		scope.all = mergeAttrs(inherited.all, scope.added)
	}
	if r != nil {
		r.note(func(notes *runNotes) {
			notes.scopes = append(slices.DeleteFunc(slices.Clone(notes.scopes), scope.replaces), scope)
		})
	}
	return context.WithValue(ctx, scopeKey{}, scope)
}

func (s *attrScope) replaces(earlier *attrScope) bool {
	return len(earlier.added) == 0 || slices.ContainsFunc(earlier.added, func(a slog.Attr) bool { return hasKey(s.added, a.Key) })
}

// snapshot returns attrs with no reference to anything that their owner may change.
func snapshot(attrs []slog.Attr, depth int) []slog.Attr {
	fixed := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		switch a.Value = a.Value.Resolve(); {
		case a.Value.Kind() == slog.KindAny:
			a.Value = slog.StringValue(a.Value.String())
		case a.Value.Kind() != slog.KindGroup:
		case depth < maxAttrDepth:
			a.Value = slog.GroupValue(snapshot(a.Value.Group(), depth+1)...)
		default:
			a.Value = slog.StringValue("…")
		}
		fixed[i] = a
	}
	return fixed
}

func hasKey(attrs []slog.Attr, key string) bool {
	return slices.ContainsFunc(attrs, func(a slog.Attr) bool { return a.Key == key })
}

// mergeAttrs replaces by key, so that a loop that sets an attribute does not grow the list.
func mergeAttrs(old, added []slog.Attr) []slog.Attr {
	return append(slices.DeleteFunc(slices.Clone(old), func(a slog.Attr) bool { return hasKey(added, a.Key) }), added...)
}

// attrs are those for an alert about the run now.
func (r *run) attrs() (attrs []slog.Attr) {
	if r.inherited != nil {
		attrs = r.inherited.all
	}
	scopes := r.readNotes().scopes
	for _, scope := range scopes {
		attrs = mergeAttrs(attrs, scope.all)
	}
	// What one call set wins over what a later call merely inherited.
	for _, scope := range scopes {
		attrs = mergeAttrs(attrs, scope.added)
	}
	return attrs
}
