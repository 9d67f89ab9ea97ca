package watchdog

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/stuckdump/stuckdump/internal/panics"
)

// A contextLoan lets other goroutines use a late run's context, but only until Run returns: some
// frameworks reuse their contexts. It is never taken under wd.mu.
type contextLoan struct {
	// returned is set once the job's function has, and ended once Run is about to.
	returned atomic.Bool
	mu       sync.Mutex
	ended    bool
}

// markReturned waits for any step under way, which is thus reported before the run's end.
func (l *contextLoan) markReturned() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.returned.Store(true)
}

func (l *contextLoan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
}

// use calls f unless the loan has ended. A context of the user's that panics has nothing to give.
func (l *contextLoan) use(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		_ = panics.Catch(f)
	}
}

// A lentContext has a late run's values until Run returns, and is never cancelled.
type lentContext struct {
	context.Context
	run *run
}

func (r *run) lend() context.Context { return lentContext{context.Background(), r} }

func (c lentContext) Value(key any) (value any) {
	c.run.late.loan.use(func() { value = context.WithoutCancel(c.run).Value(key) })
	return value
}
