package watchdog

import (
	"context"
	"sync"

	"github.com/stuckdump/stuckdump/internal/panics"
)

// A contextGuard lets other goroutines use a late run's context, but only until Run returns: some
// frameworks reuse their contexts. It is never taken under wd.mu.
type contextGuard struct {
	mu     sync.Mutex
	closed bool
}

// do calls f unless the guard is closed. A panic in the user's context is ignored.
func (g *contextGuard) do(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		_ = panics.Catch(f)
	}
}

func (g *contextGuard) close() { g.do(func() { g.closed = true }) }

// A valuesContext has a late run's values until Run returns, and is never cancelled.
type valuesContext struct {
	context.Context
	run *run
}

func (r *run) values() context.Context { return valuesContext{context.Background(), r} }

func (c valuesContext) Value(key any) (value any) {
	c.run.late.guard.do(func() { value = context.WithoutCancel(c.run).Value(key) })
	return value
}
