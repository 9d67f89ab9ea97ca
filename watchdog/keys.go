package watchdog

import (
	"context"
	"runtime/pprof"
)

// The private keys that the standard library looks up in a context.
var (
	// labelKey finds the profiler's labels. Knowing it lets runs share label sets, which take longer to
	// build than all the rest of a run.
	labelKey = keyAskedBy(func(ctx context.Context) { pprof.Label(ctx, "") })
	// cancelKey finds the nearest context that package context can cancel.
	cancelKey, _ = keyAskedBy(func(ctx context.Context) { _ = context.Cause(ctx) }).(*int)
)

func keyAskedBy(lookUp func(context.Context)) any {
	spy := &keySpy{Context: spentCanceler} // Cause asks only a context that has ended
	lookUp(spy)
	return spy.key
}

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
